type: object
required: [name, folder, files, passed, issues]
properties:
  name: {type: string}
  folder: {type: string}
  files: {type: array, items: {type: string}}
  passed: {type: boolean, description: Whether the linter found no error.}
  issues: {type: array, items: {type: string}}
