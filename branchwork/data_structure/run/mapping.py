"""What `for_each` does to the tree."""

import json
from collections.abc import Sequence
from copy import copy
from typing import Any

from branchwork.data_structure.edits import insert
from branchwork.data_structure.items import child_for, filled_milestones
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree


def map_over(tree: Tree, task: Subtask, items: Sequence[Any]) -> None:
    """Its milestones and its type go to the children. It keeps them in `template`, for a retry."""
    specs = [child_for(task, item) for item in items]
    for child, item in zip(insert(tree, task, len(task.children), specs, "model"), items, strict=True):
        child.item, child.verbatim = json.dumps(item, ensure_ascii=False), task.verbatim
        child.own_pinned = filled_milestones(task.own_pinned, item)
    task.template = copy(task)
    task.written, task.own_pinned, task.returns = (), (), None
    task.reopen("split")
    tree.start(task)


def unmap(tree: Tree, task: Subtask) -> None:
    """Its items may be others next time, so the children leave the plan, however far they had come."""
    if template := task.template:
        for below in list(tree.walk(task))[1:]:
            below.skip(deleted=True)
            below.item, below.failure, below.excused = None, "", False
        task.written, task.own_pinned, task.returns = template.written, template.own_pinned, template.returns
        task.template = None


def excuse(tree: Tree, task: Subtask) -> None:
    """A failed item is left failed with no repair, while `may_fail` allows."""
    if task.item is not None:
        task.excused = task.settled = (
            sum(each.excused for each in tree.siblings(task)) < tree.ancestors(task)[0].may_fail
        )
