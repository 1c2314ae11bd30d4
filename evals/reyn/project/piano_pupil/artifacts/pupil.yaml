type: object
required: [age, level, place]
properties:
  age: {type: integer}
  level: {enum: [beginner, intermediate, advanced]}
  place: {enum: [studio, home, online]}
