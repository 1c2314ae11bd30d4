type: object
required: [surname, pitch, nights, electricity]
properties:
  surname: {type: string, description: The camper's family name.}
  pitch: {enum: [tent, caravan, campervan]}
  nights: {type: integer}
  electricity: {type: boolean, description: Whether they want an electric hook-up.}
