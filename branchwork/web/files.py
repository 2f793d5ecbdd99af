"""Files of a run, from its workspace or from a snapshot. The file tools' own guard decides what may be served."""

import csv
import io
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from branchwork.config.disk import open_regular
from branchwork.config.secrets import secrets_at
from branchwork.data_structure.text import encodable, one_line, printable
from branchwork.errors import ToolError, UsageError
from branchwork.web.reader import NotFound
from branchwork.web.schemas import FileText
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.reading import open_text, size_in_words
from branchwork.workspace.history.snapshots import Snapshots

MOST_CHARACTERS = 200_000
MOST_BYTES = 50 * 2**20

_LARGEST_PICTURE = 10 * 2**20
_MOST_ROWS, _MOST_COLUMNS = 200, 50
# An SVG in an <img> runs no script and loads nothing.
_PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp", ".svg": "svg+xml"}


@dataclass(frozen=True)
class Files:
    """Those in `snapshot`. Without one, or where it kept no copy of a file, those in the workspace now."""

    workspace: Folder
    home: Path
    snapshot: str | None = None

    def text_of(self, path: str) -> FileText:
        with self._found(path) as (real, kept):
            size, suffix = real.stat().st_size, real.suffix.lower()
            file = FileText(path=path, size=size, text="", note="", from_snapshot=kept)
            if suffix in _PICTURES and size <= _LARGEST_PICTURE:
                picture = f"data:image/{_PICTURES[suffix]};base64,{b64encode(self._read(real, path)).decode()}"
                file = file.model_copy(update={"picture": picture})
            try:
                with open_text(real, MOST_CHARACTERS + 1) as opened:
                    text = opened.stream.read(MOST_CHARACTERS + 1)
            except ToolError:
                return file.model_copy(update={"note": "It cannot be shown as text."})
        note = f"Only the first {MOST_CHARACTERS:,} characters are shown." if len(text) > MOST_CHARACTERS else ""
        text = encodable(secrets_at(self.workspace.root).hide(text[:MOST_CHARACTERS]))
        rows = _rows(text) if suffix in (".csv", ".tsv") else ()
        table = {"rows": rows[:_MOST_ROWS], "more_rows": bool(rows and note) or len(rows) > _MOST_ROWS}
        return file.model_copy(update={"text": text, "note": note, **table})

    def bytes_of(self, path: str) -> bytes:
        with self._found(path) as (real, _):
            return self._read(real, path)

    def _read(self, real: Path, path: str) -> bytes:
        with open_regular(real) as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise UsageError(
                    f"{_shown(path)} is over {size_in_words(MOST_BYTES)}: open it in {self.workspace.root}"
                )
            return file.read(MOST_BYTES)

    @contextmanager
    def _found(self, path: str) -> Iterator[tuple[Path, bool]]:
        """A file to read, and whether it came from the snapshot."""
        root = self.workspace.root
        with _explained(path), TemporaryDirectory() as folder:
            real = self.workspace.resolve(path)
            name, copy = real.relative_to(root).as_posix(), Path(folder, real.name)
            kept = bool(self.snapshot and Snapshots(self.home, root).copy_out(self.snapshot, name, copy, MOST_BYTES))
            yield copy if kept else real, kept


def _rows(text: str) -> tuple[tuple[str, ...], ...]:
    """Empty if it cannot be read as a table."""
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    with suppress(csv.Error):
        rows = islice(csv.reader(io.StringIO(text), delimiter=delimiter), _MOST_ROWS + 1)
        return tuple(tuple(row[:_MOST_COLUMNS]) for row in rows)
    return ()


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise UsageError(f"{_shown(path)} is outside the workspace or may hold secrets, so it is not served") from error
    except FileNotFoundError as error:
        raise NotFound(f"{_shown(path)} is not in the workspace now") from error
    except OSError as error:
        raise UsageError(f"{_shown(path)} cannot be opened: {error.strerror}") from error


def _shown(path: str) -> str:
    return one_line(printable(path), 200)
