type: object
required: [evidence, passed]
properties:
  evidence: {type: string, description: One sentence on what in the output decides it.}
  passed: {type: boolean}
