type: object
required: [every_days]
properties:
  every_days: {type: integer, description: The days between waterings.}
