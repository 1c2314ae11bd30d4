allOf:
  - $ref: code_review.yaml
  - required: [tagged_owners]
    properties:
      tagged_owners: {$ref: owner_list.yaml}
