type: object
required: [update]
properties:
  update: {type: string}
