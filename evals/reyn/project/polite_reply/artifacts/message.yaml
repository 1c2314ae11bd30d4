type: object
required: [body]
properties:
  body: {type: string}
