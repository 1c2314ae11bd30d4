type: object
required: [first_name, days, can_drive]
properties:
  first_name: {type: string}
  days: {type: array, items: {enum: [Friday, Saturday, Sunday]}}
  can_drive: {type: boolean}
