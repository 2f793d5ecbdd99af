"""Finding lines in the workspace's files, within a time limit."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from branchwork.config.ignore import walk
from branchwork.config.secret_files import is_secret
from branchwork.config.secrets import Secrets
from branchwork.data_structure.text import encodable, one_line
from branchwork.errors import ToolError
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.reading import PAGE, Text, open_text

if TYPE_CHECKING:
    from regex import Match, Pattern

MOST_CONTEXT = 20
MOST_SECONDS = 10.0
LONGEST_PATTERN = 1_000
_MOST_REPEATS = 100_000  # What the counts in a pattern, such as {40}, may multiply to.
_MOST_GLOBS = 32
_MOST_WILDCARDS = 6
_ROOM_FOR_A_LINE = 120
_NAMED = 5
_EXCERPT = 200
_BATCH = 100
# Anchors, lookarounds and possessive repeats can match in a line alone and fail when others stand around it.
_NEEDS_ONE_LINE = re.compile(r"\\[AGZz]|\(\?[^:]|\(\*|[*+?}]\+")


@dataclass
class _PassedOver:
    ignored: list[str] = field(default_factory=list)
    unreadable: int = 0

    def notes(self) -> Iterator[str]:
        if self.unreadable:
            yield f"[binary or unreadable files not searched: {self.unreadable}]"
        if self.ignored:
            more = f" and {len(self.ignored) - _NAMED} more" if len(self.ignored) > _NAMED else ""
            named = one_line(", ".join(self.ignored[:_NAMED]), 300)
            yield f"[ignored, so searched only if given as path: {named}{more}]"


def search(
    workspace: Folder, pattern: str, start: Path, glob: str | None = None, context: int = 0, room: int = PAGE
) -> str:
    """Matching lines as `path:line: text`, and those around them as `path-line- text`, in `room` characters.

    Case matters only when the pattern has a capital letter.
    """
    if not 0 <= context <= MOST_CONTEXT:
        raise ToolError(f"context must be 0 to {MOST_CONTEXT} lines: read_file shows more")
    compiled, notes = _compile(pattern)
    found: list[str] = []
    passed, most, deadline = _PassedOver(), room // _ROOM_FOR_A_LINE * (1 + context), time.monotonic() + MOST_SECONDS

    def in_file(path: str, text: Text) -> Iterator[str]:
        return _with_context(path, _marked(text, compiled, deadline, context, workspace.secrets), context)

    try:
        for line in _in_files(workspace, start, glob, in_file, passed, deadline):
            if len(found) == most or (room := room - len(line) - 1) < 0:
                notes.append("[there are more matches: narrow the pattern or the path]")
                break
            found.append(line)
    except (TimeoutError, MemoryError):
        notes.append("[the search took too long and was stopped: use a simpler pattern or a narrower path]")
    return encodable("\n".join([*(found or ["no matches"]), *notes, *passed.notes()]))


def chooser(glob: str | None, folder: str) -> Callable[[str], bool]:
    """A line of a `.gitignore` in the workspace or in `folder`, with `{a,b}` for either and `!` for all other files."""
    if not glob:
        return lambda _: True
    from pathspec import GitIgnoreSpec

    globs = [glob.removeprefix("!").removeprefix("./")]
    while len(globs) <= _MOST_GLOBS and (braces := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first[: braces.start()] + each + first[braces.end() :] for each in braces[1].split(",")]
    # Each wildcard multiplies the time that a failing match takes.
    if len(globs) > _MOST_GLOBS or any(len(re.findall(r"\*+", each)) > _MOST_WILDCARDS for each in globs):
        raise ToolError(f"a glob may have {_MOST_WILDCARDS} wildcards and {_MOST_GLOBS} alternatives")
    try:
        spec = GitIgnoreSpec.from_lines(globs)
    except (ValueError, re.error) as error:
        raise ToolError(f"{one_line(glob, 80)} is not a valid glob: one is *.py, another src/**/*.ts") from error
    return lambda path: (
        (spec.match_file(path) or spec.match_file(path.removeprefix(f"{folder}/"))) != glob.startswith("!")
    )


def _compile(pattern: str) -> tuple["Pattern[str]", list[str]]:
    # Unlike `re`, this engine takes a time limit and lets other threads run meanwhile.
    import regex

    if not 0 < len(pattern) <= LONGEST_PATTERN:
        raise ToolError(f"the pattern must have 1 to {LONGEST_PATTERN} characters")
    # It unrolls counted repeats while it compiles, which no time limit covers. Verbose mode could hide a count.
    counts = re.findall(r"\{(\d+)[,}]", pattern)
    if re.search(r"\(\?[a-zA-Z01]*x", pattern):
        raise ToolError("verbose patterns are not supported: leave out (?x)")
    if math.prod(max(int(count), 1) for count in counts) > _MOST_REPEATS:
        raise ToolError("the pattern repeats too much: use + or * in place of large counts")
    has_capital = any(map(str.isupper, re.sub(r"\\.", "", pattern)))
    flags = regex.MULTILINE | (0 if has_capital else regex.IGNORECASE)
    try:
        return regex.compile(pattern, flags), []
    except (regex.error, ValueError, KeyError, RecursionError):
        return regex.compile(regex.escape(pattern), flags), ["[not a valid regex, so it was taken as plain text]"]


def _in_files(
    workspace: Folder,
    start: Path,
    glob: str | None,
    in_file: Callable[[str, Text], Iterator[str]],
    passed: _PassedOver,
    deadline: float,
) -> Iterator[str]:
    relative = workspace.relative(start)
    if not start.is_dir():
        with open_text(start) as text:
            yield from in_file(relative, text)
        return
    chosen = chooser(glob, relative)
    for path, kind in walk(workspace.root_of(relative), relative):
        _time_left(deadline)
        name = path.rpartition("/")[2]
        if kind in ("folder", "special") or name == ".git":
            continue
        if kind == "ignored" and (workspace.root_of(path) / path).is_dir():
            passed.ignored.append(f"{path}/")
        elif not chosen(path):
            continue
        elif kind == "ignored" and not is_secret(name):
            passed.ignored.append(path)
        else:
            try:
                with open_text(workspace.resolve(path)) as text:
                    yield from in_file(path, text)
            except TimeoutError:
                raise
            except (ToolError, OSError):
                passed.unreadable += 1


def _marked(
    text: Text, pattern: "Pattern[str]", deadline: float, context: int, secrets: Secrets
) -> Iterator[tuple[int, str, bool]]:
    """Each line that matches or may be `context` for one: its number, the part to show, and whether it matches.

    Secrets are masked before a line is matched and cut, or patterns could spell them out.
    """

    def find(subject: str, start: int = 0) -> "Match[str] | None":
        return pattern.search(subject, start, timeout=_time_left(deadline), concurrent=True)

    may_batch = not _NEEDS_ONE_LINE.search(pattern.pattern)
    carried, before, lines = "", 0, text.lines()
    while batch := list(islice(lines, _BATCH)):
        # A search with a time limit is slow to start, so rule out many whole lines with one.
        joined = "".join(piece for _, piece in batch)
        ruled_out = may_batch and not carried and joined.count("\n") == len(batch) and not find(joined)
        if (context or not ruled_out) and secrets.hide(joined) != joined:
            batch = [(number, secrets.hide_known(piece)) for number, piece in batch]
        if ruled_out:
            yield from ((number, piece[:-1][:_EXCERPT], False) for number, piece in batch if context)
            continue
        for number, piece in batch:
            line = carried + piece.removesuffix("\n")
            # Where a long line is cut is neither its start nor its end, so ^ and $ must not match there.
            is_cut = len(piece) >= PAGE and not piece.endswith("\n")
            match = find(line + "\0" * is_cut, start=len(carried[:1]))
            first = max(match.start() - _EXCERPT // 2, 0) if match and len(line) > _EXCERPT else 0
            where = f" [from column {before - len(carried) + first + 1}]" if before else ""
            yield number, line[first : first + _EXCERPT] + where, match is not None
            # A match may lie across two pieces of a long line.
            carried, before = ("", 0) if piece.endswith("\n") else (line[-1 if match else -_EXCERPT :], before + PAGE)


def _with_context(path: str, lines: Iterator[tuple[int, str, bool]], context: int) -> Iterator[str]:
    before: deque[tuple[int, str]] = deque(maxlen=context + 1)
    shown_to = last = 0
    for number, line, matches in lines:
        if matches:
            yield from (f"{path}-{earlier}- {text}" for earlier, text in before if 0 < number - earlier <= context)
            yield f"{path}:{number}: {line}"
            before.clear()
            shown_to = number + context
        elif number == last:  # A further piece of a long line.
            continue
        elif number <= shown_to:
            yield f"{path}-{number}- {line}"
        else:
            before.append((number, line))
        last = number


def _time_left(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left
