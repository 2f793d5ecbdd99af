"""SQLite databases. One is several files, even reading it changes them, and a server may have it open."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from branchwork.config.disk import open_regular

LOG, LOG_INDEX, JOURNAL = SIDE_FILES = "-wal", "-shm", "-journal"

_BUSY_SECONDS = 30


def is_database(path: Path) -> bool:
    with suppress(OSError), open_regular(path) as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def fold_in_log(path: Path) -> None:
    """Make a copy's database one file, which a reader then leaves as it is."""
    # A journal can name other files, which SQLite would remove.
    if os.path.isfile(f"{path}{LOG}") and not _has_journal(path):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=0)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def have_same_rows(copied: Path, real: Path) -> bool:
    with suppress(sqlite3.Error, UnicodeError):
        return _rows(copied, "immutable=1") == _rows(real, "mode=ro")
    return False


def is_open(path: Path) -> bool:
    """Whether some program has it open, as far as that can be told."""
    return os.path.exists(f"{path}{LOG}") or _is_held(path)


def being_logged(root: Path, paths: Iterable[str]) -> set[str]:
    """The databases that these files belong to, of those that a program has open with a log.

    Replacing any of their files would lose what it writes next, without an error.
    """
    stems = {path.removesuffix(LOG).removesuffix(LOG_INDEX) for path in paths}
    logged = (path for path in stems if os.path.exists(f"{root}/{path}{LOG}") and is_database(root / path))
    return {path for path in logged if not os.path.isdir("/proc/self/fd") or _is_held(root / path)}


def _is_held(path: Path) -> bool:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    if os.readlink(descriptor) == str(path):
                        return True
    return False


def write_into(real: Path, copied: Path) -> None:
    """In one transaction. With a new file in its place, whoever has it open would go on writing to the old one."""

    def give_up(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("it is locked")

    try:
        if _has_journal(real):
            raise sqlite3.OperationalError("it is being written")
        with closing(_connect(copied, "immutable=1")) as source, closing(_connect(real, "mode=rw")) as target:
            source.backup(target, progress=give_up)
    except sqlite3.Error as error:
        raise OSError(f"the database {real.name} cannot be written: {error}") from error


def _has_journal(path: Path) -> bool:
    """Some modes leave one behind that is empty, or starts with zeros."""
    with suppress(OSError), open_regular(Path(f"{path}{JOURNAL}")) as file:
        return any(file.read(8))
    return False


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=_BUSY_SECONDS)


def _rows(path: Path, mode: str) -> bytes:
    hasher = hashlib.sha256()
    with closing(_connect(path, mode)) as database:
        for line in (*database.execute("PRAGMA user_version"), *database.iterdump()):
            hasher.update(repr(line).encode())
    return hasher.digest()
