type: object
required: [shop, amounts]
properties:
  shop: {type: string}
  amounts: {type: array, items: {type: number}, minItems: 1}
