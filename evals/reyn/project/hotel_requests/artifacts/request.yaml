type: object
required: [need]
properties:
  need: {type: string}
