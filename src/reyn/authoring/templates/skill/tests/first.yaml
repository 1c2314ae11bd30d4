# `reyn test` plays these replies in place of a model. `reyn record RUN_ID` writes such a file from a real run.
version: 1
input: What is the capital of France?
replies:
  - {next: end, data: {answer: It is Paris.}}
route: [answer]
expected: {answer: It is Paris.}
