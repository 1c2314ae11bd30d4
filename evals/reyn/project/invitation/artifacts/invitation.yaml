type: object
required: [wording]
properties:
  wording: {type: string}
