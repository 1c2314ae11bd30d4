type: object
required: [brand, months]
properties:
  brand: {type: string}
  months: {type: integer}
