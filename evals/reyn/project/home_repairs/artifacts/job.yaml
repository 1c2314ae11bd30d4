type: object
required: [description]
properties:
  description: {type: string}
