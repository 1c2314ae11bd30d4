type: object
required: [tag]
properties:
  tag: {type: string}
