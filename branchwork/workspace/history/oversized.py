"""Files that are too large to copy. While a run works, each has a second name in the store, so it outlives an `rm`.

A hard link takes no space, but it cannot cross file systems, and does not help against a write into the file itself.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

Version = tuple[int, int]
"""A file's size, and when it was written."""


class Oversized:
    def __init__(self, store: Path) -> None:
        self._folder = store / "oversized"

    def hold(self, root: Path, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(OSError):  # It is held already, or cannot be. The user has been warned of these files.
                self._folder.mkdir(exist_ok=True)
                os.link(root / path, self._name(path, _version((root / path).lstat())), follow_symlinks=False)

    def let_go(self) -> None:
        """Of those that still have another name, so that the user can free their space."""
        for link in self.links():
            with suppress(OSError):
                if link.lstat().st_nlink > 1:
                    link.unlink()

    def removed(self, path: str, version: Version) -> Path | None:
        """Where this version of a file still is, if that is its last name."""
        link = self._name(path, version)
        with suppress(OSError):
            status = link.lstat()
            return link if status.st_nlink == 1 and _version(status) == version else None
        return None

    def links(self) -> list[Path]:
        return list(self._folder.glob("*"))

    def _name(self, path: str, version: Version) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}-{version[0]}-{version[1]}"


def _version(status: os.stat_result) -> Version:
    return status.st_size, status.st_mtime_ns
