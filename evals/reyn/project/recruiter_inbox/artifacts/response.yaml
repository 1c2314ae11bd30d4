type: object
required: [line]
properties:
  line: {type: string}
