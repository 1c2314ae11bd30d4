type: object
required: [notice]
properties:
  notice: {type: string}
