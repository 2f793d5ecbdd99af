"""Telling one version of a file from the next, without reading it."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from branchwork.workspace.history.trees import PURE_CACHES

Stamp = tuple[int, ...]
"""The mode, the size, the time of writing and the inode. In `Stamps`, the time of any change follows."""
Stamps = dict[str, tuple[Stamp, Stamp]]
"""Two for each path that was copied: the original's, and the copy's."""
Versions = dict[str, Stamp]

MOST_VERSIONS = 300_000
UNLIKE_ANY: Stamp = (0, 0, 0, 0)

# Every run of the tests rewrites these, so they would make any two subtasks conflict.
_BY_PRODUCT = re.compile(r"(^|/)(\.coverage|\.eslintcache|\.DS_Store|[^/]+\.tsbuildinfo)$")
# The copy's own means of reading the real repository, and what a killed git leaves.
_GIT_PLUMBING = re.compile(r"(^|/)\.git/(.+/)?(objects/info/.+|borrowed-objects(/.+)?|[^/]+\.lock)$")
_UNVERSIONED = PURE_CACHES | {".git/objects", "node_modules/.cache", "node_modules/.vite", "node_modules/.vite-temp"}
_RESTLESS = (".git/index", ".coverage")


def stamp_of(status: os.stat_result) -> Stamp:
    return exact_stamp(status)[:4]


def exact_stamp(status: os.stat_result) -> Stamp:
    """A program can set the rest back, but not the ctime."""
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns


def is_folder(stamp: Stamp | None) -> bool:
    return stamp is not None and stat.S_ISDIR(stamp[0])


def stamp_at(root: Path, path: str) -> Stamp | None:
    """None also for what lies behind a link."""
    place = root / path
    with suppress(FileNotFoundError, NotADirectoryError):
        return exact_stamp(place.lstat()) if os.path.realpath(place.parent) == str(place.parent) else None
    return None


def entries(root: Path, prefix: str, closed: frozenset[str] = PURE_CACHES) -> Iterator[tuple[str, Stamp]]:
    """The files, links and folders under a prefix, apart from folders whose name or path is `closed`."""
    pending = [prefix]
    while pending:
        with suppress(FileNotFoundError), os.scandir(f"{root}/{(folder := pending.pop())}") as items:
            for item in items:
                path = folder + item.name
                if item.is_dir(follow_symlinks=False):
                    if item.name in closed or path in closed:
                        continue
                    pending.append(f"{path}/")
                elif not (item.is_symlink() or item.is_file()):
                    continue
                try:
                    status = os.lstat(item.path)
                except FileNotFoundError:
                    continue
                yield path, exact_stamp(status)


def versions_in(root: Path) -> Versions | None:
    """The stamps of a folder's files, but for what mere looking changes. None if that fails, or there are too many.

    Folders end in a slash. Installed packages count like any other files.
    """
    with suppress(OSError):
        found = dict(islice(entries(root, "", _UNVERSIONED), MOST_VERSIONS))
        if len(found) < MOST_VERSIONS:
            return {
                f"{path}/" if is_folder(stamp) else path: stamp
                for path, stamp in found.items()
                if not path.endswith(_RESTLESS)
            }
    return None


def changes_in(root: Path, stamps: Stamps) -> dict[str, Stamp | None]:
    """What may have changed in a copy, in order. None stands for what was deleted."""
    now = dict(entries(root, ""))
    paths = [path for path in stamps if path not in now]
    paths += (path for path, stamp in now.items() if not (pair := stamps.get(path)) or stamp[: len(pair[1])] != pair[1])
    return {
        path: now.get(path)
        for path in sorted(paths)
        if not (_BY_PRODUCT.search(path) or _GIT_PLUMBING.search(path)) and PURE_CACHES.isdisjoint(path.split("/"))
    }
