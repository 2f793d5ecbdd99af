"""A run's plan as YAML with ids, and back."""

from branchwork.cli.person.plan_edits import Entry, Mistake, edits_between, entries_of
from branchwork.config.document import Document
from branchwork.config.plan_file import check_contains, check_size, dump_plan
from branchwork.data_structure.edits import Edit
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.errors import UsageError

_HEADER = """\
# Change, reorder, add or remove subtasks, then save and quit. An empty file changes nothing.
# Keep each id as it is, and give a new subtask none. The goal, and work that is done, cannot change.
"""


class _EditablePlan(Plan):
    subtasks: tuple[Entry, ...] = ()


def editable_text(run: Result) -> str:
    return _HEADER + dump_plan(_EditablePlan(goal=run.goal, subtasks=entries_of(run.tasks)))


def read_edits(text: str, name: str, run: Result) -> tuple[Edit, ...]:
    """The edits that give the plan in `text`. Any fault is a UsageError of the form `name:line: what; fix`."""
    lines = text.split("\n")
    if all(line.lstrip()[:1] in ("", "#") for line in lines):
        return ()
    document = Document(text, _EditablePlan, name)
    check_size(document)
    check_contains(document, lines)
    document.data.setdefault("goal", run.goal)
    plan = document.validate(_EditablePlan)
    try:
        if plan.goal != run.goal:
            raise Mistake(("goal",), "the goal of a run cannot change; put it back, or remove the line")
        if plan.milestones:
            raise Mistake(("milestones",), "the goal's own milestones cannot change; give these to a subtask")
        if plan.each_subtask:
            raise Mistake(("each_subtask",), "each_subtask is fixed when a run starts; give these to a subtask")
        if not plan.subtasks:
            raise Mistake(("subtasks",), "the plan has no subtasks; keep at least one")
        return edits_between(run.tasks, plan.subtasks)
    except Mistake as mistake:
        raise UsageError(f"{document.where(mistake.place)}: {mistake}") from None
