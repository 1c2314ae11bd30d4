type: object
required: [text]
properties:
  text: {type: string}
