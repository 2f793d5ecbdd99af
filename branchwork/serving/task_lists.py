"""A backlog that a client names."""

from branchwork.config.plan_file import read_plan
from branchwork.config.settings import Settings
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError


def task_list_in(settings: Settings, file: str) -> Plan:
    """It is read outside the sandbox, so it must be Markdown, and in the workspace."""
    root = settings.workspace.resolve()
    path = root if "\0" in file else (root / file).resolve()
    if root not in path.parents or path.suffix.lower() not in (".md", ".markdown"):
        raise UsageError(f"{one_line(file, 200)!r} is not a Markdown file in the workspace; name one, such as tasks.md")
    return read_plan(path)
