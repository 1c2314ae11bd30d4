type: object
required: [holder]
properties:
  holder: {type: string}
