"""Where copies are kept, and clearing away those whose process has died."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from branchwork.workspace.history.trees import remove_tree

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Place:
    """A folder for one copy. It is in use for as long as its lock is held, and the system frees a dead process's."""

    def __init__(self, home: Path) -> None:
        copies = home.resolve() / "copies"
        copies.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = copies / secrets.token_hex(6)
        self._lock = _lock(self.path)
        self._lock.acquire()
        self.path.mkdir()

    def remove(self) -> None:
        _remove(self.path, self._lock)


def sweep(home: Path) -> None:
    """Remove the copies that no process is using."""
    with suppress(OSError):
        for path in [path for path in (home / "copies").iterdir() if path.is_dir()]:
            with suppress(OSError):  # A lock that is held raises Timeout, which is one.
                lock = _lock(path)
                lock.acquire(blocking=False)
                _remove(path, lock)


def _lock(path: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _remove(path: Path, lock: "BaseFileLock") -> None:
    remove_tree(path)
    lock.release()
    with suppress(OSError):
        os.unlink(lock.lock_file)
