type: object
required: [serves, baking_minutes]
properties:
  serves: {type: integer}
  baking_minutes: {type: integer}
