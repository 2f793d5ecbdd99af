"""Fitting lists of any length on one screen. What matters most is shown first, and each list says what it left out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.containers import Lines
from rich.text import Text

from branchwork.cli.output import is_terminal
from branchwork.cli.views.marks import text

_HANGING = "    "
_LEAST_HEIGHT = 12


class Screen(NamedTuple):
    """With no `width`, as in a log, no line is wrapped."""

    height: int = 23
    width: int | None = None

    def below(self, words: str) -> "Screen":
        """What is left if these words are to stay in sight. They get a third at most."""
        rows = sum(_height(text(each), self) for each in words.strip().split("\n")[: self.height]) + 1
        return self._replace(height=self.height - min(rows, self.height // 3))


class Item(NamedTuple):
    """One that is `whole`, such as a command to copy, is never cut, and is left for the terminal to wrap."""

    lines: Sequence[Text]
    whole: bool = False


class _Row(NamedTuple):
    words: Text
    goes_on: bool = False


@dataclass(frozen=True, eq=False)
class Block:
    """A block of twice the `rank` gets half the room. The items of rank 0 are always shown."""

    title: str
    items: Sequence[Item]
    rank: float


def screen_of(stream: TextIO) -> Screen:
    """A row is left for the shell's prompt."""
    with suppress(OSError, ValueError):
        if is_terminal(stream) and (size := os.get_terminal_size(stream.fileno())).columns:
            return Screen(max(_LEAST_HEIGHT, size.lines - 1), max(20, size.columns))
    return Screen()


def fitted(blocks: Sequence[Block], screen: Screen) -> tuple[list[Text], list[Block]]:
    """The lines, and the blocks that are not all there."""
    console = Console(width=screen.width or 80)
    rows = {block: [_rows(item, console, screen) for item in block.items[: screen.height]] for block in blocks}
    shown: dict[Block, list[int]] = {block: [] for block in blocks}
    room = screen.height
    wishes = (
        (block.rank * (place + 1) * (1 + row), order, place, row)
        for order, block in enumerate(blocks)
        for place, item_rows in enumerate(rows[block])
        for row in range(len(item_rows))
    )
    for _, order, place, row in sorted(wishes):
        block = blocks[order]
        counts = shown[block]
        if not (counts[place : place + 1] == [row] if row else len(counts) == place):
            continue  # What comes before it did not fit.
        needed = _height(rows[block][place][row].words, screen) + bool(block.title and not counts)
        if needed <= room or not block.rank:
            room -= needed
            counts[place:] = [row + 1, *counts[place + 1 :]]
    lines, cut = [], []
    for block, counts in shown.items():
        if counts and block.title:
            hidden = len(block.items) - len(counts)
            lines.append(text(f"{block.title}{f' ({hidden:,} more not shown)' if hidden else ''}:", "bold"))
        for item_rows, number in zip(rows[block], counts, strict=False):
            *before, last = item_rows[:number]
            lines += [*(each.words for each in before), last.words + "…" if last.goes_on else last.words]
        if len(counts) < len(block.items) or counts != [*map(len, rows[block])]:
            cut.append(block)
    return lines, cut


def in_full(block: Block) -> Iterator[Text]:
    if block.title and block.items:
        yield text(f"{block.title}:", "bold")
    yield from (line for item in block.items for line in item.lines)


def _rows(item: Item, console: Console, screen: Screen) -> list[_Row]:
    """Further rows are indented, so that none can pass for a line of ours."""
    if item.whole or not screen.width:
        return [_Row(line) for line in item.lines]
    rows = []
    for line in item.lines:
        first, *more = line.wrap(console, screen.width - 1)
        further = line[len(first) :]
        further = further[len(further) - len(further.plain.lstrip()) :]
        rest = further.wrap(console, screen.width - 1 - len(_HANGING)) if more else Lines()
        parts = [first, *(Text(_HANGING) + each for each in rest)]
        for part in parts:
            part.rstrip()
        rows += [_Row(part, goes_on=part is not parts[-1]) for part in parts]
    return rows


def _height(row: Text, screen: Screen) -> int:
    return max(1, -(-row.cell_len // screen.width)) if screen.width else 1
