"""Finding the files under a folder that may hold secrets, quickly enough to do it around every tool call."""

import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from branchwork.config.ignore import ignoring, is_rebuildable
from branchwork.config.secret_files import holds_secrets, is_private_settings, is_settings, may_be_one_secret

MOST_ENTRIES = 300_000

_BULK_OF_GIT = ("objects", "refs", "logs", "lfs")
_FOR_SETTINGS = ("config", "conf", "instance", "private", "secrets")


class Found(NamedTuple):
    """One that `is_settings` is mostly something else, which whoever works on the program needs."""

    path: Path
    is_settings: bool = False


class _Listing(NamedTuple):
    """`changed` is the folder's time, or None while that is too recent to tell a later change by."""

    changed: int | None
    size: int
    folders: list[str]
    files: list[Found]


class SecretSearch:
    def __init__(self, root: Path) -> None:
        self._root, self._is_ignored = root, ignoring(root)
        self._listings: dict[str, _Listing] = {}

    def files(self, settled: int) -> Iterator[Found]:
        """Shallow first, ignored folders too. A folder is listed again only if its time has changed."""
        folders, left = deque([str(self._root)]), MOST_ENTRIES
        self._is_ignored = ignoring(self._root)
        if os.path.isfile(self._root) and (found := self._found(str(self._root))):
            yield found
        while folders and left > 0:
            with suppress(OSError):
                changed = os.stat(folder := folders.popleft()).st_ctime_ns
                if not (listing := self._listings.get(folder)) or listing.changed != changed:
                    listing = self._listings[folder] = self._list(folder, changed if changed < settled else None)
                left -= listing.size
                folders += listing.folders
                yield from listing.files

    def concerns(self, path: Path) -> bool:
        """Whether a file at this path may have held secrets. Settings that are gone may have gone with their rule."""
        if not path.is_relative_to(self._root):
            return False
        return bool(self._found(str(path))) or (is_settings(path.name) and not path.exists())

    def _list(self, folder: str, changed: int | None) -> _Listing:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
        closed = (*(_BULK_OF_GIT if "HEAD" in entries else ()), "site-packages")
        below = (each for name, each in entries.items() if name not in closed and not is_rebuildable(name))
        folders = [each.path for each in below if each.is_dir(follow_symlinks=False)]
        found = filter(None, (self._found(each.path) for each in entries.values()))
        return _Listing(changed, len(entries), folders, [each for each in found if os.path.isfile(each.path)])

    def _found(self, place: str) -> Found | None:
        *_, folder, name = place.split(os.sep)
        if holds_secrets(place.replace(os.sep, "/")) or may_be_one_secret(f"{folder}/{name}"):
            return Found(Path(place))
        return Found(Path(place), is_settings=True) if is_settings(name) and self._is_private(Path(place)) else None

    def _is_private(self, path: Path) -> bool:
        """The passwords in settings that git shares are for development, and a model needs them to write tests."""
        if path == self._root or is_private_settings(path.name):
            return True
        relative = path.relative_to(self._root)
        folder = relative.parent
        # What a build puts into an ignored folder is a copy of shared settings.
        for_settings = len(folder.parts) < 2 and (folder.name in ("", *_FOR_SETTINGS) or folder.name.startswith("."))
        return self._is_ignored(relative.as_posix()) and (for_settings or not self._is_ignored(f"{folder.as_posix()}/"))
