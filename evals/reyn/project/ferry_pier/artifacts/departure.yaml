type: object
required: [pier]
properties:
  pier: {type: integer}
