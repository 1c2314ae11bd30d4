type: object
required: [apiary, kg_per_hive]
properties:
  apiary: {type: string}
  kg_per_hive: {type: array, items: {type: number}, minItems: 1}
