"""The values that both templates show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from branchwork.data_structure.messages import Usage
from branchwork.data_structure.result import TaskResult
from branchwork.data_structure.subtask import ROOT
from branchwork.errors import JournalError
from branchwork.journal.records import Records
from branchwork.journal.undo import changed_files
from branchwork.report import standing
from branchwork.report.findings import by_weight, not_examined, sections, tally
from branchwork.report.overview import overview
from branchwork.report.timeline import History, TaskHistory
from branchwork.report.wording import status_in

_MOST_CALLS = 2_000  # In the whole report; past it, each subtask shows fewer.
_MOST_DRAWN = 150


@dataclass(frozen=True)
class Row:
    """A subtask in the order of the tree. `extent` runs from the first to the last work in or under it."""

    task: TaskResult
    parent: str
    depth: int
    history: TaskHistory
    extent: tuple[float, float] | None
    status: str


def view_of(records: Records, run_id: str) -> dict[str, Any]:
    state = records.state(run_id)
    run = records.result(state)
    if run.status == "interrupted" and run.files is None and state.snapshots_before:
        with suppress(JournalError):
            run = run.model_copy(update={"files": changed_files(records.home, state)})
    # A run that is still going has more events by now.
    history = History(run_id, takewhile(lambda event: event.seq <= state.seq, records.events(run_id)))
    rows = list(_rows(run.tasks, ROOT, 1, history, run.status))
    drawn = {row.task.id for row in sorted(rows, key=lambda row: row.depth)[:_MOST_DRAWN]}
    view = overview(run)
    return {
        "run": run,
        "view": view,
        "basis": standing.basis(run),
        "progress": standing.progress_words(run, view),
        "findings": by_weight(run.findings),
        "finding_sections": sections(run),
        "milestone_words": standing.milestone_words(view),
        "tally": tally(run),
        "not_examined": not_examined(run),
        "started": datetime.fromtimestamp(state.start.time, UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "models": list(history.models),
        "rows": rows,
        "drawn": [row for row in rows if row.task.id in drawn],
        "root": history.tasks[ROOT],
        "root_usage": state.usage_by_task.get(ROOT, Usage()),
        "clock": state.seconds or 1.0,
        "changes": history.changes,
        "outcomes": Counter(view.milestones),
        "calls_each": max(1, _MOST_CALLS // max(1, sum(bool(row.history.calls) for row in rows))),
    }


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def dollars(cost: float | None) -> str:
    return "no price" if cost is None else f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"


def _rows(tasks: Sequence[TaskResult], parent: str, depth: int, history: History, run_status: str) -> Iterator[Row]:
    for task in tasks:
        own, below = history.tasks[task.id], list(_rows(task.subtasks, task.id, depth + 1, history, run_status))
        times = [time for phase in own.phases for time in (phase.start, phase.end or phase.start)]
        times += [time for row in below for time in row.extent or ()]
        status = "undone" if task.undone else status_in(run_status, task)
        yield Row(task, parent, depth, own, (min(times), max(times)) if times else None, status)
        yield from below
