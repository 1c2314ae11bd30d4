type: object
required: [what]
properties:
  what: {type: string}
