type: object
required: [mhz]
properties:
  mhz: {type: number}
