type: object
required: [year, fuel, kilometres, price]
properties:
  year: {type: integer, description: The year it was built.}
  fuel: {enum: [petrol, diesel, electric]}
  kilometres: {type: integer}
  price: {type: [number, "null"], description: "The asking price, or null if none is given."}
