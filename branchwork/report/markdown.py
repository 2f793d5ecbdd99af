"""Putting any text into Markdown and Mermaid so that it stays text."""

import re

from branchwork.data_structure.text import printable

# Besides CommonMark's own: tables, strike-through, maths, emoji names and bare links.
_SIGN = r"[\\`*\[\]<>|~&$#@{}]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\."
# GitHub notifies @name and closes the issue in "fixes #12" whatever backslashes they have. Only code is left alone.
_REFERENCE = r"(?:(?<![a-z0-9])(?:@\w|GH-\d)|#\d)[\w@#/-]*"
_ACTIVE = re.compile(f"({_REFERENCE})|{_SIGN}", re.IGNORECASE)
_NOT_PLAIN = re.compile(r"[^\w ,]|_")

MOST_CHARACTERS = 60_000
"""Of a pull request's text or comment. GitHub takes 65,536."""


class Ready(str):
    """Markdown that is to be written as it is."""


def inline(value: object) -> str:
    """Text for the middle of a line. A template never starts a line or a list item with it."""
    if isinstance(value, Ready):
        return value
    text = re.sub(r"\s+", " ", printable(str(value)))
    return _ACTIVE.sub(lambda found: f"`{found[0]}`" if found[1] else f"\\{found[0]}", text)


def fenced(text: str) -> Ready:
    """A block whose fence is longer than any run of backticks in it."""
    text = printable(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Ready(f"{fence}text\n{text.rstrip()}\n{fence}")


def label(text: str) -> Ready:
    """The inside of a quoted Mermaid label, with all but letters and digits as entity codes."""
    return Ready(_NOT_PLAIN.sub(lambda match: f"#{ord(match[0])};", printable(text)))


def node(task_id: str) -> Ready:
    return Ready("t" + task_id.replace(".", "_"))
