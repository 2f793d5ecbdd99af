"""On a branch, the worktree holds the uncommitted work of one subtask at a time, so that a commit is that one's alone.

Work in copies goes on side by side. These rules are pure, like the schedule that they are part of.
"""

from branchwork.data_structure.run.state import RunState


def to_set_aside(state: RunState) -> str | None:
    """The subtask whose work will never be verified, and has to leave the worktree before another's comes in.

    One that is split while at work leaves what it has done to its children.
    """
    if not state.start.branch:
        return None
    holder = state.tree.tasks.get(state.branch.holder or "")
    if holder and holder.status != "split":
        return None if holder.status == "doing" else holder.id
    return next((worker for worker in state.copies if _failed_in_copy(state, worker)), None)


def left_unfinished(state: RunState, others_go_on: bool) -> str | None:
    """With no branch: the subtask whose unverified changes have to leave the workspace, the latest first.

    They stay while a repair may build on them, and in a plan whose subtasks share no check.
    """
    tree = state.tree
    for task in () if state.start.branch else map(tree.__getitem__, reversed(state.unverified)):
        levels = [each for each in (task, *tree.ancestors(task)) if each.parent is not None]
        if task.status == "doing" or not levels:
            continue
        item = next((each for each in levels if each.wave is not None), levels[-1])
        around = [*levels, *tree.walk(item)]
        lost, waits = any(each.lost for each in around), any(each.id in state.blocked for each in around)
        in_the_way = lost or waits or (state.limits.parallel > 1 and task.status == "failed")
        if any(each.dropped for each in levels) or (state.start.task_list and lost):
            return task.id
        if others_go_on and in_the_way and (state.start.task_list or tree.each_subtask):
            return task.id
    return None


def needs_turn(state: RunState, action: str, task: str) -> bool:
    """Whether the step may bring a subtask's work into the worktree, or copy what is there."""
    if not state.start.branch or task == state.branch.holder or task not in state.tree.tasks:
        return False
    at_work_apart = state.tree[task].in_copy or bool(state.tree[task].rivals)
    return action == "conclude" or (action == "execute" and not at_work_apart)


def must_wait(state: RunState, action: str, task: str) -> bool:
    """While another holds the worktree. A repair waits until the failed work has been set aside."""
    return needs_turn(state, action, task) or _failed_in_copy(state, task)


def _failed_in_copy(state: RunState, worker: str) -> bool:
    task = state.tree.tasks.get(worker)
    return task is not None and task.in_copy and task.status == "failed"
