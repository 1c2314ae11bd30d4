type: object
required: [name, company, email]
properties:
  name: {type: string, description: The full name.}
  company: {type: string}
  email: {type: [string, "null"], description: Null if none is given.}
