type: object
required: [version, platforms, crashes]
properties:
  version: {type: string, description: The app's version number.}
  platforms: {type: array, items: {enum: [windows, macos, linux]}, description: Where the bug occurs.}
  crashes: {type: boolean, description: Whether the app crashes.}
