type: object
required: [label]
properties:
  label: {type: string}
