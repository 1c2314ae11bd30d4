type: object
required: [runner, km]
properties:
  runner: {type: string}
  km: {type: array, items: {type: number}, minItems: 1}
