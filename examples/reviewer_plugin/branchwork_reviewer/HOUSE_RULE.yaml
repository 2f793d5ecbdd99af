name: HOUSE_RULE
description: Look up the team's rule on a topic.
parameters:
  type: object
  properties:
    topic: {type: string, description: "One of names, errors and tests."}
  required: [topic]
