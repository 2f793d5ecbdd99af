"""The files that a run changed, with the lines added and removed in each."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.text import Text

from branchwork.cli.views.marks import count, line, text
from branchwork.cli.views.screen import Block, Item
from branchwork.data_structure.run.events import FileChanges
from branchwork.journal.undo import ChangedLines
from branchwork.workspace.history.diff import FileDiff

_FEW = 5
_WIDEST_NAME = 50


def file_blocks(files: FileChanges, diff: ChangedLines, undone: bool) -> Iterator[Block]:
    """A file that `diff` lacks is listed without figures."""
    changes = [(kind, name) for kind, names in files for name in names]
    counted = {each.path: each for each in diff.files}
    width = min(_WIDEST_NAME, max((cell_len(line(name)) for _, name in changes), default=0))
    rows = []
    for kind, name in changes:
        row = Text.assemble((f"  {kind}  ", "dim"), line(name))
        if name in counted and (figures := _figures(counted[name])):
            row.append(" " * (max(0, width - cell_len(line(name))) + 2)).append(figures)
        rows.append(Item([row]))
    title = f"Taken back, in {count(len(changes), 'file')}" if undone else f"{count(len(changes), 'file')} changed"
    if len(changes) > _FEW:
        kinds = ", ".join(f"{len(names):,} {kind}" for kind, names in files if names)
        yield Block("", [Item([text(f"{title}: {kinds}")])], 1.5)
    yield Block("Files", rows, 8) if len(changes) > _FEW else Block(title, rows, 1.5)
    if diff.ignored or not changes:
        yield Block("", [Item([text(line(diff.ignored) or "No file was changed.", "dim")])], 1)


def _figures(file: FileDiff) -> Text:
    counts = (("+", file.added, "green"), ("-", file.removed, "red"))
    return Text(" ").join(Text(f"{sign}{number:,}", style) for sign, number, style in counts if number)
