"""What a retry puts back to work."""

from branchwork.data_structure.edits import reopen_ancestors, status_to_start
from branchwork.data_structure.run.mapping import unmap
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree


def retry(tree: Tree, task: Subtask) -> list[str]:
    """Reopen a subtask and all that depends on it, at every level. Returns the ids of those reopened."""
    unfinished = [below for below in tree.walk(task) if below.excused or not below.finished]
    unfinished += [task] * (task.finished and bool(unfinished) and task not in unfinished)
    # Where only a part of it went wrong, the finished parts are kept.
    if len(unfinished) <= 1 and not task.template:
        for below in _live(tree, task):
            unmap(tree, below)
    again = unfinished if len(unfinished) > 1 else _live(tree, task)
    for level in (task, *tree.ancestors(task)):
        level.deleted, level.repairs = False, 0
        affected = {level.id}
        for sibling in tree.siblings(level):
            if not sibling.deleted and any(need.id in affected for need in tree.dependencies(sibling)):
                affected.add(sibling.id)
                for below in _live(tree, sibling):
                    unmap(tree, below)
                again += _live(tree, sibling)
    for each in again:
        each.reopen(status_to_start(tree, each))
        each.started = False
        each.repairs = 0
    reopen_ancestors(tree, task)
    return [each.id for each in again]


def _live(tree: Tree, task: Subtask) -> list[Subtask]:
    return [task, *(below for child in tree.children(task) if not child.deleted for below in _live(tree, child))]


def in_the_way(tree: Tree, task: Subtask) -> Subtask | None:
    """The failed subtask for whose sake a retry of this one would be skipped at once."""
    tree = tree.copy()
    retry(tree, tree[task.id])
    needed = {task.id, *(level.id for level in tree.ancestors(task))}
    for level in (tree[task.id], *tree.ancestors(task)):
        for sibling in reversed(tree.siblings(level)):
            if sibling.id in needed:
                needed.update(need.id for need in tree.dependencies(sibling) if not need.finished)
    return next((each for each in tree.walk() if each.id in needed and each.lost), None)
