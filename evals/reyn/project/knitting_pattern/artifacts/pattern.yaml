type: object
required: [path]
properties:
  path: {type: string}
