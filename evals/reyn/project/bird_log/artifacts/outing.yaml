type: object
required: [species, habitat, photographed]
properties:
  species: {type: array, items: {enum: [heron, kingfisher, swan, owl, woodpecker, robin]}, description: "The birds that were seen, in the order of the note."}
  habitat: {enum: [river, woodland, garden]}
  photographed: {type: boolean, description: Whether any photos were taken.}
