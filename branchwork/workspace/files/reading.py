"""Reading any file as text, a bounded piece at a time."""

import io
import mimetypes
import os
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from branchwork.config.decoding import detect
from branchwork.config.disk import open_regular
from branchwork.errors import ToolError
from branchwork.workspace.files import documents, notebooks

PAGE = 6_000
LARGEST_PAGE = 50 * 2**10
MOST_LINES = 2_000
MOST_SECONDS = 20  # To reach an offset, or to search a file for a text.
_LARGEST_COUNTED = 10 * 2**20


class Text(NamedTuple):
    """An open file whose lines end in a plain newline. A document has no `encoding`."""

    stream: TextIO
    size: int
    encoding: str | None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each with its number. A line longer than `PAGE` comes in pieces, which all have that line's number."""
        number = 1
        while piece := self.stream.readline(PAGE):
            yield number, piece
            number += piece.endswith("\n")


@contextmanager
def open_text(path: Path, wanted: int = documents.MOST_CHARACTERS, as_shown: bool = True) -> Iterator[Text]:
    """Open a text file or a document; of a document only the first `wanted` characters or so are extracted.

    A notebook comes `as_shown`, in cells, or else as its JSON; a workbook with its number formats, or else without.
    """
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        reader = documents.reader_for(path.name, file.read(8), as_shown)
        file.seek(0)
        if reader:
            yield Text(io.StringIO(documents.extract(reader, file, path.name, wanted), newline=None), size, None)
        elif as_shown and (notebook := _notebook(path.name, file, size)):
            yield Text(io.StringIO(notebooks.as_text(notebook), newline=None), size, None)
        elif encoding := detect(file):
            with io.TextIOWrapper(file, encoding.codec, "replace") as stream:
                yield Text(stream, size, encoding.name)
        else:
            kind = mimetypes.guess_type(path.name)[0] or "unknown type"
            raise ToolError(f"{path.name} is a binary file ({kind}, {size_in_words(size)}): look into it with python")


def _notebook(name: str, file: BinaryIO, size: int) -> notebooks.Notebook | None:
    if not notebooks.is_named(name) or size > documents.LARGEST_FILE:
        return None
    notebook = notebooks.parse(file.read(size))
    file.seek(0)
    return notebook


def size_in_words(size: int) -> str:
    for unit, scale in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return "1 byte" if size == 1 else f"{size} bytes"


def read_page(text: Text, offset: int, limit: int | None, room: int, column: int = 1) -> str:
    """What fits in `room` characters from line `offset` and its `column`, which both count from 1.

    A part of a file says which it is.
    """
    page: list[str] = []
    pieces, more, deadline = text.lines(), False, time.monotonic() + MOST_SECONDS
    number, last, size, read = 0, 0, 0, 0  # `read` counts the characters of this line that are behind us.
    for number, piece in pieces:
        if number < offset or (number == offset and read + len(piece) < column):
            read += len(piece) * (number == offset)
            if time.monotonic() > deadline:
                raise ToolError(f"line {offset} is too far into the file: use shell, with tail or sed")
            continue
        if not page and number > offset:
            raise ToolError(f"column {column} is past the end: line {offset} has {read - 1} characters")
        shown = piece if page else piece[column - 1 - read :]
        room, size = room - len(shown), size + len(shown.encode())
        if more := bool(page) and (room < 0 or size > LARGEST_PAGE or number - offset == (limit or MOST_LINES)):
            break
        page.append(shown)
        last, read = number, 0 if piece.endswith("\n") else read + len(piece)
    if not number:
        return "[the file is empty]"
    if not page and read:
        raise ToolError(f"column {column} is past the end: line {offset} has {read} characters")
    if not page:
        raise ToolError(f"offset {offset} is past the end: the last line is {number}")
    notes = [] if text.encoding in (None, "utf-8") else [f"[encoding: {text.encoding}]"]
    if more:
        counted = text.size <= _LARGEST_COUNTED
        whole = max(pieces, default=(number, ""))[0] if counted else f"a file of {size_in_words(text.size)}"
        cut, within = (", cut inside a long line", f", column={read + 1}") if read else ("", "")
        notes.append(f"[lines {offset}-{last} of {whole}{cut}; go on with offset={number}{within}]")
    elif offset > 1 or column > 1:
        notes.append(f"[lines {offset}-{number} of {number}]")
    body = "".join(page)
    return "\n".join([body.removesuffix("\n"), *notes]) if notes else body


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _as_seen(text: str) -> str:
    """Word processors and spreadsheets put in no-break spaces, which nobody can tell from plain ones."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")


def holds(text: Text, wanted: str) -> bool:
    """Whether the text is there, whatever the line endings, the kind of space and the way accents are composed."""
    wanted = _as_seen(plain_newlines(wanted))
    window, deadline = "", time.monotonic() + MOST_SECONDS
    while chunk := text.stream.read(2**20):
        window = _as_seen(window[-len(wanted) - 8 :] + chunk)
        if wanted in window:
            return True
        if time.monotonic() > deadline:
            raise ToolError(f"the text was not found in the part that could be read in {MOST_SECONDS} seconds")
    return False
