type: object
required: [surname, year, kind]
properties:
  surname: {type: string}
  year: {type: integer}
  kind: {enum: [book, article, thesis]}
