type: object
required: [title, body, html_body, word_count]
properties:
  title: {type: string}
  body: {type: string}
  html_body: {type: string}
  word_count: {type: integer, minimum: 1}
