"""Reading and writing in a folder that commands also change: never hang, follow no link, leave no half-written file.

Paths here are absolute and already resolved. On Linux a link that has since taken a folder's place is an error too,
so a command cannot steer a read or a write out of the workspace between the check and the use.
"""

import errno
import os
import re
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

_BINARY = getattr(os, "O_BINARY", 0)
_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)
_PATH_ONLY = getattr(os, "O_PATH", 0)
_DRAFT = re.compile(r"(^|/)\.branchwork-[0-9a-f]{12}\.tmp\Z")


def open_regular(path: Path) -> BinaryIO:
    """Open a regular file for reading. A folder, link, pipe or device is an OSError."""
    with _beside(path) as (folder, name):
        _require_regular(os.lstat(name, dir_fd=folder))
        return os.fdopen(_open(name, folder), "rb")


@contextmanager
def opening_in(path: Path) -> Iterator[Callable[[str], int]]:
    """For many files of a folder that was just listed: gives a descriptor for reading, by the file's name."""
    with ExitStack() as stack:

        @cache
        def reach() -> tuple[int | None, str]:
            folder, name = stack.enter_context(_beside(path / "_"))
            return folder, name[:-1]

        yield lambda name: _open(reach()[1] + name, reach()[0])


def _open(name: str, folder: int | None) -> int:
    descriptor = os.open(name, os.O_RDONLY | _BINARY | _NO_FOLLOW | _NO_WAIT, dir_fd=folder)
    try:
        _require_regular(os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block ends well. Missing folders are made."""
    with _beside(path, create=True) as (folder, name), _draft(folder, name) as draft:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
        with os.fdopen(os.open(draft, flags, 0o666 if mode is None else 0o600, dir_fd=folder), "wb") as file:
            yield file
            file.flush()
            if mode is not None and hasattr(os, "fchmod"):
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())


def replace_with_link(path: Path, target: str) -> None:
    with _beside(path, create=True) as (folder, name), _draft(folder, name) as draft:
        os.symlink(target, draft, dir_fd=folder)


def remove(path: Path) -> None:
    with _beside(path) as (folder, name):
        os.unlink(name, dir_fd=folder)


def is_draft(path: str) -> bool:
    """Whether this is a file that `replacing` is writing, or was writing when its process was killed."""
    return path.endswith(".tmp") and bool(_DRAFT.search(path))


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")


@contextmanager
def _draft(folder: int | None, name: str) -> Iterator[str]:
    draft = os.path.join(os.path.dirname(name), f".branchwork-{secrets.token_hex(6)}.tmp")
    try:
        yield draft
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise


@contextmanager
def _beside(path: Path, create: bool = False) -> Iterator[tuple[int | None, str]]:
    """The `dir_fd` and the name by which to reach `path`."""
    if not _PATH_ONLY:
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield None, str(path)
        return
    flags = _PATH_ONLY | os.O_DIRECTORY | _NO_FOLLOW
    folder = os.open(path.anchor, flags)
    try:
        for part in path.parts[1:-1]:
            if create and not os.access(part, os.F_OK, dir_fd=folder):
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            outer, folder = folder, os.open(part, flags, dir_fd=folder)
            os.close(outer)
        yield folder, path.name
    finally:
        os.close(folder)
