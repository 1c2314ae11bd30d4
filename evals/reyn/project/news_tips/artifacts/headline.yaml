type: object
required: [headline]
properties:
  headline: {type: string}
