"""Writing to stdout and stderr. Text is only ever shown, and a reader that goes away stops nothing."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO

from branchwork.data_structure.text import printable
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

# JSON escapes the other control characters by itself.
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare() -> None:
    """Make both streams take any character, whatever the locale, even if they were closed from the start."""
    for name, errors in (("stdout", "backslashreplace"), ("stderr", "replace")):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=errors)


def out(text: str) -> bool:
    """A line of the command's result. Returns whether anyone still reads it."""
    return write(sys.stdout, printable(text) + "\n")


def note(text: str) -> None:
    """A line of progress, advice or error."""
    write(sys.stderr, printable(text) + "\n")


def out_json(value: Any, indent: int | None = 2) -> bool:
    text = json.dumps(value, ensure_ascii=not takes_unicode(sys.stdout), indent=indent)
    return write(sys.stdout, _RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")


def table(rows: Sequence[Sequence[str]]) -> None:
    """One line a row, in columns. The last column is the one for long or wide text."""
    rows = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    out("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def styled(stream: TextIO, lines: Iterable["Text"]) -> None:
    """Lines that are already printable, in colour on a terminal. The terminal wraps them, so copies stay whole."""
    if not is_terminal(stream):
        write(stream, "".join(f"{line.plain}\n" for line in lines))
        return
    screen = console(stream)
    with screen.capture() as captured:
        for line in lines:
            screen.print(line, soft_wrap=True)
    write(stream, captured.get())


def console(stream: TextIO) -> "Console":
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)


def is_interactive() -> bool:
    return all(map(is_terminal, (sys.stdin, sys.stdout, sys.stderr)))


def is_attended() -> bool:
    """Whether a person can be asked, wherever stdout goes."""
    return is_terminal(sys.stdin) and is_terminal(sys.stderr)


def yes_or_no(question: str) -> bool | None:
    """None at the end of input."""
    note(f"{question} [y/n]")
    while (answer := sys.stdin.readline()) and answer.strip().lower() not in ("y", "yes", "n", "no"):
        note("Answer y or n.")
    return answer.strip().lower().startswith("y") if answer else None


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and not stream.closed and stream.isatty()


def takes_unicode(stream: TextIO) -> bool:
    return (stream.encoding or "utf-8").lower().startswith("utf")


def write(stream: TextIO, text: str) -> bool:
    """Write text as it is. Returns whether anyone still reads it."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        _discard(stream)
        if stream is not sys.stderr and not isinstance(error, BrokenPipeError):
            raise UsageError(f"the output cannot be written ({error.strerror}); send it somewhere else") from error
        return False
    return True


def _discard(stream: TextIO) -> None:
    """What is still buffered would fail again when Python exits, and change the exit code."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
