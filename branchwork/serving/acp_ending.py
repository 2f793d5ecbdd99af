"""The message with which a turn ends in an editor: the answer, and the run's first screen, as Markdown."""

from collections.abc import Iterator, Sequence

from branchwork.data_structure.result import Result
from branchwork.data_structure.text import one_line
from branchwork.report import standing
from branchwork.report.findings import sections, tally
from branchwork.report.markdown import inline
from branchwork.report.overview import Entry, RunOverview, overview
from branchwork.report.prose import contained
from branchwork.report.view import dollars

_LISTED = 8
_LABELS = {"subtask": "Subtask ", "finding": "Finding ", "warning": "Warning: "}


def ending(run: Result) -> str:
    view = overview(run)
    asked = [each for each in run.questions if each.kind != "approve"]
    if asked and not run.task_list:  # It is a turn in a conversation, and no report.
        return contained(asked[0].text) if asked[0].kind == "ask" else "Say what should change in the plan."
    answer = contained(run.answer) if run.answer and run.status in ("done", "unverified") else ""
    faults = sections(run) if standing.only_reviewed(run) else ()
    return "\n\n".join(filter(None, [answer, *faults, *_standing(run, view), _way_on(run, view)]))


def _standing(run: Result, view: RunOverview) -> Iterator[str]:
    basis = standing.basis(run)
    yield f"Run {run.run_id} {'' if run.status == 'failed' else 'is '}{run.status}{f' ({basis})' if basis else ''}."
    for title, entries in (
        ("Needs you", view.needs_you),
        ("Failed", view.failed),
        ("Read before you rely on it", view.weakened),
    ):
        if entries:
            yield "\n".join([f"**{title}**\n", *_listed(entries)])
    figures = [
        standing.progress_words(run, view),
        f"Milestones: {standing.milestone_words(view)}",
        f"Findings: {tally(run)}" if run.findings else "",
        standing.branch_words(run),
        f"{run.usage.total_tokens:,} tokens{f', {dollars(run.usage.cost)}' if run.usage.cost else ''}",
    ]
    yield f"In all: {inline('. '.join(filter(None, figures)))}."


def _listed(entries: Sequence[Entry]) -> Iterator[str]:
    for each in entries[:_LISTED]:
        yield f"- {_LABELS.get(each.kind, '')}{inline(one_line(str(each), 500))}"
    if entries[_LISTED:]:
        yield f"- And {len(entries) - _LISTED:,} more, which `branchwork show` lists."


def _way_on(run: Result, view: RunOverview) -> str:
    if run.status == "paused":
        first = "Your next message answers the first question. " if run.questions else ""
        return f"{first}Send /resume to go on, or say what should change."
    if task := next((each.task for each in view.failed if each.kind == "subtask"), ""):
        return f"Send /skip {task} to go on without that subtask, or say what should be done next."
    return f"`branchwork verify {run.run_id}` runs its proof again." if run.proof else ""
