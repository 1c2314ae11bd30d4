type: object
required: [commentary]
properties:
  commentary: {type: string}
