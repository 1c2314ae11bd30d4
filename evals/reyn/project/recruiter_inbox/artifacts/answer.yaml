type: object
required: [gist]
properties:
  gist: {type: string}
