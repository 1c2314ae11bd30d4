type: object
required: [supplier, total]
properties:
  supplier: {type: string}
  total: {type: number}
