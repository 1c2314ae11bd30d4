type: object
required: [plate, vehicle, months, electric]
properties:
  plate: {type: string}
  vehicle: {enum: [car, van, motorcycle]}
  months: {type: integer}
  electric: {type: boolean}
