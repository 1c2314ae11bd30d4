type: object
required: [item, colour, reward]
properties:
  item: {enum: [phone, bag, coat, umbrella]}
  colour: {enum: [black, blue, green, red, yellow]}
  reward: {type: [number, "null"], description: "The reward offered, or null if there is none."}
