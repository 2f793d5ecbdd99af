"""A run's first screen: what needs a person, what failed, what is at work, and how far to trust the rest.

Every front end shows this one account. Its texts are single lines, which each front end escapes and may cut further.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from branchwork.data_structure.base import Record
from branchwork.data_structure.result import MilestoneResult, Result, TaskResult, UsageResult, walk
from branchwork.data_structure.run.events import ENDED
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.data_structure.verdicts import Outcome
from branchwork.report.findings import not_examined

_NAME, _DETAIL = 100, 400
_ASKS = {"review": "Review the plan", "ask": "Answer a question", "approve": "Approve an action"}
_STATES = {"done": "done", "failed": "failed", "skipped": "skipped", "doing": "begun", "split": "begun"}

Kind = Literal[
    "question", "paused", "interrupted", "subtask", "finding", "check", "run",
    "unverified", "undone", "warning", "concerns", "not_examined", "assumptions",
]  # fmt: skip


class Entry(Record):
    """One thing to know. It leads to the subtask `task`, and `id` names its question or finding."""

    kind: Kind
    title: str
    detail: str = ""
    task: str = ROOT
    id: str = ""

    def __str__(self) -> str:
        return f"{self.title}: {self.detail}" if self.detail else self.title


class Progress(Record):
    """A task list counts its items. A plan counts the subtasks that have none of their own, so no work counts twice."""

    unit: Literal["item", "subtask"]
    total: int
    done: int = 0
    failed: int = 0
    skipped: int = 0
    begun: int = 0
    to_do: int = 0
    dropped: int = 0

    def __str__(self) -> str:
        others = ("failed", "skipped", "begun", "to_do", "dropped")
        rest = (f"{number:,} {name.replace('_', ' ')}" for name in others if (number := getattr(self, name)))
        return ", ".join([f"{self.done:,} of {_count(self.total, self.unit)} done", *rest]) if self.total else ""


class RunOverview(Record):
    """Each list has its weightiest entries first, and is whole: a front end that cuts one says how many are left.

    `status` is the result's, or `undone` while none of its work is in the workspace. `milestones` counts outcomes.
    """

    status: str
    needs_you: tuple[Entry, ...]
    failed: tuple[Entry, ...]
    skipped: tuple[Entry, ...]
    at_work: tuple[Entry, ...]
    weakened: tuple[Entry, ...]
    progress: Progress
    milestones: dict[Outcome, int]
    findings: dict[str, int]
    usage: UsageResult
    seconds: float


def overview(result: Result) -> RunOverview:
    planned = list(_planned(result.tasks))
    milestones = [*result.milestones, *(each for task in planned for each in task.milestones)]
    return RunOverview(
        status=shown_status(result.status, result.undone),
        needs_you=tuple(_needs_you(result)),
        failed=tuple(_failed(result, planned)),
        skipped=tuple(_about(task) for task in planned if task.status == "skipped" and _is_leaf(task)),
        at_work=tuple(_at_work(result, planned)) if result.status == "running" else (),
        weakened=tuple(_weakened(result, planned)),
        progress=_progress(result, planned),
        milestones=Counter(each.outcome for each in milestones),
        findings=Counter(each.status for each in result.findings),
        usage=result.usage,
        seconds=result.seconds,
    )


def shown_status(status: str, undone: str | None) -> str:
    """Also for a row in a list of runs. A run that can go on keeps the status that says so."""
    return "undone" if undone == "wholly" and status in ENDED else status


def _needs_you(result: Result) -> Iterator[Entry]:
    for each in result.questions:
        detail = "" if each.kind == "review" else one_line(each.text, _DETAIL)
        yield Entry(kind="question", title=_ASKS[each.kind], detail=detail, task=each.task, id=each.id)
    if result.status == "paused" and not result.questions:
        yield Entry(kind="paused", title="Paused", detail=one_line(result.message, _DETAIL))
    if result.status == "interrupted":
        yield Entry(kind="interrupted", title="Interrupted", detail="nothing is lost, and it can be resumed")


def _failed(result: Result, planned: Sequence[TaskResult]) -> list[Entry]:
    """The causes: a parent that failed because its child did is left out."""
    tasks = [_about(task, _why(task)) for task in planned if _is_cause(task)]
    findings = [
        Entry(kind="finding", title=each.id, detail=one_line(each.description, _DETAIL), task=each.task, id=each.id)
        for each in result.findings
        if each.status == "open"
    ]
    checks = [
        Entry(kind="check", title="The goal", detail=_unmet(each))
        for each in result.milestones
        # Its findings say better why an evaluator rejected it.
        if each.outcome == "failed" and not (findings and not (each.run or each.file or each.check or each.function))
    ]
    if unmet := sum(not each.met for each in result.holdout):
        checks.append(Entry(kind="check", title=f"{_count(unmet, 'held-out check')} failed"))
    if result.status == "failed" and (result.cancelled or not (tasks or findings or checks)):
        return [Entry(kind="run", title="The run", detail=one_line(result.message, _DETAIL)), *tasks, *findings]
    return [*checks, *tasks, *findings]


def _at_work(result: Result, planned: Sequence[TaskResult]) -> Iterator[Entry]:
    asking = {each.task for each in result.questions}
    if result.action and ROOT not in asking:
        yield Entry(kind="run", title="The goal", detail=one_line(result.action, _DETAIL))
    busy = (task for task in planned if task.action or task.status == "doing")
    yield from (_about(task, task.action) for task in busy if task.id not in asking)


def _weakened(result: Result, planned: Sequence[TaskResult]) -> Iterator[Entry]:
    if result.undone:
        what = "Its changes were" if result.undone == "wholly" else "Some of its changes were"
        yield Entry(kind="undone", title=f"{what} taken out of the workspace", task=result.undos[-1].task)
    if result.status == "unverified":
        yield Entry(kind="unverified", title="Unverified", detail=one_line(result.message, _DETAIL))
    # A warning about a failed subtask, such as where its work was set aside, is read with that subtask.
    failed = {task.id for task in planned if task.status == "failed"}
    for each in sorted(result.warning_details, key=lambda each: not each.about_checks):
        if each.task not in failed:
            yield Entry(kind="warning", title=one_line(each.text, _DETAIL), task=each.task)
    # The end of a run puts these among its warnings.
    for task in walk(result.tasks):
        if task.deleted and task.failure and result.status not in ("done", "unverified"):
            yield _about(task, "it failed, and was then dropped")
        stale = (each for each in task.milestones if each.outcome == "stale" and result.status not in ENDED)
        yield from (_about(task, f"this no longer holds: {each.description}") for each in stale)
    if concerns := [each.description for each in result.findings if each.status == "concern"]:
        yield _several("concerns", _count(len(concerns), "concern"), concerns)
    if left_out := not_examined(result):
        yield _several("not_examined", "Not examined", left_out)
    if assumed := [each.text for each in result.assumption_details if each.status == "assumed"]:
        yield _several("assumptions", _count(len(assumed), "unconfirmed assumption"), assumed)


def _progress(result: Result, planned: Sequence[TaskResult]) -> Progress:
    if listed := result.task_list:
        items = set(listed.items)
        counted = [task for task in walk(result.tasks) if task.id in items]
    else:
        counted = [task for task in planned if _is_leaf(task) or _is_cause(task)]
    states = Counter("dropped" if task.deleted else _STATES.get(task.status, "to_do") for task in counted)
    return Progress(unit="item" if listed else "subtask", total=len(counted), **states)


def _planned(tasks: Sequence[TaskResult]) -> Iterator[TaskResult]:
    """In order, without what was deleted."""
    for task in tasks:
        if not task.deleted:
            yield task
            yield from _planned(task.subtasks)


def _is_leaf(task: TaskResult) -> bool:
    return all(child.deleted for child in task.subtasks)


def _is_cause(task: TaskResult) -> bool:
    return task.status == "failed" and not any(child.status == "failed" for child in task.subtasks)


def _why(task: TaskResult) -> str:
    return next((_unmet(each) for each in task.milestones if each.outcome == "failed"), task.failure)


def _unmet(milestone: MilestoneResult) -> str:
    """A command says last what went wrong, before our own notes in brackets. An evaluator says it first."""
    lines = [line for line in milestone.evidence.splitlines() if line.strip()]
    printed = [line for line in lines if not (line[0] + line[-1] == "[]" and "timed out" not in line)]
    shown = " ".join(printed[-1:] if milestone.run else lines)
    unmet = f"“{one_line(milestone.description, _NAME)}” is not met"
    return unmet if shown in ("", "(no output)") else f"{one_line(shown, _DETAIL - 2 * _NAME)} ({unmet})"


def _about(task: TaskResult, detail: str = "") -> Entry:
    title = f"{task.id} {one_line(task.name, _NAME)}"
    return Entry(kind="subtask", title=title, detail=one_line(detail, _DETAIL), task=task.id)


def _several(kind: Kind, title: str, texts: Sequence[str]) -> Entry:
    return Entry(kind=kind, title=title, detail=one_line(" · ".join(texts), _DETAIL))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
