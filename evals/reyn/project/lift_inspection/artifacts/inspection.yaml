type: object
required: [inspector, passed]
properties:
  inspector: {type: string}
  passed: {type: boolean}
