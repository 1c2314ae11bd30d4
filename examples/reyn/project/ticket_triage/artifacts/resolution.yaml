type: object
required: [team, urgency, reply]
properties:
  team: {enum: [billing, technical]}
  urgency: {enum: [low, normal, high]}
  reply: {type: string}
