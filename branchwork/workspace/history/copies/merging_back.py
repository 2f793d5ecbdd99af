"""Bringing what was done in a copy into the real workspace, which may have changed meanwhile.

Stamps say where to look, so that it also carries what snapshots leave out: a commit, a new `node_modules`, a file of
any size. What has changed there is told by content, and is merged and written as for an undo.
"""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from branchwork.config import disk
from branchwork.errors import JournalError
from branchwork.workspace.history import databases
from branchwork.workspace.history.copies import commits
from branchwork.workspace.history.copies.freshness import times_for
from branchwork.workspace.history.copies.notes import Notes
from branchwork.workspace.history.copies.sharing import stamps_with_shared
from branchwork.workspace.history.copies.stamps import Stamp, changes_in, entries, is_folder, stamp_at
from branchwork.workspace.history.git import Git
from branchwork.workspace.history.merging import MISPLACED, UNKNOWN, Conflict, replay
from branchwork.workspace.history.restore import Restore, closed_folder
from branchwork.workspace.history.state import Kept, State, above
from branchwork.workspace.history.store import PIECE, Store, digest
from branchwork.workspace.history.trees import installed_in
from branchwork.workspace.sandbox.standin import StandIn

_OBJECT = re.compile(r"(^|/)\.git/(.+/)?objects/([0-9a-f]{2}|pack)/")


class _Files(Store):
    """Content is read from the folders where it lies, so that a merge needs no room in the store, and no snapshots."""

    def __init__(self, git: Git) -> None:
        super().__init__(git)
        self._places: dict[str, Path] = {}

    def note(self, place: Path, mode: int) -> Kept:
        with disk.open_regular(place) as file:
            self._places.setdefault(blob := digest(file), place)
            return Kept(blob, mode, file.tell())

    def verify(self, blob: str) -> None:
        if blob not in self._places:
            super().verify(blob)

    def stream(self, id: str) -> Iterator[bytes]:
        if id not in self._places:
            yield from super().stream(id)
            return
        with disk.open_regular(self._places[id]) as file:
            while piece := file.read(PIECE):
                yield piece


class MergeBack:
    """The edits that make the changes of a copy in `ours`, and the conflicts. Making one writes nothing."""

    def __init__(self, notes: Notes, ours: Path, git: Git) -> None:
        self.conflicts: list[Conflict] = []
        self._notes, self._theirs, self._ours, self._store = notes, notes.stand_in.root, ours, _Files(git)
        self._start, self._end, self._present, self._base = State(), State(), State(), State()
        self._open_databases: list[str] = []
        with self._store:
            with suppress(JournalError):  # Fewer changes can then be merged.
                self._base = self._store.load(notes.base) if notes.base else State()
            self._base.files |= (self._base.history or State()).files
            self._stamps = stamps_with_shared(notes, ours, self._base)
            self._changed = changes_in(self._theirs, self._stamps)
            self._sort_out_databases()
            self._read_sides()
            self._join_repositories()
            self._target, conflicts = replay(self._store, self._present, self._start, self._end)
        self._hold_back([*self.conflicts, *conflicts])

    @property
    def paths(self) -> list[str]:
        sides = ((self._present.files, self._target.files), (self._present.folders, self._target.folders))
        differing = {path for old, new in sides for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
        return sorted(differing.union(self._open_databases))

    def write(self) -> None:
        """If this is cut short, a new `MergeBack` does the rest. Raises OSError."""
        for folder in {closed_folder(self._ours / path) for path in self.paths}:
            if folder and hasattr(os, "geteuid") and folder.stat().st_uid != os.geteuid():
                raise OSError(f"{folder} is another user's, and may not be written to; nothing was merged")
        for path in self._open_databases:
            if not self._is_as_copied(path) or self._has_new_rows(path):
                raise OSError(f"the database {path} was written to during the merge")
            databases.write_into(self._ours / path, self._theirs / path)
        self._restore(self._ours, self._present)

    def carry_to(self, copy: StandIn) -> None:
        """Make the edits in a new copy of the workspace instead."""
        present = State(folders=self._present.folders)
        for path in self._open_databases:
            self._read(self._target, self._theirs, path, self._changed[path])
        with self._store:
            for path in (path for path in self.paths if path not in self._target.folders):
                if (stamp := stamp_at(copy.root, path)) and not is_folder(stamp):
                    self._read(present, copy.root, path, stamp)
        present.files |= {
            path: kept for path, kept in self._target.files.items() if self._present.files.get(path) == kept
        }
        self._restore(copy.root, present)
        for path in self._present.files.keys() - self._target.files.keys():
            copy.hide(Path(path))

    def _restore(self, root: Path, present: State) -> None:
        written = {
            path: stamp[2]
            for path, stamp in self._changed.items()
            if stamp and (kept := self._end.files.get(path)) and self._target.files.get(path) == kept
        }
        times = times_for(written, self._notes, self._ours, self._stamps, self._changed)
        with self._store:
            restore = Restore(root, self._store, present, self._target, times=times)
            restore.run()
        faults = restore.failed | dict.fromkeys(restore.left, "it was written to during the merge")
        if faults and root == self._ours:
            raise OSError("; ".join(f"{path}: {reason}" for path, reason in sorted(faults.items())[:3]))

    def _is_as_copied(self, path: str) -> bool:
        """Of the workspace's file."""
        now, then = stamp_at(self._ours, path), self._stamps[path][0] if path in self._stamps else None
        return (now and now[:4]) == (then and then[:4])

    def _has_new_rows(self, database: str) -> bool:
        log = stamp_at(self._ours, database + databases.LOG)
        return bool(log and log[1]) and not self._is_as_copied(database + databases.LOG)

    def _sort_out_databases(self) -> None:
        """A database's log is never merged: in the copy it is folded in, and in the workspace it is in use."""
        sides = {path.removesuffix(end) for path in self._changed for end in databases.SIDE_FILES if path.endswith(end)}
        for path in sorted(sides | {path for path, stamp in self._changed.items() if not is_folder(stamp)}):
            theirs, ours = self._theirs / path, self._ours / path
            if not (is_ours := databases.is_database(ours)) and not (path in sides and databases.is_database(theirs)):
                continue
            if is_theirs := databases.is_database(theirs):
                databases.fold_in_log(theirs)
                if (stamp := stamp_at(self._theirs, path)) and stamp != self._stamps.get(path, (None, None))[1]:
                    self._changed[path] = stamp
            if is_ours and path in self._changed:
                self._decide_database(path, is_theirs)
            goes_too = path in self._changed and not (is_theirs and is_ours)
            for end in () if goes_too else databases.SIDE_FILES[: 2 if path in self._changed else 3]:
                self._changed.pop(path + end, None)
            for name in (path + end for end in databases.SIDE_FILES if goes_too and path + end in self._changed):
                self._changed[name] = stamp_at(self._theirs, name)
                if not self._changed[name] and name not in self._stamps:
                    del self._changed[name]

    def _decide_database(self, path: str, is_theirs: bool) -> None:
        theirs, ours = self._theirs / path, self._ours / path
        as_copied = self._is_as_copied(path) and not self._has_new_rows(path)
        if as_copied and not (is_theirs and databases.is_open(ours)):
            return
        if is_theirs and (self._is_only_touched(path) or databases.have_same_rows(theirs, ours)):
            del self._changed[path]
        elif as_copied:
            self._open_databases.append(path)
        elif self._has_new_rows(path):
            del self._changed[path]
            self.conflicts.append(Conflict(path, "both sides changed this database"))

    def _is_only_touched(self, path: str) -> bool:
        return path in self._base.files and self._store.note(self._theirs / path, 0).blob == self._base.files[path].blob

    def _read_sides(self) -> None:
        """Among installed packages and build caches, the copy wins, but for the files that snapshots keep there."""
        copy_wins = installed_in(self._theirs, self._ours, caches=True)
        for path, their in self._changed.items():
            our = stamp_at(self._ours, path)
            if path in self._open_databases or (our and their and _OBJECT.search(path)):
                continue
            self._read(self._end, self._theirs, path, their)
            self._read(self._present, self._ours, path, our)
            if self._is_as_copied(path) or (copy_wins(path) and path not in self._base.watched):
                self._take_as_start(path)
            elif path in self._stamps and is_folder(old := self._stamps[path][0]):
                self._start.folders[path] = stat.S_IMODE(old[0])
            elif path in self._stamps:
                self._start.files[path] = self._base.files.get(path) or Kept(UNKNOWN, self._stamps[path][0][0], 0)
            if their and is_folder(our) and not is_folder(their):
                for name, stamp in entries(self._ours, f"{path}/"):
                    self._read(self._present, self._ours, name, stamp)
        for folder in {folder for path, their in self._changed.items() if their for folder in above(path)}:
            if folder not in self._changed and not is_folder(our := stamp_at(self._ours, folder)):
                self._read(self._present, self._ours, folder, our)

    def _read(self, state: State, root: Path, path: str, stamp: Stamp | None) -> None:
        if stamp and stat.S_ISDIR(stamp[0]):
            state.folders[path] = stat.S_IMODE(stamp[0])
        elif stamp and stat.S_ISLNK(stamp[0]):
            # A link that holds the copy's own path would lead nowhere once the copy is gone.
            if Path(target := os.readlink(root / path)).is_relative_to(self._theirs):
                target = str(self._ours / Path(target).relative_to(self._theirs))
            state.files[path] = Kept(self._store.hold(data := os.fsencode(target)), stat.S_IFLNK, len(data))
        elif stamp and stat.S_ISREG(stamp[0]):
            state.files[path] = self._store.note(root / path, stamp[0])

    def _take_as_start(self, path: str) -> None:
        """The copy's version then simply replaces the workspace's."""
        self._start.files.pop(path, None)
        if path in self._present.files:
            self._start.files[path] = self._present.files[path]
        if path in self._present.folders:
            self._start.folders[path] = self._present.folders[path]

    def _join_repositories(self) -> None:
        both = defaultdict(list)
        for path in filter(_repository, self._end.files.keys() & self._present.files.keys()):
            if self._start.files.get(path) != self._present.files[path] != self._end.files[path]:
                both[_repository(path)].append(path.removeprefix(_repository(path)))
        for folder, names in both.items():

            def base(name: str, folder: str = folder) -> bytes | None:
                return self._store.read(kept.blob) if (kept := self._base.files.get(folder + name)) else None

            joined = commits.join(self._store.git, self._theirs / folder, self._ours / folder, base, names)
            for name, data in joined.items():
                if (our := self._present.files.get(path := folder + name)) or not stamp_at(self._ours, path):
                    mode = our.mode if our else stat.S_IFREG | 0o444
                    self._take_as_start(path)
                    self._end.files[path] = our if data is None and our else self._held(data or b"", mode)

    def _held(self, data: bytes, mode: int) -> Kept:
        return Kept(self._store.hold(data), mode, len(data))

    def _hold_back(self, conflicts: list[Conflict]) -> None:
        """Leave what has a conflict as it is, and with it all of its repository: half a commit would damage that."""
        present, target = self._present, self._target
        known = {each.path for each in conflicts}
        conflicts += (Conflict(path, MISPLACED) for path in (target.folders.keys() & target.files.keys()) - known)
        torn = tuple(sorted({_repository(each.path) for each in conflicts} - {""}))
        held = {each.path for each in conflicts}

        def is_held(path: str) -> bool:
            return path in held or path.startswith(torn) or not held.isdisjoint(above(path))

        if held:
            target.files = {path: kept for path, kept in target.files.items() if not is_held(path)}
            target.files |= {path: kept for path, kept in present.files.items() if is_held(path)}
            target.folders = {path: mode for path, mode in target.folders.items() if not is_held(path)}
            target.folders |= {path: mode for path, mode in present.folders.items() if is_held(path)}
        self.conflicts = [each for each in conflicts if not _repository(each.path)]
        self.conflicts += (Conflict(path, "both sides committed, staged or changed git's records") for path in torn)


def holds_work(notes: Notes) -> bool:
    """A new index alone is more likely to come from `git status`."""
    changed = changes_in(notes.stand_in.root, notes.stamps())
    return any(not (_repository(path) and path.endswith("/index")) for path in changed)


def _repository(path: str) -> str:
    """The `.git/` folder that a path is in, if any."""
    before, found, _ = f"/{path}".partition("/.git/")
    return f"{before}{found}"[1:] if found else ""
