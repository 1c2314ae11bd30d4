type: object
required: [owners]
properties:
  owners: {type: array, items: {type: string}}
