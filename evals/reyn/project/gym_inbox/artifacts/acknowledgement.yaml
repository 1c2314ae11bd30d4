type: object
required: [reply]
properties:
  reply: {type: string}
