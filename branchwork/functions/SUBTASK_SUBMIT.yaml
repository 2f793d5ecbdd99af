name: SUBTASK_SUBMIT
description: End this subtask. Call it alone.
parameters:
  type: object
  properties:
    success: {type: boolean, description: False if it cannot be done.}
    result: {type: string, description: What you found or made. The next subtasks see it.}
    replan: {type: boolean, description: The rest of the plan should change.}
    answer: {type: string, description: "The final answer for the user, on the whole goal."}
    notes: {type: string, description: "What else all later subtasks should know: design, commands, pitfalls."}
    assumptions:
      type: array
      items: {type: string}
      description: New choices that you made where the goal is open.
  required: [success, result]
