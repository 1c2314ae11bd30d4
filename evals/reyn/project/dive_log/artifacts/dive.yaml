type: object
required: [max_depth_m, minutes, water_celsius]
properties:
  max_depth_m: {type: number}
  minutes: {type: integer}
  water_celsius: {type: [number, "null"], description: "Null if the note gives no temperature."}
