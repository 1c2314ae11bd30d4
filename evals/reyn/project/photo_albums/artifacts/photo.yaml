type: object
required: [shows]
properties:
  shows: {type: string}
