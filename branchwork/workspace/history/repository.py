"""What snapshots need to know of the git repository that a workspace belongs to."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from branchwork.config import disk
from branchwork.workspace.history.sight import ask_git
from branchwork.workspace.history.trees import PURE_CACHES, installed_in
from branchwork.workspace.sandbox.git import find_repository, git_dir_of

_LOGGED = re.compile(r"^[0-9a-f]+ ([0-9a-f]+) ", re.MULTILINE)
_PACKED_REF = re.compile(r"^([0-9a-f]{40,64}) (refs/\S+)$", re.MULTILINE)


def refs_in(loose: Iterable[str], read: Callable[[str], bytes]) -> dict[str, str]:
    """A repository's refs, from the names of the `loose` ones and a way to read its files."""

    def text(name: str) -> str:
        return read(name).decode(errors="surrogateescape").strip()

    packed = {ref: commit for commit, ref in _PACKED_REF.findall(text("packed-refs"))}
    refs = packed | {ref: text(ref) for ref in loose if not ref.endswith(".lock")}
    # The stash is a list, kept in a log, and no entry descends from another. So each counts as a ref of its own.
    stashes = filter(None, [refs.pop("refs/stash", ""), *_LOGGED.findall(text("logs/refs/stash"))])
    return refs | {f"refs/stashes/{commit[:10]}": commit for commit in stashes}


class Surroundings:
    """The repository is looked for each time, since a run may make or remove it."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root, self._home = root, home
        self._index_read: tuple[int, ...] = ()

    def outer_store(self) -> Path | None:
        """The repository, if it lies outside the workspace. A branch's stand-in holds nobody's history."""
        found = find_repository(self._root)
        return found.store if found and not any(map(found.store.is_relative_to, (self._root, self._home))) else None

    def outer_refs(self) -> dict[str, str]:
        """Commands can delete these, though no snapshot holds their files."""
        if not (store := self.outer_store()):
            return {}

        def read(name: str) -> bytes:
            with suppress(OSError), disk.open_regular(store / name) as file:
                return file.read()
            return b""

        files = (Path(folder, name) for folder, _, names in os.walk(store / "refs") for name in names)
        refs = refs_in((file.relative_to(store).as_posix() for file in files), read)
        return {ref: value for ref, value in refs.items() if value}

    def newly_tracked_packages(self) -> set[str]:
        """The files that git tracks where a snapshot would not look. None, until the index has changed again."""
        with suppress(OSError):
            if found := find_repository(self._root):
                status = (git_dir_of(found.top) / "index").stat()
                if (version := (status.st_ino, status.st_size, status.st_ctime_ns)) != self._index_read:
                    tracked = ask_git(self._root, found.top, ["ls-files", "--recurse-submodules"])
                    self._index_read = () if tracked is None else version
                    return set(filter(self._is_left_out(), tracked or ()))
        return set()

    def _is_left_out(self) -> Callable[[str], bool]:
        is_installed = installed_in(self._root, caches=True)

        @cache
        def holds(folder: str) -> bool:
            parts = folder.split("/")
            return PURE_CACHES.isdisjoint(parts) and (".venv" in parts or is_installed(f"{folder}/"))

        return lambda path: holds(path.rpartition("/")[0])
