"""Changing a file all at once or not at all, in its own encoding and line endings, and with its secrets."""

import errno
import os
import stat
from pathlib import Path

from branchwork.config.decoding import Encoding, detect
from branchwork.config.disk import open_regular, replacing
from branchwork.config.secrets import Secrets
from branchwork.data_structure.text import encodable
from branchwork.errors import ToolError
from branchwork.workspace.files import documents, losses, matching, notebooks
from branchwork.workspace.files.reading import plain_newlines, size_in_words

LARGEST_EDIT = 20 * 2**20
_ENOUGH_EVIDENCE = 32  # Non-ASCII characters. An encoding guessed from fewer may be the wrong one.
_UTF8 = Encoding("utf-8")


def write(path: Path, content: str, secrets: Secrets) -> list[str]:
    """Give what the writer should know of the file that was there."""
    content = encodable(content)
    _require_format(path, content)
    if not os.path.lexists(path):
        content = secrets.restore(content, "")
        with replacing(path) as file:
            file.write(content.encode())
        return []
    data, encoding = _start(path)
    text = data.decode(encoding.codec, "replace")
    content = secrets.restore(content, text)
    losses.refuse_placeholder(text, content)
    notes = list(filter(None, [losses.what_went(text, content)]))
    content = content.removeprefix("\ufeff") if encoding.mark else content
    # A file is read with plain newlines, so a carriage return is there on purpose.
    if "\r" not in content and "\r" in (content := _with_line_ends(content, text)):
        notes.append("its CRLF line ends were kept" if "\r\n" in content else "its CR line ends were kept")
    try:
        data = _encode(content, text, encoding, path)
    except ToolError:
        notes.append(f"it is now UTF-8, since this text could not safely be written in {encoding.name}")
        data, encoding = content.encode(), _UTF8
    _store(path, encoding, data)
    return notes


def append(path: Path, content: str, secrets: Secrets) -> list[str]:
    if not os.path.lexists(path):
        return write(path, content, secrets)
    data, encoding = _read(path)
    text = _decode(data, encoding)
    content = secrets.restore(content, text, replaced="")
    _require_format(path, text + content)
    _store(path, encoding, data + _encode(_with_line_ends(content, text), text, encoding, path))
    return []


def replace(path: Path, old: str, new: str, every: bool, secrets: Secrets) -> str:
    """Replace the one place that holds `old`, or `every` one, and say where."""
    if not old:
        raise ToolError("old is empty: give the text to replace, or use write_file")
    data, encoding = _read(path)
    text = _decode(data, encoding)
    old = secrets.restore(old, text)
    new = secrets.restore(new, text, replaced=old)
    is_notebook = notebooks.is_named(path.name) and notebooks.parse(text)
    if is_notebook and plain_newlines(old) not in plain_newlines(text):
        raise ToolError(f"old is not in the JSON of {path.name}: change a cell with edit_notebook or python")
    losses.refuse_placeholder(old, new)
    found = matching.find(text, plain_newlines(old), plain_newlines(new), every)
    # Splicing keeps every other byte as it is, also where an encoding has two codes for one character.
    kept, index, byte = [], 0, 0
    for start, end in found.spans:
        first = byte + _length(text[index:start], encoding)
        kept.append(data[byte:first])
        index, byte = end, first + _length(text[start:end], encoding)
    data = _encode(_with_line_ends(found.new, text), text, encoding, path).join([*kept, data[byte:]])
    if is_notebook:
        _require_format(path, _decode(data, encoding))
    _store(path, encoding, data)
    where = f"at line {matching.line_number(text, found.spans[0][0])}"
    if len(found.spans) > 1:
        return f"in {len(found.spans)} places, the first {where}"
    return where if found.exact else f"{where}, where the spacing differed from old; new was indented to fit"


def edit_cell(
    path: Path, cell: int, action: notebooks.Action, source: str | None, kind: notebooks.Kind | None, secrets: Secrets
) -> None:
    data, encoding = _read(path)
    text = _decode(data, encoding)
    edited = notebooks.edited(text, cell, action, source, kind, secrets)
    _store(path, encoding, _encode(_with_line_ends(edited, text), text, encoding, path))


def _require_format(path: Path, content: str) -> None:
    if claimed := documents.claimed_format(path.name, content[:8].encode(errors="replace")):
        raise ToolError(
            f"nothing was written: text does not make a {claimed} file. Make or change {path.name} with python and "
            "a library for that format, or write the text to a .md or .txt file"
        )
    if notebooks.is_named(path.name) and not notebooks.parse(content.removeprefix("\ufeff")):
        raise ToolError(
            f"nothing was written: {path.name} would not be a notebook, which is JSON with a list of cells. "
            "Change a cell with edit_notebook or python"
        )


def _mode(path: Path) -> int:
    with open_regular(path) as file:
        mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
    # Replacing a file needs no right to write it, so its owner's wish has to be checked here.
    if not mode & 0o222 or not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    return mode


def _start(path: Path) -> tuple[bytes, Encoding]:
    """A text file's bytes after its mark, to just past `LARGEST_EDIT`."""
    with open_regular(path) as file:
        is_document = documents.reader_for(path.name, file.read(8))
        file.seek(0)
        if is_document or not (encoding := detect(file)):
            raise ToolError(f"{path.name} is not a text file: change it with python, or delete it first")
        return file.read(LARGEST_EDIT + 1), encoding


def _read(path: Path) -> tuple[bytes, Encoding]:
    data, encoding = _start(path)
    if len(data) > LARGEST_EDIT:
        raise ToolError(f"{path.name} is over {size_in_words(LARGEST_EDIT)}: change it with shell or python")
    return data, encoding


def _store(path: Path, encoding: Encoding, data: bytes) -> None:
    with replacing(path, _mode(path)) as file:
        file.write(encoding.mark + data)


def _lossless(encoding: Encoding) -> str:
    return "surrogatepass" if encoding.codec.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _length(text: str, encoding: Encoding) -> int:
    return len(text.encode(encoding.codec, _lossless(encoding)))


def _decode(data: bytes, encoding: Encoding) -> str:
    try:
        return data.decode(encoding.codec, _lossless(encoding))
    except UnicodeDecodeError as error:
        raise ToolError(f"the file is not valid {encoding.name}: change it with python") from error


def _encode(new: str, text: str, encoding: Encoding, path: Path) -> bytes:
    # A character that the file already has gets the same bytes, even if the encoding was guessed wrongly.
    unseen = [character for character in set(new) if not character.isascii() and character not in text]
    guessed = not encoding.codec.startswith("utf") or (not encoding.mark and text != encodable(text))
    if unseen and guessed and len(text) - len(text.encode("ascii", "ignore")) < _ENOUGH_EVIDENCE:
        raise ToolError(
            f"{path.name} is not UTF-8, and has too little text to tell how it would write {min(unseen)!r}: "
            "change it with python, or rewrite the whole file as UTF-8 with write_file"
        )
    try:
        return encodable(new).encode(encoding.codec)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"{path.name} is in {encoding.name}, which has no {error.object[error.start]!r}: "
            "leave that out, or rewrite the whole file as UTF-8 with write_file"
        ) from error


def _with_line_ends(new: str, text: str) -> str:
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return plain_newlines(new).replace("\n", max(counts, key=counts.__getitem__))
