"""Finding the text that an edit is to replace, whatever its line ends and, failing that, its indentation."""

import difflib
import re
from typing import NamedTuple

from branchwork.data_structure.text import encodable, one_line
from branchwork.errors import ToolError
from branchwork.workspace.files.reading import plain_newlines

_MOST_COMPARED = 20_000
_MOST_LISTED = 5
_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
_BLANKS = r"[ \t]*+"


class Found(NamedTuple):
    """The places in the text, and what to put there."""

    spans: list[tuple[int, int]]
    new: str
    exact: bool = True


def find(text: str, old: str, new: str, every: bool) -> Found:
    """`old` and `new` have plain newlines. Only a place that is the only one may differ from `old` in its spacing."""
    exact = re.compile(_LINE_END.join(map(re.escape, old.split("\n"))))
    if every and (spans := [match.span() for match in exact.finditer(text)]):
        return Found(spans, new)
    if match := _only(exact, text, "Add the text around the one you mean"):
        return Found([match.span()], new)
    match = _only(_loose(old), text, "Give the one you mean with its exact spacing") if old.strip() else None
    if match and (shifted := _reindented(new, old, plain_newlines(match[0]))) is not None:
        return Found([match.span()], shifted, exact=False)
    raise ToolError(f"old was not found, so nothing changed. {_nearest(plain_newlines(text), old)}")


def line_number(text: str, index: int) -> int:
    return plain_newlines(text[:index]).count("\n") + 1


def _only(pattern: re.Pattern[str], text: str, advice: str) -> re.Match[str] | None:
    matches: list[re.Match[str]] = []
    while len(matches) <= _MOST_LISTED and (match := pattern.search(text, matches[-1].start() + 1 if matches else 0)):
        matches.append(match)
    if len(matches) < 2:
        return matches[0] if matches else None
    lines = plain_newlines(text).split("\n")
    numbers = dict.fromkeys(line_number(text, match.start()) for match in matches[:_MOST_LISTED])
    places = "\n".join(f"line {number}: {one_line(lines[number - 1], 120)}" for number in numbers)
    count = f"more than {_MOST_LISTED}" if len(matches) > _MOST_LISTED else len(matches)
    raise ToolError(f"old is in {count} places, so nothing changed. {advice}:\n{places}")


def _loose(old: str) -> re.Pattern[str]:
    """The same whole lines, with any blanks at their ends."""
    before, body, after = old.partition(old.strip("\n"))
    lines = _LINE_END.join(_BLANKS + re.escape(line.strip(" \t")) + _BLANKS for line in body.split("\n"))
    return re.compile(rf"{_LINE_END * len(before)}(?<![^\r\n]){lines}(?![^\r\n]){_LINE_END * len(after)}")


def _reindented(new: str, old: str, actual: str) -> str | None:
    """`new`, moved as `old` must be moved to give `actual`. None where that leaves a line's depth in doubt."""
    lines = zip(old.split("\n"), actual.split("\n"), strict=True)
    pairs = {(_indent(given), _indent(real)) for given, real in lines if given.strip()}
    depths = dict(pairs)
    if len(depths) < len(pairs):
        return None
    wanted = {_indent(line) for line in new.split("\n") if line.strip()}
    given, real = min(pairs, key=lambda pair: len(pair[0]))
    alike = len(set(given + real)) < 2  # A tab is no known number of spaces.
    if alike and all(real + each[len(given) :] == depths[each] for each in depths):
        cut, added = max(len(given) - len(real), 0), real[len(given) :]
        depths |= {each: added + each[cut:] for each in wanted if len(each) >= cut}
    if not wanted <= depths.keys():
        return None
    return "\n".join(depths[_indent(line)] + line.lstrip(" \t") if line.strip() else line for line in new.split("\n"))


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.split("\n", _MOST_COMPARED)[:_MOST_COMPARED], old.strip("\n").split("\n")
    anchor = max(range(len(wanted)), key=lambda index: len(wanted[index].strip()))
    stripped = [line.strip()[:120] for line in lines]
    close = difflib.get_close_matches(wanted[anchor].strip()[:120], set(stripped) - {""}, n=1, cutoff=0.4)
    if not close:
        return "Nothing is like it: read the file again."
    first = max(stripped.index(close[0]) - anchor, 0)
    excerpt = encodable("\n".join(lines[first : first + len(wanted)])[:1_000])
    return f"The nearest text, at line {first + 1}, is:\n{excerpt}"
