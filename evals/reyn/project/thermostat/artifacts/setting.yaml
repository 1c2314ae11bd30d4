type: object
required: [room, celsius, hours]
properties:
  room: {enum: [kitchen, bedroom, lounge, study]}
  celsius: {type: number}
  hours: {type: [integer, "null"], description: "How long to hold the setting, or null if the request does not say."}
