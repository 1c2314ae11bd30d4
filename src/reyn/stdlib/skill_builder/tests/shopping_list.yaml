version: 1
description: Recorded with scripted replies, since the embedded model is too small to plan.
input:
  type: user_message
  data: {text: Turn a recipe into a shopping list}
strict: false
output_language: en
replies:
  - frame:
      current_phase: plan
      current_phase_role: workflow designer
      instructions: |-
        Plan a skill that does what `data.text` describes.

        A skill is a small graph of phases with no cycles. Each phase is one call to a model that sees only the phase's
        instructions and one artifact, and that writes the artifact of the next phase or the final output. So an artifact must
        carry all that later phases need. Use as few phases as the job allows, and branch only where the work differs.

        The entry phase takes `user_message`, which has one field, text. Declare every other artifact. Instructions say what
        to do and when to take each route, and never describe a format.
      candidate_outputs:
        - next_phase: review
          control_type: transition
          schema_name: skill_plan
          artifact_schema:
            type: object
            required:
              - name
              - description
              - entry_phase
              - phases
              - transitions
              - artifacts
              - final_output
            properties:
              name: {"$ref": "#/definitions/name"}
              description: {type: string}
              entry_phase: {"$ref": "#/definitions/name"}
              phases:
                type: array
                minItems: 1
                items:
                  type: object
                  required: [name, description, input_artifact, instructions]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    description: {type: string, description: When to come to this phase.}
                    input_artifact: {"$ref": "#/definitions/name"}
                    instructions: {type: string}
              transitions:
                type: array
                items:
                  type: object
                  required: [from, to]
                  properties:
                    from: {"$ref": "#/definitions/name"}
                    to:
                      type: array
                      items: {"$ref": "#/definitions/name"}
                      description: "Phases, or `end`."
              artifacts:
                type: array
                items:
                  type: object
                  required: [name, fields]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    fields:
                      type: array
                      items:
                        type: object
                        required: [name, type, description]
                        properties:
                          name: {"$ref": "#/definitions/name"}
                          type:
                            enum: [string, integer, number, boolean, list of strings]
                          description: {type: string}
              final_output:
                type: object
                required: [name]
                properties:
                  name: {"$ref": "#/definitions/name"}
            definitions:
              name: {type: string, pattern: "^[a-z][a-z0-9_]{0,40}$"}
          description: Have the plan checked.
      finish_criteria: [The plan has no findings.]
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data: {text: Turn a recipe into a shopping list}
      control_ir_results: []
    next: review
    type: skill_plan
    data:
      name: shopping_list
      description: Turns a recipe into a shopping list.
      entry_phase: extract
      phases:
        - name: extract
          description: Always.
          input_artifact: user_message
          instructions: "List what must be bought for the recipe in `data.text`."
      transitions:
        - from: extract
          to: [end]
      artifacts:
        - name: shopping_list
          fields:
            - name: items
              type: list of strings
              description: One ingredient each.
      final_output: {name: shopping_list}
  - frame:
      current_phase: review
      current_phase_role: workflow reviewer
      instructions: |-
        If `data.findings` and `data.other_findings` are both empty, finish with the plan unchanged. Otherwise mend the plan,
        and have it checked again.
      candidate_outputs:
        - next_phase: review
          control_type: transition
          schema_name: skill_plan
          artifact_schema:
            type: object
            required:
              - name
              - description
              - entry_phase
              - phases
              - transitions
              - artifacts
              - final_output
            properties:
              name: {"$ref": "#/definitions/name"}
              description: {type: string}
              entry_phase: {"$ref": "#/definitions/name"}
              phases:
                type: array
                minItems: 1
                items:
                  type: object
                  required: [name, description, input_artifact, instructions]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    description: {type: string, description: When to come to this phase.}
                    input_artifact: {"$ref": "#/definitions/name"}
                    instructions: {type: string}
              transitions:
                type: array
                items:
                  type: object
                  required: [from, to]
                  properties:
                    from: {"$ref": "#/definitions/name"}
                    to:
                      type: array
                      items: {"$ref": "#/definitions/name"}
                      description: "Phases, or `end`."
              artifacts:
                type: array
                items:
                  type: object
                  required: [name, fields]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    fields:
                      type: array
                      items:
                        type: object
                        required: [name, type, description]
                        properties:
                          name: {"$ref": "#/definitions/name"}
                          type:
                            enum: [string, integer, number, boolean, list of strings]
                          description: {type: string}
              final_output:
                type: object
                required: [name]
                properties:
                  name: {"$ref": "#/definitions/name"}
            definitions:
              name: {type: string, pattern: "^[a-z][a-z0-9_]{0,40}$"}
          description: Have the plan checked.
        - next_phase: end
          control_type: finish
          schema_name: skill_plan
          artifact_schema:
            type: object
            required:
              - name
              - description
              - entry_phase
              - phases
              - transitions
              - artifacts
              - final_output
            properties:
              name: {"$ref": "#/definitions/name"}
              description: {type: string}
              entry_phase: {"$ref": "#/definitions/name"}
              phases:
                type: array
                minItems: 1
                items:
                  type: object
                  required: [name, description, input_artifact, instructions]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    description: {type: string, description: When to come to this phase.}
                    input_artifact: {"$ref": "#/definitions/name"}
                    instructions: {type: string}
              transitions:
                type: array
                items:
                  type: object
                  required: [from, to]
                  properties:
                    from: {"$ref": "#/definitions/name"}
                    to:
                      type: array
                      items: {"$ref": "#/definitions/name"}
                      description: "Phases, or `end`."
              artifacts:
                type: array
                items:
                  type: object
                  required: [name, fields]
                  properties:
                    name: {"$ref": "#/definitions/name"}
                    fields:
                      type: array
                      items:
                        type: object
                        required: [name, type, description]
                        properties:
                          name: {"$ref": "#/definitions/name"}
                          type:
                            enum: [string, integer, number, boolean, list of strings]
                          description: {type: string}
              final_output:
                type: object
                required: [name]
                properties:
                  name: {"$ref": "#/definitions/name"}
            definitions:
              name: {type: string, pattern: "^[a-z][a-z0-9_]{0,40}$"}
          description: The plan, once it has no findings.
      finish_criteria: [The plan has no findings.]
      output_language: en
      available_control_ops: []
      input_artifact:
        type: skill_plan
        data:
          name: shopping_list
          description: Turns a recipe into a shopping list.
          entry_phase: extract
          phases:
            - name: extract
              description: Always.
              input_artifact: user_message
              instructions: "List what must be bought for the recipe in `data.text`."
          transitions:
            - from: extract
              to: [end]
          artifacts:
            - name: shopping_list
              fields:
                - name: items
                  type: list of strings
                  description: One ingredient each.
          final_output: {name: shopping_list}
          findings: []
          other_findings: []
      control_ir_results: []
    next: end
    type: skill_plan
    data:
      name: shopping_list
      description: Turns a recipe into a shopping list.
      entry_phase: extract
      phases:
        - name: extract
          description: Always.
          input_artifact: user_message
          instructions: "List what must be bought for the recipe in `data.text`."
      transitions:
        - from: extract
          to: [end]
      artifacts:
        - name: shopping_list
          fields:
            - name: items
              type: list of strings
              description: One ingredient each.
      final_output: {name: shopping_list}
ops:
  - op: {kind: file, op: glob, pattern: "reyn/*/shopping_list/*"}
    result:
      status: ok
      matches: []
      count: 0
  - op:
      kind: file
      op: write
      path: reyn/local/shopping_list/artifacts/shopping_list.yaml
      content: |
        type: "object"
        required: ["items"]
        properties:
          items: {"type": "array", "items": {"type": "string"}, "description": "One ingredient each."}
    result: {status: ok}
  - op:
      kind: file
      op: write
      path: reyn/local/shopping_list/phases/extract.md
      content: |
        ---
        input: "user_message"
        description: "Always."
        allowed_ops: []
        ---

        List what must be bought for the recipe in `data.text`.
    result: {status: ok}
  - op:
      kind: file
      op: write
      path: reyn/local/shopping_list/skill.md
      content: |
        ---
        name: "shopping_list"
        description: "Turns a recipe into a shopping list."
        entry: "extract"
        final_output: "shopping_list"
        graph:
          extract: ["end"]
        ---
    result: {status: ok}
  - op: {kind: lint, skill_path: reyn/local/shopping_list}
    result:
      status: ok
      passed: true
      issues: []
output:
  type: built_skill
  data:
    name: shopping_list
    folder: reyn/local/shopping_list
    files:
      - reyn/local/shopping_list/artifacts/shopping_list.yaml
      - reyn/local/shopping_list/phases/extract.md
      - reyn/local/shopping_list/skill.md
    passed: true
    issues: []
