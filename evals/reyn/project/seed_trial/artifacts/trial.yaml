type: object
required: [variety, seeds_per_tray, sprouted_per_tray]
properties:
  variety: {type: string}
  seeds_per_tray: {type: integer, minimum: 1}
  sprouted_per_tray: {type: array, items: {type: integer}, minItems: 1}
