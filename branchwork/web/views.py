"""Runs, their states and their events in the forms that the routes give."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from branchwork.data_structure.edits import Edit, Modify
from branchwork.data_structure.questions import Revision
from branchwork.data_structure.result import Result
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, one_line, printable
from branchwork.journal.base import RunSummary
from branchwork.report.findings import not_examined
from branchwork.report.overview import overview, shown_status
from branchwork.report.wording import edit_words, milestone_line, title, words_for
from branchwork.web.schemas import Budgets, EventLine, RunRow, RunView, Step, WordedRevision

MOST_BODY = 10_000

_MOST_TITLE = 160
_MOST_GOAL = 200
_COMPARED = 2_000
_KEPT_START = 30


class Pending(NamedTuple):
    """What is new about a run, although no event says so."""

    unread_feedback: tuple[str, ...] = ()
    waiting: str = ""


def run_view(state: RunState, result: Result, events: Iterable[ev.Event], pending: Pending) -> RunView:
    ticking = result.status == "running" and not state.waits_for_person
    return RunView(
        seq=state.seq,
        result=result,
        overview=overview(result),
        not_examined=tuple(not_examined(result)),
        budgets=Budgets.model_construct(**state.limits.model_dump(include=set(Budgets.model_fields))),
        events=tuple(map(_line, events)),
        paused_for=state.paused_for if state.status == "paused" else None,
        quiet_seconds=max(0.0, time.time() - state.time) if ticking else None,
        reviewing=state.limits.review and state.review.due and not state.ended,
        revisions=tuple(_worded(state, revision) for revision in state.review.revisions),
        unread_feedback=pending.unread_feedback,
        waiting=pending.waiting,
        follows=state.start.earlier[-1].id if state.start.earlier else None,
    )


def step(event: ev.Event) -> Step:
    words = words_for(event)
    body = printable(clip(words.body, MOST_BODY, "; `branchwork export` has them"))
    usage = event.reply.usage if isinstance(event, ev.Replied) else None
    return Step(**dict(_line(event)), body=body, tone=words.tone, usage=usage)


def row(run: RunSummary, waiting: bool = False, label: str = "") -> RunRow:
    return RunRow(
        run_id=run.id,
        goal=one_line(run.goal, _MOST_GOAL),
        status=shown_status(run.status, run.undone),
        workspace=run.workspace,
        started=run.started,
        waiting=waiting,
        label=label,
    )


def labels(runs: Sequence[RunSummary]) -> dict[str, str]:
    """By goal, for those that begin like another: their first words, and then those from where the two part."""
    goals, found = sorted({run.goal for run in runs}), {}
    for place, goal in enumerate(goals):
        neighbours = (*goals[max(0, place - 1) : place], *goals[place + 1 : place + 2])
        starts = (os.path.commonprefix([goal[:_COMPARED], other]) for other in neighbours)  # noqa: RUF071
        shared = max(starts, key=len, default="")
        if len(shared) > _KEPT_START + 10:
            parting = max(shared.rfind(" ", 0, -5), len(shared) - 15)
            found[goal] = f"{one_line(goal, _KEPT_START)} {one_line(goal[parting:], _MOST_GOAL)}"
    return found


def _line(event: ev.Event) -> EventLine:
    words = words_for(event)
    text = str(words) if isinstance(event, ev.CallFinished | ev.Steered) else words.title
    text = printable(one_line(text, _MOST_TITLE))
    return EventLine(seq=event.seq, time=event.time, task=event.task, type=event.type, title=text)


def _worded(state: RunState, revision: Revision) -> WordedRevision:
    changes = ([edit_words(edit, title(state.tree[edit.target])), *_new_values(edit)] for edit in revision.edits)
    return WordedRevision(**dict(revision), changes=tuple(map("\n".join, changes)))


def _new_values(edit: Edit) -> list[str]:
    if not isinstance(edit, Modify):
        return []
    lines = [edit.goal and f"goal: {edit.goal}", *map(milestone_line, edit.milestones or ())]
    return [one_line(line, _MOST_GOAL) for line in lines if line]
