type: object
required: [game, winner, winning_score, players]
properties:
  game: {type: string, description: The name of the game.}
  winner: {type: string, description: The winner's first name.}
  winning_score: {type: integer}
  players: {type: integer, description: How many people played.}
