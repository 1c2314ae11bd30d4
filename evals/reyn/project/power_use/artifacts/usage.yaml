type: object
required: [household, daily_kwh]
properties:
  household: {type: string}
  daily_kwh: {type: array, items: {type: number}, minItems: 1}
