type: object
required: [copies, paper_size, colour]
properties:
  copies: {type: integer}
  paper_size: {enum: [A3, A4, A5]}
  colour: {type: boolean, description: "False for black and white."}
