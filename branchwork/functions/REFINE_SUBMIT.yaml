name: REFINE_SUBMIT
description: Stop editing the plan.
parameters:
  type: object
  properties:
    message: {type: string, description: "What you changed, and why."}
    goal_reached: {type: boolean, description: The goal is already met; skip what is left. It is still checked.}
    blocked: {type: string, description: "A question for the user, if the work needs what only a person can give. This subtask waits for the answer, and others go on."}
    question: {type: boolean, description: "True if the user only asked something, and message answers it. False if their words hold a wish that the work must heed."}
