version: 1
input:
  type: user_message
  data: {text: "I was charged $49 twice in May."}
strict: true
output_language: en
replies:
  - frame:
      current_phase: classify
      current_phase_role: support dispatcher
      instructions: "Send the ticket in `data.text` to the team that can solve it. Pass on the customer's problem in full."
      candidate_outputs:
        - next_phase: billing
          control_type: transition
          schema_name: ticket
          artifact_schema:
            type: object
            required: [problem]
            properties:
              problem: {type: string}
          description: The ticket is about money, such as a charge, an invoice or a refund.
        - next_phase: technical
          control_type: transition
          schema_name: ticket
          artifact_schema:
            type: object
            required: [problem]
            properties:
              problem: {type: string}
          description: The ticket is about the software, such as a crash, an error or a failed login.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data: {text: "I was charged $49 twice in May."}
      control_ir_results: []
    next: billing
    type: ticket
    data: {problem: "I was charged $49 twice in May."}
  - frame:
      current_phase: billing
      current_phase_role: billing agent
      instructions: |-
        You are the billing team. Write the customer a polite reply of one sentence about `data.problem`, and rate its urgency.
        Mention no sum but those in `data.amounts`.
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: resolution
          artifact_schema:
            type: object
            required: [team, urgency, reply]
            properties:
              team:
                enum: [billing, technical]
              urgency:
                enum: [low, normal, high]
              reply: {type: string}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: ticket
        data:
          problem: "I was charged $49 twice in May."
          amounts: ["$49"]
      control_ir_results: []
    next: end
    type: resolution
    data:
      team: billing
      urgency: low
      reply: We apologize for the mistake and will look into this immediately. Please check your account details and contact us if necessary.
output:
  type: triaged_ticket
  data:
    team: billing
    urgency: low
    reply: We apologize for the mistake and will look into this immediately. Please check your account details and contact us if necessary.
    answer_within_hours: 72
