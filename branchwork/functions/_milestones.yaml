# A part that other schemas include with `$include: _milestones`.
type: array
description: What must hold when it is done. Code checks one with run or file; a model judges the rest.
items:
  type: object
  properties:
    description: {type: string}
    run: {type: string, description: A shell command that must exit 0.}
    file: {type: string, description: A file that must exist and not be empty.}
    contains: {type: string, description: Exact text that the file must hold.}
    keep: {type: boolean, description: Later subtasks must not break it.}
    ability: {type: string, description: "The specialist that is to judge it, if it has no run or file."}
    check: {type: string, description: One of the added kinds of check.}
    with: {type: object, description: The arguments of that check.}
  required: [description]
