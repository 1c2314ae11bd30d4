type: object
required: [staff, amounts]
properties:
  staff: {type: integer, minimum: 1}
  amounts: {type: array, items: {type: number}, minItems: 1}
