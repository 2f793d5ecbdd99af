"""The text of PDF, Word and Excel files."""

import logging
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from branchwork.data_structure.text import encodable, one_line
from branchwork.errors import ToolError, missing_extra
from branchwork.workspace.files import spreadsheets, word

LARGEST_FILE = 50 * 2**20
LARGEST_UNPACKED = 50 * 2**20
MOST_CHARACTERS = 2_000_000
MOST_SECONDS = 30

Reader = Callable[[BinaryIO], Iterator[str]]

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # The second is an empty archive.
# How a file of each format must start. `.doc` and `.xls` are missing, since Office opens text and HTML so named.
# Viewers open a picture that has another picture format's name.
_STARTS: dict[str, bytes | tuple[bytes, ...]] = {
    **dict.fromkeys(("docx", "xlsx", "xlsm", "pptx", "odt", "ods", "odp", "epub", "zip"), _ZIP),
    **dict.fromkeys(("png", "jpg", "jpeg", "gif", "webp"), (b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")),
    "pdf": b"%PDF-",
    "gz": b"\x1f\x8b",
    "parquet": b"PAR1",
}


class Damaged(ToolError):
    """The file starts as a document, but its library cannot open it."""


def reader_for(name: str, start: bytes, as_shown: bool = True) -> Reader | None:
    """The reader for a file with this name and these first bytes. Text that is only named `.pdf` has none."""
    if start.startswith(b"%PDF-"):
        return _pdf
    if start.startswith(b"PK\x03\x04"):
        sheets = spreadsheets.shown_lines if as_shown else spreadsheets.stored_lines
        return {"docx": word.lines, "xlsx": sheets, "xlsm": sheets}.get(name.lower().rpartition(".")[2])
    return None


def claimed_format(name: str, start: bytes) -> str | None:
    """The format that a file's name promises, if its first bytes show that it is something else."""
    _, dot, suffix = name.lower().rpartition(".")
    return suffix if dot and not start.startswith(_STARTS.get(suffix, b"")) else None


def extract(reader: Reader, file: BinaryIO, name: str, wanted: int = MOST_CHARACTERS) -> str:
    """A document's text, at least as far as `wanted` characters."""
    try:
        if _is_too_large(reader, file):
            raise ToolError(f"{name} is too large to read as text: use python to take out the part you need")
        text = _gather(reader(file), wanted)
    except ImportError as error:
        raise ToolError(str(missing_extra("documents", f"reading {name}"))) from error
    except ToolError:
        raise
    except Exception as error:  # on a damaged file the parsers raise errors of every kind
        reason = one_line(str(error), 100) or type(error).__name__
        raise Damaged(f"{name} is damaged or locked with a password: {reason}") from error
    if not text.strip():
        raise ToolError(f"{name} holds no text; scanned pages and pictures cannot be read")
    return encodable(text)


def _is_too_large(reader: Reader, file: BinaryIO) -> bool:
    if file.seek(0, 2) > LARGEST_FILE:
        return True
    if reader is _pdf:
        return False
    with zipfile.ZipFile(file) as archive:
        return sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED


def _gather(parts: Iterable[str], wanted: int) -> str:
    kept, size, deadline = [], 0, time.monotonic() + MOST_SECONDS
    for part in parts:
        kept.append(part[:MOST_CHARACTERS])
        size += len(part) + 1
        if size > wanted or time.monotonic() > deadline:
            kept.append("[the document is too long to read further: use python for the rest]")
            break
    return "\n".join(kept) + "\n"


def _pdf(file: BinaryIO) -> Iterator[str]:
    from pypdf import PdfReader

    # With no handler, its notes on each flaw that it works around would be printed over the live tree.
    logger = logging.getLogger("pypdf")
    if not logger.handlers:
        logger.addHandler(logging.NullHandler())
    for number, page in enumerate(PdfReader(file).pages, 1):
        text = "\n".join([page.extract_text().strip(), *_filled_in(page)]).strip()
        yield f"[page {number}]\n{text}" if text else ""


def _filled_in(page: Any) -> Iterator[str]:
    """A form's values, and what was typed over a page, are not part of the page's own text."""
    for annotation in (each.get_object() for each in page.annotations or ()):
        if not isinstance(annotation, dict):
            continue
        field = annotation["/Parent"] if "/T" not in annotation and "/Parent" in annotation else annotation
        if annotation.get("/Subtype") == "/FreeText" and "/Contents" in annotation:
            yield str(annotation["/Contents"])
        elif "/T" in field and "/V" in field and isinstance(field["/V"], str) and field["/V"]:
            yield f"{field['/T']}: {field['/V']}"
