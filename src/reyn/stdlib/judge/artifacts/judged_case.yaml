type: object
required: [rubric, input, output]
properties:
  rubric: {type: string}
  input: {}
  output: {}
