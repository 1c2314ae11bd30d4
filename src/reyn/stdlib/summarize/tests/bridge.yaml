version: 1
input:
  type: user_message
  data:
    text: The harbour bridge opened in 1932 after eight years of work. It carries eight road lanes and two railway lines. About 160,000 vehicles cross it each day, and painters use 30,000 litres of paint for one coat.
strict: false
output_language: en
replies:
  - frame:
      current_phase: condense
      current_phase_role: editor
      instructions: "Summarize `data.text` in two sentences of your own. Keep its main facts and figures, and add nothing."
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: summary
          artifact_schema:
            type: object
            required: [summary]
            properties:
              summary: {type: string}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data:
          text: The harbour bridge opened in 1932 after eight years of work. It carries eight road lanes and two railway lines. About 160,000 vehicles cross it each day, and painters use 30,000 litres of paint for one coat.
      control_ir_results: []
    next: end
    type: summary
    data:
      summary: The harbour bridge, completed in 1932, features eight road lanes and two railway lines. It carries approximately 160,000 vehicles daily, and painters apply 30,000 litres of paint for one coat.
  - frame:
      current_phase: combine
      current_phase_role: editor
      instructions: |-
        `data.parts` holds summaries of the parts of one text, in order. Join them into one short summary of the whole.
        Keep the main facts and figures, and add nothing of your own.
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: summary
          artifact_schema:
            type: object
            required: [summary]
            properties:
              summary: {type: string}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data:
          parts:
            - summary: The harbour bridge, completed in 1932, features eight road lanes and two railway lines. It carries approximately 160,000 vehicles daily, and painters apply 30,000 litres of paint for one coat.
      control_ir_results: []
    next: end
    type: summary
    data:
      summary: The harbour bridge, completed in 1932, features eight road lanes and two railway lines. It carries approximately 160,000 vehicles daily, and painters apply 30,000 litres of paint for one coat.
output:
  type: summary
  data:
    summary: The harbour bridge, completed in 1932, features eight road lanes and two railway lines. It carries approximately 160,000 vehicles daily, and painters apply 30,000 litres of paint for one coat.
