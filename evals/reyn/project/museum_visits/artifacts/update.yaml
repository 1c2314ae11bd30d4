type: object
required: [sentence]
properties:
  sentence: {type: string}
