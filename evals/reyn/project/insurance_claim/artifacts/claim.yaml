type: object
required: [policy_number, cause, amount]
properties:
  policy_number: {type: [string, "null"], description: "As the customer wrote it, or null if they give none."}
  cause: {enum: [fire, water, theft]}
  amount: {type: number, description: The amount claimed.}
