type: object
required: [concern]
properties:
  concern: {type: string}
