"""The tree of a run, one line a subtask or milestone, within a given height."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from rich.text import Text

from branchwork.cli.views.marks import STYLES, Marks, count, duration, line, tokens
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.verdicts import OPEN
from branchwork.report.checks_under_way import checks_under_way
from branchwork.report.wording import status_in


class _Row(NamedTuple):
    """A subtask, its action, or its milestone of that number. The lowest `rank` is the last to be left out."""

    task: Subtask
    part: Literal["task", "action"] | int
    rank: tuple[int, int]


def tree_lines(state: RunState, marks: Marks, height: int, idle: float = 0.0, driven: bool = True) -> list[Text]:
    """At most `height` lines. `idle` is the time at work since the last event."""
    status = "interrupted" if state.status == "running" and not driven else state.status
    actions = (
        {task: state.action(task) for task in state.actions} | checks_under_way(state) if status == "running" else {}
    )
    actions |= {each.task: f"asks you: {each.text}" for each in state.questions.values() if each.kind == "ask"}
    lines = [_heading(state, idle), *_news(state)]
    for row in _fitted(list(_rows(state, actions)), height - len(lines)):
        if isinstance(row, int):
            lines.append(Text(f"  ... {row:,} more", "dim"))
        elif isinstance(row.part, int):
            lines.append(_milestone(row.task, row.part, marks))
        elif row.part == "action":
            lines.append(Text(f"{'  ' * (row.task.depth + 1)}> {line(actions[row.task.id])}", "cyan"))
        else:
            lines.append(_task(state, row.task, status_in(status, row.task), marks, idle))
    return lines[:height]


def _rows(state: RunState, actions: Mapping[str, str]) -> Iterator[_Row]:
    """Work under way matters most, then failures, then what is nearest to the work. Finished branches fold."""
    tasks = list(state.tree.walk())
    busy = [place for place, task in enumerate(tasks) if task.id in actions or task.status == "doing"]
    upcoming = (place for place, task in enumerate(tasks) if task.status == "todo")
    focus = busy or [next(upcoming, len(tasks) - 1)]
    above = {ancestor.id for place in focus for ancestor in state.tree.ancestors(tasks[place])}
    for place, task in enumerate(tasks):
        after = bisect(focus, place)
        distance = min(abs(place - each) for each in focus[max(0, after - 1) : after + 1])
        at_work = bool(busy) and distance == 0
        weight = 0 if at_work or task.id == ROOT else 1 if task.id in above else 3 if task.status == "failed" else 4
        folded = weight == 4 and task.depth > 1 and task.status != "skipped" and task.parent not in above
        yield _Row(task, "task", (6 if folded else weight, distance))
        if task.id in actions:
            yield _Row(task, "action", (1, 0))
        if task.id != ROOT and not task.deleted:
            for number in range(len(task.milestones)):
                unmet = task.verdicts.get(number, OPEN).outcome == "failed"
                yield _Row(task, number, (2 if at_work else 4 if unmet else 7, distance))
    root = state.tree.root
    for number in range(len(root.written) or 1):
        yield _Row(root, number, (2 if root.id in actions else 5, 0))


def _fitted(rows: Sequence[_Row], height: int) -> list[_Row | int]:
    """The rows that matter most, in order, with the number of subtasks left out in each gap."""
    if len(rows) <= height:
        return list(rows)
    ranked = sorted(range(len(rows)), key=lambda place: rows[place].rank)
    tasks_before = [0]
    for row in rows:
        tasks_before.append(tasks_before[-1] + (row.part == "task" and row.task.id != ROOT))
    shown: list[_Row | int] = []
    for kept in range(height, 0, -1):
        shown, start = [], 0
        for place in [*sorted(ranked[:kept]), len(rows)]:
            if hidden := tasks_before[place] - tasks_before[start]:
                shown.append(hidden)
            shown += rows[place : place + 1]
            start = place + 1
        if len(shown) <= height:
            break
    return shown


def _heading(state: RunState, idle: float) -> Text:
    parts = [_progress(state), tokens(state.usage), duration(state.seconds + idle)]
    return Text.assemble((f"Run {state.id}", "bold"), f"  {', '.join(filter(None, parts))}")


def _progress(state: RunState) -> str:
    """It counts as the overview does, which takes too long to make at each redraw."""
    tree = state.tree
    if listed := state.start.task_list:
        counted = [tree[each] for each in listed.items]
    else:
        counted = [task for task in tree.walk() if task.id != ROOT and not task.deleted and _counts(state, task)]
    states = Counter("dropped" if task.deleted else task.status for task in counted)
    rest = (f", {states[each]:,} {each}" for each in ("failed", "skipped", "dropped") if states[each])
    return f"{states['done']:,} of {len(counted):,} done{''.join(rest)}" if counted else ""


def _counts(state: RunState, task: Subtask) -> bool:
    children = state.tree.children(task)
    is_cause = task.status == "failed" and not any(each.status == "failed" for each in children)
    return is_cause or all(each.deleted for each in children)


def _news(state: RunState) -> Iterator[Text]:
    findings = Counter(each.status for each in state.findings.values())
    counts = {
        "open question": len(state.questions),
        "open finding": findings["open"],
        "fixed finding": findings["fixed"],
        "concern": findings["concern"],
        "assumption": len(state.assumptions),
        "warning": len(state.warnings),
        "commit": len(state.branch.commits),
    }
    if said := ", ".join(count(number, noun) for noun, number in counts.items() if number):
        yield Text(said, "yellow" if state.questions or findings["open"] else "dim")


def _task(state: RunState, task: Subtask, status: str, marks: Marks, idle: float) -> Text:
    title = f"Goal: {line(task.goal)}" if task.id == ROOT else f"{task.id} {line(task.name, 40)}"
    row = Text.assemble("  " * task.depth, (marks[status], STYLES[status]), " ")
    row.append(title, "bold" if status == "doing" or task.id == ROOT else "dim" if status == "skipped" else "")
    if task.id != ROOT:
        row.append(f"  {'deleted' if task.deleted else status}", STYLES[status])
        facts = [f"attempt {task.attempts}"] if task.attempts > 1 else []
        below = (state.usage_by_task.get(each.id) for each in state.tree.walk(task))
        if (usage := sum(filter(None, below), Usage())).calls:
            facts.append(tokens(usage))
        if task.started:
            at_work = state.seconds + idle - state.at_work[task.id] if task.id in state.at_work else 0.0
            facts.append(duration(state.seconds_by_task.get(task.id, 0.0) + at_work))
        row.append("".join(f", {fact}" for fact in facts), "dim")
    return row


def _milestone(task: Subtask, number: int, marks: Marks) -> Text:
    outcome = task.verdicts.get(number, OPEN).outcome
    description = line(task.milestones[number].description) if task.written or number else "its goal is met"
    if task.id == ROOT:
        description = f"Goal: {description}" if task.written else "the goal is met"
    label = (f"{marks[outcome]} {outcome:<7}", STYLES[outcome])
    return Text.assemble("  " * (task.depth + 1), label, " ", (description, "dim"))
