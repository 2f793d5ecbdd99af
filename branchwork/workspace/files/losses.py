"""Noticing that a rewrite drops text which its writer meant to keep."""

import re

from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError

_WORTH_A_WORD = 10
_LONGEST_PLACEHOLDER = 200
_ASIDE = re.compile(r"(?:#|//|\{?/\*|<!--|--|;|%|\(|\[|\.\.\.|…)")
_DOTS = r"(?:\.\.\.|…)"
_THE_REST = r"(?:\b(?:rest of|remaining|existing|other|previous|original)\b|其余|其他)"
_IS_KEPT = r"(?:\b(?:unchanged|the same|as before|omitted|goes? here)\b|不变|省略)"
_PLACEHOLDER = re.compile(
    rf"{_DOTS}.*(?:{_THE_REST}|{_IS_KEPT})|(?:{_THE_REST}|{_IS_KEPT}).*{_DOTS}|{_THE_REST}.*{_IS_KEPT}"
    r"|rest of (?:the )?(?:code|file)\W*$|for brevity",
    re.IGNORECASE,
)


def refuse_placeholder(old: str, new: str) -> None:
    """A new comment such as `# ... rest unchanged`, in a text that got shorter, stands where the rest was."""
    before, after = _lines(old), _lines(new)
    if len(after) >= len(before):
        return
    known = set(before)
    for line in after:
        if line not in known and _ASIDE.match(line) and _PLACEHOLDER.search(line[:_LONGEST_PLACEHOLDER]):
            raise ToolError(
                f"nothing changed: {one_line(line, 80)!r} would be written as it is, and {_gone(before, after)} "
                "would be lost. Give the whole text, or change one part with edit_file. "
                "If those lines are meant to go, leave that comment out"
            )


def what_went(old: str, new: str) -> str:
    """Words for a rewrite that leaves under half of a file's lines, since a placeholder can take any form."""
    before, after = _lines(old), _lines(new)
    shrank = len(before) - len(after) >= _WORTH_A_WORD and 2 * len(after) < len(before)
    return f"{_gone(before, after)} are gone" if shrank else ""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _gone(before: list[str], after: list[str]) -> str:
    kept = set(after)
    if not (gone := [line for line in before if line not in kept]):
        return f"{len(before) - len(after)} repeated lines"
    return f"{len(gone)} of the {len(before)} lines (from {one_line(gone[0], 60)!r} to {one_line(gone[-1], 60)!r})"
