type: object
required: [files]
properties:
  files: {type: array, items: {type: string}}
