type: object
required: [exhibition, daily_visitors]
properties:
  exhibition: {type: string}
  daily_visitors: {type: array, items: {type: integer}, minItems: 1}
