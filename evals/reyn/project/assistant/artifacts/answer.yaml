type: object
required: [answer]
properties:
  answer: {type: string}
