type: object
required: [title, body]
properties:
  title: {type: string}
  body: {type: string, description: Plain text.}
