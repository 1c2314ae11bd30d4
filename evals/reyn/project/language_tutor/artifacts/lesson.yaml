type: object
required: [title]
properties:
  title: {type: string}
