"""`branchwork skip`: a person drops a subtask of a run that is at work, paused or ended."""

from contextlib import suppress

from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.journal.base import Busy
from branchwork.journal.records import Records


def skip(records: Records, run: str, task: str) -> bool:
    """Returns whether a driver will act on it now. Otherwise the run is left paused, also one that had ended."""
    with suppress(Busy), records.hold_run(run):
        _require_droppable(state := records.state(run), task)
        if state.status != "running":  # Workers hold no lock, and a run that was killed has its steps to wind up.
            paused = ev.RunPaused(reason="requested", message=f"subtask {task} was dropped; resume does what is left")
            records.journal.append(records.journal.lease(run), [*drop(state, task), paused])
            return False
    _require_droppable(records.state(run), task)
    records.journal.post(run, InboxMessage(kind="skip", text=task))
    if records.state(run).ended:
        raise UsageError(f"run {run} ended just now; give the command again")
    return records.is_driven(run)


def drop(state: RunState, task: str) -> list[ev.Event]:
    """A repair that is under way for it, or for what holds it, has lost its cause."""
    tree, events = state.tree, list[ev.Event]()
    if tree[task].status == "done":
        return [ev.Dropped(task=task), ev.Warned(text=f"subtask {task} was done before it could be dropped")]
    if state.refinement and state.refinement.reason != "person":
        about = state.refinement.conversation.task
        if any(each.id == about for each in (*tree.walk(tree[task]), *tree.ancestors(tree[task]))):
            events.append(ev.RefinementEnded(task=about))
    return [*events, ev.Dropped(task=task)]


def _require_droppable(state: RunState, task: str) -> None:
    if task not in state.tree.tasks:
        raise UsageError(f"run {state.id} has no subtask {one_line(task, 40)!r}; `branchwork show` lists them")
    if task == ROOT:
        raise UsageError("0 is the goal, which cannot be dropped; `branchwork cancel` ends the run")
    if state.tree[task].status == "done":
        raise UsageError(f"subtask {task} is done; `branchwork undo --task {task}` takes its changes back")
    if state.tree[task].finished:
        raise UsageError(f"subtask {task} holds nothing up: the run has gone on without it already")
