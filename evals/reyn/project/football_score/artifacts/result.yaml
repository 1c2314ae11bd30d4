type: object
required: [home_team, home_goals, away_goals]
properties:
  home_team: {type: string}
  home_goals: {type: integer}
  away_goals: {type: integer}
