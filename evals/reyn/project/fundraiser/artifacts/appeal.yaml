type: object
required: [cause, goal, gifts]
properties:
  cause: {type: string}
  goal: {type: number}
  gifts: {type: array, items: {type: number}, minItems: 1}
