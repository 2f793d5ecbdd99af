# With no subtasks here, the planner makes them. Each gets both of these milestones.
goal: Write slug.py, whose slugify(title) makes a URL's slug of a title, and its tests.
each_subtask:
  - check: max_lines
    with: {suffix: .py, limit: 60}
  - description: the change follows the house rules
    ability: review
