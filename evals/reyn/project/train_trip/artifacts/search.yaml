type: object
required: [origin, destination, passengers, round_trip]
properties:
  origin: {type: string}
  destination: {type: string}
  passengers: {type: integer}
  round_trip: {type: boolean, description: Whether they also travel back.}
