"""What a run knows of its provider's faults."""

from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState

_ENDS_ALL_WAITS = {ev.RunResumed, ev.RunPaused, ev.RunEnded, ev.Interrupted, ev.Dropped}
_ENDS_NO_WAIT = {ev.Steered, ev.Warned, ev.Spent}


def apply_provider(state: RunState, event: ev.Event) -> None:
    kind = type(event)
    if kind in _ENDS_ALL_WAITS:
        state.waits.clear()
    elif kind not in _ENDS_NO_WAIT:
        state.waits.pop(event.task, None)
    if kind in (ev.TaskDone, ev.RunResumed):
        state.declined_in_a_row.clear()
    elif kind is ev.Submitted:
        state.declined_in_a_row.discard(event.task)
    elif type(event) is ev.Waiting:
        state.waits[event.task] = event.text
    elif type(event) is ev.Declined:
        if not event.broke_down:
            state.declined.add(event.task)
        if event.final:
            state.declined_in_a_row.add(event.task)
