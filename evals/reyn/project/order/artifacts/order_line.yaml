type: object
required: [quantity, size, unit_price, gift_wrap]
properties:
  quantity: {type: integer}
  size: {enum: [small, medium, large]}
  unit_price: {type: number, description: The price of one item.}
  gift_wrap: {type: boolean, description: Whether the customer asks for gift wrapping.}
