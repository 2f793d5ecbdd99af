"""How notes and assumptions change a run's state."""

from branchwork.data_structure.notes import Assumption
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.effects import remember_for_undo
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask


def apply_notes(state: RunState, task: Subtask, event: ev.Event) -> bool:
    notebook = state.notebook
    match event:
        case ev.Noted(rival=0):
            _take(state, event)
        case ev.Noted():
            state.rivals_notes.append(event)
        case ev.NotesCondensed():
            notebook.tried = max(notebook.tried, event.count)
            if event.text and event.count > notebook.condensed:
                notebook.digest, notebook.condensed = event.text, event.count
        case ev.AssumptionsSettled():
            if not event.correction:  # A correction comes after the feedback that undo goes back to.
                remember_for_undo(state)
            settled = {"status": "corrected" if event.correction else "confirmed", "correction": event.correction}
            for name in filter(state.assumptions.__contains__, event.assumptions):
                state.assumptions[name] = state.assumptions[name].model_copy(update=settled)
        case _:
            return False
    return True


def dismiss_rivals_notes(state: RunState, task: str, winner: int | None) -> None:
    """Only the winner's are about work that is kept."""
    for each in state.rivals_notes:
        if (each.task, each.rival) == (task, winner):
            _take(state, each)
    state.rivals_notes = [each for each in state.rivals_notes if each.task != task]


def _take(state: RunState, event: ev.Noted) -> None:
    """A worker that submits again often says the same again."""
    label, notebook = f"[{'planner' if event.task == ROOT else f'subtask {event.task}'}] ", state.notebook
    number = max((int(name[1:]) for name in state.assumptions), default=0)
    if event.replaces and event.notes:
        notebook.notes = ["" if each.startswith(label) else each for each in notebook.notes]
    if event.notes and label + event.notes not in notebook.notes:
        notebook.notes.append(label + event.notes)
    for each in list(state.assumptions.values()) if event.replaces and event.assumptions else ():
        if (each.task, each.status) == (event.task, "assumed") and each.text not in event.assumptions:
            del state.assumptions[each.id]
    known = {each.text for each in state.assumptions.values()}
    for text in dict.fromkeys(event.assumptions):
        if text not in known:
            number += 1
            state.assumptions[f"A{number}"] = Assumption(id=f"A{number}", task=event.task, text=text)
