name: SUBTASK_SPLIT
description: Split a task into subtasks, which are done in order.
parameters:
  type: object
  properties:
    thought: {type: string}
    target_subtask_id: {type: string, description: "The task to split; by default, the one being planned or repaired."}
    subtasks: {$include: _subtasks}
    notes: {type: string, description: "What you learned by looking, for every later agent, so that none reads it again."}
    assumptions:
      type: array
      items: {type: string}
      description: Each says what the goal leaves open, and what you chose. The user is shown them.
  required: [subtasks]
