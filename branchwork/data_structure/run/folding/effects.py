"""What several kinds of event do to a run's state."""

from branchwork.data_structure.messages import Usage
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree

_UNDO_DEPTH = 100


def hold_back(tree: Tree, task: Subtask) -> None:
    for below in tree.walk(task):
        if below.status in ("todo", "doing", "split"):
            below.close_conversations()
            below.skip(deleted=False)


def remember_for_undo(state: RunState) -> None:
    if state.review.due and state.limits.review and not state.refinement:
        before = (state.tree.copy(), len(state.steering), dict(state.assumptions))
        state.review.history = [*state.review.history[1 - _UNDO_DEPTH :], before]


def stop_clock(state: RunState, task_id: str) -> None:
    state.actions.pop(task_id, None)
    if (since := state.at_work.pop(task_id, None)) is not None:
        state.seconds_by_task[task_id] = state.seconds_by_task.get(task_id, 0.0) + state.seconds - since


def spend(state: RunState, task_id: str, ability: str, usage: Usage) -> None:
    state.usage += usage
    for totals, key in ((state.usage_by_task, task_id), (state.usage_by_ability, ability)):
        totals[key] = totals[key] + usage if key in totals else usage


def warn(state: RunState, text: str) -> None:
    if text not in state.warnings:
        state.warnings.append(text)


def add_to_failure(task: Subtask, note: str) -> None:
    """One that was dropped while it was at work has not failed."""
    if task.failure or not task.deleted:
        task.failure = f"{task.failure}\n{note}".strip()
