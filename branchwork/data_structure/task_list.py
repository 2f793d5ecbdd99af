"""A Markdown task list, as a run remembers it."""

from branchwork.data_structure.base import Record
from branchwork.data_structure.plan import Plan

IN_OWN_FILE = "ticked in your own file"
"""The words of the one notice that is about the user's checkout, and not about the list."""


class BoxName(Record):
    """What finds a box again after the file was edited: its `words`, the heading or box that it is `under`, and its
    `number` among those that share both. With `unique`, no other box had these words, so it may also move.
    """

    words: str
    under: str = ""
    number: int = 0
    unique: bool = False


class ListItem(Record):
    """The `boxes` to tick once its subtask is done. Neighbours of one `wave` may be worked on side by side."""

    boxes: tuple[BoxName, ...]
    wave: int


class TaskList(Record):
    """`items` are by subtask id. `background` is what the `text` says outside them and their sections.

    `file` is where it was read, and `in_workspace` its path from the workspace, if the run has it there. With
    `committed`, that one is ticked, in the commits of the run's branch.
    """

    file: str
    name: str
    text: str
    background: str
    items: dict[str, ListItem]
    notices: tuple[str, ...] = ()
    in_workspace: str | None = None
    committed: bool = False


class Backlog(Plan):
    """A plan whose subtasks are the open items of a task list."""

    task_list: TaskList
