type: object
required: [line, wait_seconds]
properties:
  line: {type: string}
  wait_seconds: {type: array, items: {type: integer}, minItems: 1}
