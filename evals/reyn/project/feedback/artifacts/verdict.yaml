type: object
required: [sentiment, topic, will_return]
properties:
  sentiment: {enum: [positive, neutral, negative]}
  topic: {enum: [food, service, price]}
  will_return: {type: boolean}
