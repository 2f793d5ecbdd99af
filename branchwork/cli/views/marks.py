"""The signs, colours and figures that every view shares."""

from collections.abc import Mapping
from typing import TextIO

from rich.text import Text

from branchwork.cli.output import takes_unicode
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.result import UsageResult
from branchwork.data_structure.text import one_line, printable

Marks = Mapping[str, str]

STYLES = {
    "todo": "dim",
    "doing": "bold cyan",
    "done": "green",
    "unverified": "yellow",
    "failed": "red",
    "split": "blue",
    "skipped": "dim",
    "checked": "green",
    "judged": "magenta",
    "unproven": "yellow",
    "stale": "yellow",
    "open": "dim",
    "undone": "yellow",
    "running": "cyan",
    "paused": "yellow",
    "interrupted": "yellow",
}
_SIGNS = {  # In Unicode, and in ASCII.
    "todo": "○o",
    "doing": "▶>",
    "done": "●*",
    "unverified": "??",
    "failed": "✗x",
    "split": "▼+",
    "skipped": "–-",
    "paused": "‖=",
    "interrupted": "‖=",
    "checked": "✓v",
    "judged": "≈~",
    "unproven": "??",
    "stale": "!!",
    "open": "·.",
}


def marks_for(stream: TextIO) -> Marks:
    """A sign for each status and outcome, among those that the stream can carry."""
    return {name: signs[0 if takes_unicode(stream) else 1] for name, signs in _SIGNS.items()}


def text(words: str, style: str = "") -> Text:
    """Words from anywhere, as text that is never read as markup or as a terminal's codes."""
    return Text(printable(words), style)


def line(words: str, limit: int = 200) -> str:
    return one_line(printable(words[: limit * 8]), limit)


def indented(words: str, indent: str) -> str:
    return "\n".join(f"{indent}{each}".rstrip() for each in printable(words).strip("\n").split("\n"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def tokens(usage: Usage | UsageResult) -> str:
    cost = f", ${usage.cost:.4f}" if usage.cost else ""
    return f"{'about ' if usage.estimated else ''}{count(usage.total_tokens, 'token')}{cost}"


def spending(usage: Usage | UsageResult, parts: bool = True) -> str:
    each_way = f" ({usage.prompt_tokens:,} in, {usage.completion_tokens:,} out)" if parts else ""
    return f"{count(usage.calls, 'model call')}, {tokens(usage)}{each_way}"
