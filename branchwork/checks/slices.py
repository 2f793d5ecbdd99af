"""Dividing a change into slices, each of about the size that one evaluator tests well."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from branchwork.checks.protection import is_test
from branchwork.data_structure.findings import Part, Slice
from branchwork.workspace.history.diff import FileDiff
from branchwork.workspace.workspace import Workspace

SLICE_LINES = 500
MOST_SLICES = 12

_SLACK = 1.25
_NO_PROGRAM = re.compile(
    r"\.(lock|sum|jsonl?|[ct]sv|svg|snap|txt|xml|log|map|min\.js|ipynb|md|rst|pot?|ya?ml|toml|ini|cfg)$|(^|/)[A-Z]+$"
)


async def changes_in(workspace: Workspace, since: str | None, hidden: Collection[str]) -> dict[str, FileDiff] | None:
    """By path. None if that cannot be told."""
    if (diffs := await workspace.diffs_since(since)) is None:
        return None
    closed = tuple(f"{each}/" for each in hidden)
    return {each.path: each for each in diffs if not f"{each.path}/".startswith(closed)}


def is_program(path: str) -> bool:
    return not is_test(path) and not _NO_PROGRAM.search(path)


def divide(changes: Mapping[str, FileDiff]) -> tuple[Slice, ...]:
    """Neighbouring files stay together. Tests, data, prose and deleted files weigh nothing, and go to the first."""
    code = {path: each.lines for path, each in changes.items() if is_program(path) and each.kind != "deleted"}
    others = tuple(Part(path=path, lines=len(each.lines)) for path, each in changes.items() if path not in code)
    total = sum(map(len, code.values()))
    count = min(MOST_SLICES, math.ceil(total / SLICE_LINES)) if total > SLICE_LINES * _SLACK else 1
    slices: list[list[Part]] = [[] for _ in range(count)]
    size, passed = max(1, total) / count, 0
    for part in (part for path, lines in code.items() for part in _parts(path, lines, size)):
        slices[min(count - 1, int((passed + part.lines / 2) / size))].append(part)
        passed += part.lines
    first, *rest = list(filter(None, slices)) or [[]]
    return ((*first, *others), *map(tuple, rest))


def _parts(path: str, lines: Sequence[int], size: float) -> list[Part]:
    if len(lines) <= size * _SLACK:
        return [Part(path=path, lines=len(lines))]
    each = math.ceil(len(lines) / math.ceil(len(lines) / size))
    pieces = (lines[start : start + each] for start in range(0, len(lines), each))
    return [Part(path=path, lines=len(piece), first=piece[0], last=piece[-1]) for piece in pieces]
