type: object
required: [subject, scores]
properties:
  subject: {type: string}
  scores: {type: array, items: {type: number}, minItems: 1}
