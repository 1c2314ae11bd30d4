type: object
required: [summary, severity, affected_files]
properties:
  summary: {type: string}
  severity: {enum: [low, medium, high, critical]}
  affected_files: {type: array, minItems: 1, items: {type: string}}
