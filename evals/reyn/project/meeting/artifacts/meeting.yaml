type: object
required: [attendees, day, minutes, online]
properties:
  attendees: {type: array, items: {type: string}, description: First names of the people who will attend.}
  day: {enum: [Monday, Tuesday, Wednesday, Thursday, Friday]}
  minutes: {type: integer, description: How long it lasts.}
  online: {type: boolean}
