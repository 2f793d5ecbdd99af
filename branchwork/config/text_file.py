"""Reading a text file in whichever Unicode encoding an editor saved it."""

import json
import sys
from pathlib import Path

from branchwork.errors import UsageError

MAX_BYTES = 4 * 2**20


def read_text(path: Path, *, errors: str = "strict") -> str:
    """The file's text. A legacy code page is refused, since a wrong guess would silently change what a check seeks."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{path}: cannot be read ({reason}); check the path and its permissions") from None
    return _decoded(data, str(path), errors)


def read_goal(file: str) -> str:
    """A goal from a file or, for `-`, from standard input."""
    if file != "-":
        return read_text(Path(file).expanduser()).strip()
    return _decoded(sys.stdin.buffer.read(MAX_BYTES + 1), "standard input", "strict").strip()


def _decoded(data: bytes, name: str, errors: str) -> str:
    if len(data) > MAX_BYTES:
        raise too_large(name)
    # It goes by the byte-order mark, or by the zero bytes around the first character.
    encoding = json.detect_encoding(data).removesuffix("-sig")
    try:
        return normalize(data.decode(encoding, errors))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UsageError(f"{name}:{line}: this is not {encoding.upper()} text; save the file as UTF-8") from None


def normalize(text: str) -> str:
    """Drop byte-order marks and the end-of-file mark of DOS, and end every line with a line feed."""
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def too_large(name: str) -> UsageError:
    return UsageError(f"{name}: larger than the limit of {MAX_BYTES // 2**20} MB; keep long text in files of its own")
