type: object
required: [hourly_rate, hours]
properties:
  hourly_rate: {type: number}
  hours: {type: array, items: {type: number}, minItems: 1}
