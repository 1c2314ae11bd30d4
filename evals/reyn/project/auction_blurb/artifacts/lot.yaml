type: object
required: [blurb]
properties:
  blurb: {type: string}
