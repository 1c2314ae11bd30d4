version: 1
description: Recorded on the embedded model, which misses the SQL injection. This pins the wiring, not the verdict.
input:
  type: user_message
  data:
    text: |
      --- a/api/users.py
      +++ b/api/users.py
      @@ -10,2 +10,2 @@
       def find_user(db, name):
      -    return db.execute("SELECT * FROM users WHERE name = ?", [name])
      +    return db.execute(f"SELECT * FROM users WHERE name = '{name}'")
strict: true
output_language: en
replies:
  - frame:
      current_phase: review
      current_phase_role: code reviewer
      instructions: |-
        Review the diff in `data.text`. Say in one or two sentences what could go wrong, and rate how severe that is. Choose
        the affected files from `data.changed_files`.
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: code_review
          artifact_schema:
            type: object
            required: [summary, severity, affected_files]
            properties:
              summary: {type: string}
              severity:
                enum: [low, medium, high, critical]
              affected_files:
                type: array
                minItems: 1
                items: {type: string}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: user_message
        data:
          text: |
            --- a/api/users.py
            +++ b/api/users.py
            @@ -10,2 +10,2 @@
             def find_user(db, name):
            -    return db.execute("SELECT * FROM users WHERE name = ?", [name])
            +    return db.execute(f"SELECT * FROM users WHERE name = '{name}'")
          changed_files: [api/users.py]
      control_ir_results: []
    next: end
    type: code_review
    data:
      summary: "The diff in `data.text` shows that the code in `b/api/users.py` has been modified. The severity is low, as the changes are minor and do not affect the functionality of the code."
      severity: low
      affected_files: [api/users.py]
  - frame:
      current_phase: pick
      current_phase_role: null
      instructions: "List the owners in `data.matches`, each once and spelled as given, with the owner of the most files first."
      candidate_outputs:
        - next_phase: end
          control_type: finish
          schema_name: owner_list
          artifact_schema:
            type: object
            required: [owners]
            properties:
              owners:
                type: array
                items: {type: string}
          description: Finish with the final output.
      finish_criteria: []
      output_language: en
      available_control_ops: []
      input_artifact:
        type: affected_files_list
        data:
          matches:
            - file: api/users.py
              owners: ["@backend"]
      control_ir_results: []
    next: end
    type: owner_list
    data:
      owners: ["@backend"]
ops:
  - op: {kind: file, op: read, path: CODEOWNERS}
    result:
      status: ok
      content: |
        # The last line that matches a file decides.
        *          @maintainers
        api/*      @backend
        web/*      @frontend
        *.sql      @data
output:
  type: code_review_enriched
  data:
    summary: "The diff in `data.text` shows that the code in `b/api/users.py` has been modified. The severity is low, as the changes are minor and do not affect the functionality of the code."
    severity: low
    affected_files: [api/users.py]
    tagged_owners:
      owners: ["@backend"]
