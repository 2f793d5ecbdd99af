"""Changes to the plan, and what people said about it, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

from branchwork.data_structure.edits import Modify, apply_edit
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import one_line
from branchwork.report.wording import details, edit_words, title

_LINE = 500
_AUTHORS = {"model": "The model", "person": "A person"}


@dataclass(frozen=True)
class Change:
    """`corrects_check` marks one that replaced or dropped a milestone, and so changed what "done" means."""

    seconds: float
    task: str
    text: str
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    corrects_check: bool = False


def edit_changes(state: RunState, event: ev.PlanEdited) -> Iterator[Change]:
    """One change for each edit. `state` is from before the event."""
    tree = state.tree
    for edit in event.edits:
        old, tree = tree[edit.target], tree.copy()
        apply_edit(tree, edit, event.author)
        new = tree[edit.target]
        was, now = ([f"name: {task.name}", *details(task)] if isinstance(edit, Modify) else [] for task in (old, new))
        corrected = any(milestone not in new.written for milestone in old.written)
        what = f"corrected a check of {_name(old)}" if corrected else edit_words(edit, _name(old))
        yield Change(
            _clock(state, event),
            edit.target,
            f"{_AUTHORS[event.author]} {one_line(what, 3 * _LINE)}",
            removed=tuple(one_line(line, 3 * _LINE) for line in was if line not in now),
            added=tuple(one_line(line, 3 * _LINE) for line in now if line not in was),
            corrects_check=corrected,
        )


def person_change(state: RunState, event: ev.Event) -> Change | None:
    match event:
        case ev.Steered():
            text = f"The run was steered: {one_line(event.text, _LINE)}"
        case ev.Reviewed(outcome="undone"):
            text = "A person undid the last change"
        case ev.Retried():
            note = f": {one_line(event.note, _LINE)}" if event.note else ""
            text = f"A person asked for a new attempt at {_name(state.tree[event.task])}{note}"
        case _:
            return None
    return Change(_clock(state, event), event.task, text)


def _clock(state: RunState, event: ev.Event) -> float:
    at_work = state.status == "running" and not state.waits_for_person
    return state.seconds + (max(0.0, event.time - state.time) if at_work else 0.0)


def _name(task: Subtask) -> str:
    return "the goal" if task.id == ROOT else one_line(title(task), 80)
