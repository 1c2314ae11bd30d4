type: object
required: [bulletin]
properties:
  bulletin: {type: string}
