type: object
required: [name, description, entry_phase, phases, transitions, artifacts, final_output]
properties:
  name: {$ref: "#/definitions/name"}
  description: {type: string}
  entry_phase: {$ref: "#/definitions/name"}
  phases:
    type: array
    minItems: 1
    items:
      type: object
      required: [name, description, input_artifact, instructions]
      properties:
        name: {$ref: "#/definitions/name"}
        description: {type: string, description: When to come to this phase.}
        input_artifact: {$ref: "#/definitions/name"}
        instructions: {type: string}
  transitions:
    type: array
    items:
      type: object
      required: [from, to]
      properties:
        from: {$ref: "#/definitions/name"}
        to: {type: array, items: {$ref: "#/definitions/name"}, description: "Phases, or `end`."}
  artifacts:
    type: array
    items:
      type: object
      required: [name, fields]
      properties:
        name: {$ref: "#/definitions/name"}
        fields:
          type: array
          items:
            type: object
            required: [name, type, description]
            properties:
              name: {$ref: "#/definitions/name"}
              type: {enum: [string, integer, number, boolean, list of strings]}
              description: {type: string}
  final_output:
    type: object
    required: [name]
    properties:
      name: {$ref: "#/definitions/name"}
definitions:
  name: {type: string, pattern: "^[a-z][a-z0-9_]{0,40}$"}
