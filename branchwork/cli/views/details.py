"""All that `show` says of a run: its first screen, and each subtask with its evidence, the findings and the answer."""

import json
import time
from collections.abc import Iterator, Sequence

from rich.text import Text

from branchwork.cli.views.assumptions import assumption_lines
from branchwork.cli.views.ending import first_screen
from branchwork.cli.views.findings import finding_lines, finding_rows
from branchwork.cli.views.marks import STYLES, Marks, count, duration, indented, line, spending, text, tokens
from branchwork.cli.views.proof import requirement_lines, tested_points
from branchwork.cli.views.screen import Block, Screen, in_full
from branchwork.data_structure.result import MilestoneResult, Result, TaskResult, walk
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, printable, visible
from branchwork.report.overview import RunOverview, overview
from branchwork.report.wording import status_in

_MOST_CHARACTERS = 1_000
_LISTED_ANYWAY = ("Needs you", "Concerns", "Not examined")


def details(result: Result, marks: Marks, screen: Screen | None = None, quiet: str = "") -> Iterator[Text]:
    """A terminal shows the end of a long text, and a pager its start. The first screen goes where it is seen."""
    screen, view = screen or Screen(), overview(result)
    first, cut = first_screen(result, view, marks, screen, quiet)
    parts = [lines for part in _parts(result, view, marks, cut) if (lines := list(part))]
    for place, part in enumerate([*parts, first] if screen.width else [first, *parts]):
        yield from [Text()] * bool(place)
        yield from part


def task_details(result: Result, task: TaskResult, marks: Marks) -> Iterator[Text]:
    """One subtask and those under it, with all that the run says about them."""
    tasks = list(walk([task]))
    ids = {each.id for each in tasks}
    for each in tasks:
        yield from _task(each, marks, result.status)
    if findings := [each for each in result.findings if each.task in ids]:
        yield text("Findings:", "bold")
        yield from finding_rows(findings, marks)
    yield from assumption_lines([each for each in result.assumption_details if each.task in ids])
    yield from (_field("", "Warning", each.text, whole=True) for each in result.warning_details if each.task in ids)
    set_aside = result.branch_details.set_aside if result.branch_details else ()
    yield from (_field("", f"Failed work of {each.task}", each.ref) for each in set_aside if each.task in ids)
    for question in (each for each in result.questions if each.task in ids):
        yield _field("", f"Waiting for you ({question.kind})", visible(question.text), whole=True)


def _parts(result: Result, view: RunOverview, marks: Marks, cut: Sequence[Block]) -> Iterator[Iterator[Text]]:
    yield _setting(result)
    yield from (_task(task, marks, result.status) for task in walk(result.tasks))
    yield _goal(result, marks)
    yield finding_lines(result, marks)
    yield _titled("Notes", [text(indented(each, "  ")) for each in result.notes])
    commits = result.branch_details.commits if result.branch_details else ()
    yield _titled("Commits", [text(f"  {each.id[:12]} {line(each.subject)}") for each in commits])
    width = max(map(len, result.usage_by_ability), default=0)
    usages = result.usage_by_ability.items()
    yield _titled("Usage by ability", [text(f"  {name:<{width}}  {spending(usage)}") for name, usage in usages])
    yield (row for block in cut if block.title not in _LISTED_ANYWAY for row in in_full(block))
    yield _loose_ends(result, view)
    if result.answer is not None:
        doubt = "unverified" if result.status == "unverified" else "it has not passed the goal's milestones"
        title = "Answer" if result.status == "done" else f"Answer ({doubt})"
        yield _titled(title, [text(indented(result.answer, "  "))])


def _titled(title: str, rows: Sequence[Text]) -> Iterator[Text]:
    yield from [Text(title, "bold"), *rows] if rows else ()


def _setting(result: Result) -> Iterator[Text]:
    if line(result.goal) != result.goal:
        yield _field("", "Goal", result.goal)
    yield _field("", "Workspace", result.workspace)


def _goal(result: Result, marks: Marks) -> Iterator[Text]:
    yield Text("The goal's milestones", "bold")
    yield from _milestones(result.milestones, marks, "  ", listed=False)
    points = tested_points(result)
    for title, listed in (("The evaluator tested:", points), ("Held-out checks:", result.holdout)):
        yield from _titled(title, list(requirement_lines(listed, marks, True, "  ")))


def _loose_ends(result: Result, view: RunOverview) -> Iterator[Text]:
    """What the first screen has only in short, or not at all."""
    said = {text for each in (*view.weakened, *view.needs_you) for text in (each.title, each.detail)}
    if result.message and result.message not in said and not view.findings.get("open"):
        yield _field("", f"Why it is {result.status}", result.message, whole=True)
    yield from (_field("", "Warning", each, whole=True) for each in result.warnings if each not in said)
    for question in result.questions:
        yield _field("", f"Waiting for you ({question.kind})", visible(question.text), whole=True)
    for each in result.undos:
        subject = "the run" if each.task == ROOT else f"subtask {each.task}"
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.time))
        label = f"{each.command.capitalize()} of {subject}, {when}{'' if each.finished else ' (not finished)'}"
        # Once the run has gone on, the way back would take its later work too.
        yield _field("", f"{label}. The way back", each.way_back) if result.undone else text(label, "dim")


def _task(task: TaskResult, marks: Marks, run_status: str) -> Iterator[Text]:
    status = status_in(run_status, task)
    indent, style = "  " * task.id.count("."), STYLES[status]
    facts = [count(task.attempts, "attempt")] if task.attempts else []
    if task.total_usage.calls:
        facts += [count(task.total_usage.calls, "model call"), tokens(task.total_usage)]
    if task.seconds:
        facts.append(duration(task.seconds))
    yield Text.assemble(
        (f"{indent}{marks[status]} ", style),
        (f"{task.id} {line(task.name)}", "bold"),
        (f"  {'deleted' if task.deleted else status}{', undone' if task.undone else ''}", style),
        ("".join(f", {fact}" for fact in facts), "dim"),
    )
    indent += "  "
    fields = {
        "Goal": task.goal,
        "Ability": task.ability,
        "Now": task.action if run_status == "running" else "",
        # A split subtask's result is its children's, which follow.
        "Result": "" if task.subtasks and task.status == "done" else task.result,
        "Commit": task.commit,
        "Failure": task.failure,
        "Lesson": task.lesson,
    }
    yield from (_field(indent, label, value) for label, value in fields.items() if value)
    if not task.deleted:
        yield from _milestones(task.milestones, marks, indent)


def _milestones(
    milestones: Sequence[MilestoneResult], marks: Marks, indent: str, listed: bool = True
) -> Iterator[Text]:
    for milestone in milestones:
        label = (f"{indent}{marks[milestone.outcome]} {milestone.outcome:<7} ", STYLES[milestone.outcome])
        yield Text.assemble(label, line(milestone.description))
        if milestone.run and visible(milestone.run) != line(milestone.description):
            yield _field(f"{indent}    ", "run", visible(milestone.run), whole=True)
        if milestone.check:
            yield _field(
                f"{indent}    ", "check", f"{milestone.check} {json.dumps(milestone.with_, ensure_ascii=False)}"
            )
        for name in ("file", "contains", "ability", "evidence"):
            if (value := getattr(milestone, name)) and value != milestone.description:
                yield _field(f"{indent}    ", name, value)
        if listed:
            yield from requirement_lines(
                [each for each in milestone.requirements if each.run], marks, True, f"{indent}    "
            )


def _field(indent: str, label: str, value: str, whole: bool = False) -> Text:
    value = value.strip() if whole else clip(value.strip(), _MOST_CHARACTERS, "; --json has them")
    first, _, rest = printable(value).partition("\n")
    return Text.assemble((f"{indent}{label}: ", "dim"), first, f"\n{indented(rest, indent + '  ')}" if rest else "")
