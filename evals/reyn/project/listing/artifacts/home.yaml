type: object
required: [city, kind, monthly_rent, pets_allowed]
properties:
  city: {type: string}
  kind: {enum: [flat, house, studio]}
  monthly_rent: {type: number}
  pets_allowed: {type: boolean}
