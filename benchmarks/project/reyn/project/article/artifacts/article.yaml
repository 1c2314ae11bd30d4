type: object
required: [title, body, steps_left]
additionalProperties: false
properties:
  title: {type: string}
  body: {type: string}
  steps_left: {type: integer}
