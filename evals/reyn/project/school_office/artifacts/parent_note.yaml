type: object
required: [summary]
properties:
  summary: {type: string}
