type: object
required: [table]
properties:
  table: {type: integer, description: The number of the guest's table.}
