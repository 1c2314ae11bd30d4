type: object
required: [wish]
properties:
  wish: {type: string}
