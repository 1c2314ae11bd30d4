type: object
required: [driver, limit_kg, crates_kg]
properties:
  driver: {type: string}
  limit_kg: {type: number}
  crates_kg: {type: array, items: {type: number}, minItems: 1}
