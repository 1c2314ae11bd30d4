type: object
required: [subject]
properties:
  subject: {type: string}
