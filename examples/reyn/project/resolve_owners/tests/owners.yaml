version: 1
input:
  type: affected_files_list
  data:
    files: [api/users.py, web/app.js, api/db.sql]
strict: true
output_language: en
replies:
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
            - file: web/app.js
              owners: ["@frontend"]
            - file: api/db.sql
              owners: ["@data"]
      control_ir_results: []
    next: end
    type: owner_list
    data:
      owners: ["@backend", "@frontend", "@data"]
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
  type: owner_list
  data:
    owners: ["@backend", "@frontend", "@data"]
