type: object
required: [item]
properties:
  item: {type: string}
