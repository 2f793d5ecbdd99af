"""The space that a store takes: keeping versions of a file as differences, and removing what no run needs."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from branchwork.workspace.history.git import SCRATCH, Git
from branchwork.workspace.history.trees import remove_tree

MOST_PACKS = 32
"""Each snapshot with a change adds one, and git opens them all."""

_WORTH_PACKING = 2**20
_LEFT_ALONE = 512 * 2**20
_ABANDONED_SECONDS = 86_400
_SETTINGS = ("pack.compression=1", "pack.threads=1", "pack.windowMemory=256m", "core.bigFileThreshold=128m")
_PACKING = tuple(word for setting in _SETTINGS for word in ("-c", setting))


def compact(git: Git, at_rest: bool) -> None:
    """Merge the small packs, if they are many or, `at_rest`, take some space. A failure costs nothing but space."""
    with suppress(OSError):
        sizes = {pack.name: pack.stat().st_size for pack in git.folder.glob("objects/pack/pack-*.pack")}
        small = [size for size in sizes.values() if size <= _LEFT_ALONE]
        if len(small) > MOST_PACKS or (at_rest and sum(small) - max(small, default=0) > _WORTH_PACKING):
            kept = (f"--keep-pack={name}" for name, size in sizes.items() if size > _LEFT_ALONE)
            git.run(*_PACKING, "repack", "-d", "-n", "-q", "--geometric=2", *kept)
            _clear_leftovers(git, time.time() - _ABANDONED_SECONDS)


class Stock:
    """What a store holds, and which of its objects the runs that stay have a use for."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self.needed: set[str] = set()
        form = "--batch-check=%(objectname) %(objectsize:disk) %(deltabase)"
        listed = git.run("cat-file", "--batch-all-objects", "--buffer", form) if git.folder.is_dir() else b""
        rows = (row for line in listed.decode().splitlines() if len(row := line.split()) == 3)
        self._objects = {id: (int(size), base) for id, size, base in rows}
        self._counted: set[str] = set()

    def of(self, snapshots: Iterable[str]) -> set[str]:
        """The objects of these snapshots that are not `needed` yet."""
        if not (new := [id for id in snapshots if id in self._objects and id not in self.needed]):
            return set()
        words = "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"
        return set(self._git.run(*words, given=_lines(new)).decode().split()) - self.needed

    def size(self, ids: Iterable[str]) -> int:
        """What keeping these too would take. One that is stored as a difference takes its base with it."""
        return sum(self._objects[id][0] for id in self._with_bases(ids))

    def keep(self, ids: Collection[str]) -> None:
        self.needed.update(ids)
        self._counted |= self._with_bases(ids)

    def _with_bases(self, ids: Iterable[str]) -> set[str]:
        found: set[str] = set()
        for id in ids:
            while id in self._objects and id not in found and id not in self._counted:
                found.add(id)
                id = self._objects[id][1]
        return found

    @property
    def spare(self) -> int:
        return self.size(self._objects)

    def remove_the_rest(self) -> None:
        """Nothing that is needed is ever without a copy. What frees space goes first, since the disk may be full."""
        git = self._git
        _clear_leftovers(git, time.time())
        for loose in git.folder.glob("objects/??/*"):
            if loose.parent.name + loose.name not in self.needed:
                _remove(loose)
        packs = {
            index: set(git.run("show-index", given=index.read_bytes()).decode().split()[1::3])
            for index in git.folder.glob("objects/pack/pack-*.idx")
        }
        for index, ids in sorted(packs.items(), key=lambda pack: len(pack[1] & self.needed)):
            if not ids <= self.needed:
                if staying := ids & self.needed:
                    git.run(*_PACKING, "pack-objects", "-q", index.with_name("pack"), given=_lines(staying))
                _remove(index)
        for file in git.folder.glob("objects/pack/pack-*"):
            if not file.with_suffix(".idx").exists():
                _remove(file)
        for folder in git.folder.glob("objects/??"):
            with suppress(OSError):  # One that still holds something stays.
                folder.rmdir()


def _clear_leftovers(git: Git, before: float) -> None:
    """Those of a process that was killed."""
    patterns = (f"{SCRATCH}*", "fast_import_crash_*", "objects/*/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep")
    for path in (path for pattern in patterns for path in git.folder.glob(pattern)):
        with suppress(FileNotFoundError):
            if path.lstat().st_mtime <= before:
                remove_tree(path)


def _remove(file: Path) -> None:
    if os.name == "nt":  # Git makes them read-only.
        file.chmod(0o600)
    file.unlink(missing_ok=True)


def _lines(ids: Iterable[str]) -> bytes:
    return "".join(f"{id}\n" for id in ids).encode()
