type: object
required: [place, celsius]
properties:
  place: {type: string}
  celsius: {type: array, items: {type: number}, minItems: 1}
