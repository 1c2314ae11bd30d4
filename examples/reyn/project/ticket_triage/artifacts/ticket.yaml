type: object
required: [problem]
properties:
  problem: {type: string}
