type: object
required: [price]
properties:
  price: {type: number}
