"""The evaluators' helpers and tests. The journal keeps them, and they are on disk only while a command needs them."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from branchwork.config.disk import open_regular, replacing
from branchwork.errors import ToolError

FOLDER = ".branchwork-proof"
MOST_FILES = 100
MOST_BYTES = 1_000_000

_OWN_FOLDER = re.compile(rf"{re.escape(FOLDER)}/([\w.-]+)")
_PATH = re.compile(rf"{re.escape(FOLDER)}(/(?!\.\.?(/|$))[^/\\\0]+){{2,}}")
_CACHES = {"__pycache__", ".pytest_cache", "node_modules"}


def needed_by(commands: Iterable[str], files: Mapping[str, str]) -> dict[str, str]:
    """The folders that these name, and those that their files name in turn. All, if one names only their parent."""
    needed, texts = dict[str, str](), list(commands)
    if any(FOLDER in _OWN_FOLDER.sub("", text) for text in texts):
        return dict(files)
    while texts:
        folders = tuple(f"{FOLDER}/{name}/" for name in _OWN_FOLDER.findall(texts.pop()))
        new = {path: text for path, text in files.items() if path.startswith(folders) and path not in needed}
        needed |= new
        texts += new.values()
    return needed


def write(root: Path, files: Mapping[str, str]) -> None:
    """A saved run can come from anywhere, so a path outside the folder is left out."""
    for path, text in files.items():
        if _PATH.fullmatch(path):
            with replacing(root / path, 0o755 if text.startswith("#!") else 0o644) as file:
                file.write(text.encode())


def lay_out(root: Path, files: Mapping[str, str]) -> None:
    """In place of whatever is there, so that the work cannot change what it is tested by."""
    clear(root)
    with replacing(root / FOLDER / ".gitignore") as file:
        file.write(b"*\n")
    write(root, files)


@contextmanager
def laid_out(root: Path, files: Mapping[str, str], command: str | None) -> Iterator[None]:
    """Those that a command needs, for as long as it runs."""
    if not (needed := needed_by([command or ""], files)):
        yield
        return
    try:
        lay_out(root, needed)
        yield
    finally:
        clear(root)


def read(root: Path, folder: str) -> dict[str, str]:
    """The text files in one evaluator's folder. Raises ToolError if there is too much."""
    files, size = dict[str, str](), 0
    for path in names_in(root, folder):
        with suppress(OSError, UnicodeError), open_regular(root / path) as file:
            size += len(data := file.read(MOST_BYTES + 1))
            files[path] = data.decode()
        if len(files) > MOST_FILES or size > MOST_BYTES:
            raise ToolError(
                f"{folder} holds over {MOST_FILES} files or {MOST_BYTES:,} bytes. Keep only the tests there, and "
                "have them make their data in $TMPDIR."
            )
    return files


def names_in(root: Path, folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(root / folder):
        folders[:] = sorted(set(folders) - _CACHES)
        yield from (Path(parent, name).relative_to(root).as_posix() for name in sorted(names))


def clear(root: Path) -> None:
    shutil.rmtree(root / FOLDER, ignore_errors=True)
    with suppress(OSError):
        (root / FOLDER).unlink()
