type: object
required: [note]
properties:
  note: {type: string}
