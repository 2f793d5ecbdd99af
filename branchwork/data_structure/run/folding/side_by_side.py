"""How the events of work in copies change the state of a run."""

from dataclasses import replace

from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.notes import dismiss_rivals_notes
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask


def apply_side_by_side(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.Copied():
            _enter(state, task, event.name, event.base)
        case ev.Merged():
            del state.copies[task.worker]
            task.in_copy, task.merged, task.conflicts = False, True, 0
            task.hunt = replace(task.hunt, confirmed=False)
        case ev.MergeRefused():
            task.close_conversations()
            task.submitted = task.in_copy = False
            task.hunt = task.hunt.afresh()
            task.failure, task.conflicts = event.evidence, task.conflicts + 1
        case ev.Forked():
            dismiss_rivals_notes(state, task.id, None)
            _fork(state, task, event)
        case ev.RivalEnded():
            task.close_conversations()
            task.status, task.failure = "failed" if event.failure else "done", event.failure
        case ev.Chosen():
            dismiss_rivals_notes(state, task.id, event.winner)
            _adopt(state, task, task.rivals[event.winner - 1] if event.winner else None)
        case _:
            return False
    return True


def _enter(state: RunState, task: Subtask, name: str, base: str | None) -> None:
    state.copies[task.worker] = name
    task.status, task.in_copy = "doing", True
    state.tree.start(state.tree[task.id])
    if base:
        state.bases[task.worker] = base


def _fork(state: RunState, task: Subtask, event: ev.Forked) -> None:
    """Rivals know why the last attempt failed, but not what it did, since none of that was kept."""
    task.status, task.verdicts, task.rivals = "doing", {}, ()
    fresh = replace(task, trace="", result="", expand=False)
    task.rivals = tuple(replace(fresh, rival=number) for number in range(1, len(event.names) + 1))
    task.attempts += 1
    state.tree.issued[task.id] = state.tree.issued.get(task.id, 0) + event.ids_taken
    for rival, name in zip(task.rivals, event.names, strict=True):
        _enter(state, rival, name, event.base)


def _adopt(state: RunState, task: Subtask, winner: Subtask | None) -> None:
    """The subtask goes on as if it had made the winning attempt itself."""
    if winner:
        _enter(state, task, state.copies[winner.worker], state.bases.get(winner.worker))
        task.result, task.replan, task.submitted = winner.result, winner.replan, True
        task.trace, task.verdicts, task.served = winner.trace, winner.verdicts, winner.served
        task.last_attempt, task.hunt = winner.last_attempt, task.hunt.afresh()
    for rival in task.rivals:
        state.copies.pop(rival.worker, None)
    task.conversations, task.rivals = {}, ()
