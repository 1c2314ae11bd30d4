type: object
required: [needle_mm, balls]
properties:
  needle_mm: {type: number}
  balls: {type: integer}
