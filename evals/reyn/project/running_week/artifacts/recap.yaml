type: object
required: [recap]
properties:
  recap: {type: string}
