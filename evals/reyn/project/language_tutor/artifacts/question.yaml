type: object
required: [topic]
properties:
  topic: {type: string}
