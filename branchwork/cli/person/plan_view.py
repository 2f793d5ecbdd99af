"""A plan as a person reads it before agreeing to it: nothing that will be run is cut or hidden."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from branchwork.data_structure.result import Result, TaskResult
from branchwork.data_structure.text import visible
from branchwork.report.wording import as_written, details, milestone_line, title

INDENT = "  "


def live(tasks: Sequence[TaskResult]) -> list[TaskResult]:
    return [task for task in tasks if not task.deleted]


def walk(tasks: Sequence[TaskResult]) -> Iterator[TaskResult]:
    """In order, depth first, without what has been deleted."""
    for task in live(tasks):
        yield task
        yield from walk(task.subtasks)


def line(margin: str, text: str, style: str = "") -> Text:
    """Further lines of the text keep the margin and get a bar, so that none can pass for a line of ours."""
    return Text(margin + visible(text).replace("\n", f"\n{margin}{INDENT}| "), style=style)


def plan_view(run: Result) -> Text:
    lines = [line("", f"Goal: {run.goal}", "bold")]
    lines += [line(INDENT, milestone_line(as_written(each))) for each in run.milestones if each.by_person]
    standing = (as_written(each) for task in run.tasks for each in task.milestones if each.each_subtask)
    lines += [line(INDENT, f"each subtask's {milestone_line(each)}") for each in dict.fromkeys(standing)]
    return Text("\n").join([*lines, *_lines(run.tasks, INDENT)])


def _lines(tasks: Sequence[TaskResult], margin: str) -> Iterator[Text]:
    for task in live(tasks):
        status = "" if task.status in ("todo", "split") else f" [{task.status}]"
        yield line(margin, title(task) + status, "dim" if task.status == "done" else "bold")
        if task.status != "done":
            failure = [f"failure: {task.failure}"] if task.status == "failed" and task.failure else []
            yield from (line(margin + 2 * INDENT, text) for text in [*details(task), *failure])
            yield from _lines(task.subtasks, margin + INDENT)
