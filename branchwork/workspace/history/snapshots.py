"""Snapshots of a workspace, kept outside it, for `diff`, `undo` and `revert`."""

import copy
import hashlib
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from branchwork.config import disk
from branchwork.data_structure.text import one_line
from branchwork.errors import JournalError
from branchwork.workspace.history import databases, sight
from branchwork.workspace.history.copies.stamps import Stamps
from branchwork.workspace.history.diff import FileDiff, file_diffs, texts, unified
from branchwork.workspace.history.git import Git, NoGit
from branchwork.workspace.history.oversized import Oversized
from branchwork.workspace.history.packs import Stock, compact
from branchwork.workspace.history.repository import Surroundings
from branchwork.workspace.history.restore import Restore
from branchwork.workspace.history.rewind import Harm, Restored, Rewind
from branchwork.workspace.history.rewind_planning import RewindPlanner
from branchwork.workspace.history.scan import Scanner
from branchwork.workspace.history.state import Changes, Kept, State, above, changes, compare, names
from branchwork.workspace.history.store import EMPTY, Memory, Store
from branchwork.workspace.history.unwinding import net, version

__all__ = ["Changes", "FileDiff", "Harm", "Restored", "Rewind", "Snapshot", "Snapshots"]

LOCK_SECONDS = 1_800
_CACHE, _WATCHED, _REFUSED = "seen.json", "watched.json", "refused.json"

Spans = Sequence[tuple[str, str]]
"""The snapshots before and after each stretch of work, in order."""


@dataclass(frozen=True)
class Snapshot:
    """Equal workspaces have equal ids. `skipped` names files, and folders with a final slash, that were not kept."""

    id: str
    skipped: tuple[str, ...] = ()


class Snapshots:
    """The snapshots of one workspace. Any number of threads and processes may use them at once.

    What git ignores is shown only if one of the texts that `naming` gives names it.
    """

    def __init__(self, home: Path, workspace: Path, naming: Callable[[], Sequence[str]] = tuple) -> None:
        self._root, self.naming = workspace.resolve(), naming
        self.folder = home.resolve() / "snapshots" / hashlib.sha256(os.fsencode(self._root)).hexdigest()[:16]
        self.git = Git(self.folder, self._root)
        self._memory = Memory()
        self._shared: tuple[str, ...] = ()
        self._is_copy = False
        self.oversized = Oversized(self.folder)
        self.scanner = Scanner(self._root, self.folder / _CACHE)
        self._surroundings = Surroundings(self._root, home.resolve())

    def of_copy(self, root: Path, shared: Collection[Path], stamps: Stamps) -> "Snapshots":
        """The same snapshots, taken of and restored to a copy of the workspace. It does not hold `shared` folders."""

        def hint(path: str, signature: tuple[int, ...]) -> str | None:
            """A file that is still as it was copied need not be read."""
            original, own = stamps.get(path) or ((), ())
            unchanged = own == signature and own[:3] == original[:3] and stat.S_ISREG(own[0])
            return self.scanner.blob_of(path, original) if unchanged else None

        other = copy.copy(self)
        other._root, other._shared = root, tuple(path.as_posix() for path in shared)
        other._is_copy = True
        other.scanner = Scanner(root, root.with_name(f"{root.name}.{_CACHE}"), other._shared, hint)
        return other

    def take(self, light: bool = False, at_work: bool = False) -> Snapshot:
        """A `light` one keeps no new version of a large file, so it is cheap enough to take at every step.

        For a run that is `at_work`, the oversized files are held until it stops.
        """
        with self._using("take a snapshot") as store:
            # With no git, a run stops here and not halfway.
            if self.git.program and _is_empty(self._root) and not self._surroundings.outer_store():
                return Snapshot(EMPTY)
            with self._locked():
                id, skipped = self._scan(store, light)
                compact(self.git, at_rest=False)
                if at_work and not self._is_copy:
                    self.oversized.hold(self._root, self.scanner.oversized)
                return Snapshot(id, names(skipped))

    def _scan(self, store: Store, light: bool = False) -> tuple[str, set[str]]:
        """What git has once tracked stays watched, or its removal from the index would hide a change to it."""
        if self._is_copy:
            return self.scanner.scan(store, light, (), {})
        watched = self._watched()
        if new := self._surroundings.newly_tracked_packages() - watched:
            self._note(_WATCHED, sorted(watched := watched | new))
        return self.scanner.scan(store, light, watched, self._surroundings.outer_refs())

    def rest(self) -> None:
        """For when a run stops."""
        self.oversized.let_go()
        if self.folder.is_dir():
            with self._using("pack the snapshots"), self._locked():
                compact(self.git, at_rest=True)

    def keep_also(self, path: str) -> bool:
        """Keep this file from now on, if the latest snapshot left it out. Says whether it did."""
        if not self.scanner.left_out(path):
            return False
        with self._using(f"save {path}"), self._locked():
            self._note(_WATCHED, sorted({*self._watched(), path}))
        return True

    def _watched(self) -> set[str]:
        return set(self._noted(_WATCHED) or ())

    def _noted(self, name: str) -> Any:
        with suppress(FileNotFoundError, ValueError):
            return json.loads((self.folder / name).read_bytes())

    def _note(self, name: str, value: object) -> None:
        with disk.replacing(self.folder / name) as file:
            file.write(json.dumps(value).encode())

    def changes(self, old_id: str, new_id: str) -> Changes:
        return self.net_changes([(old_id, new_id)] if old_id != new_id else [])

    def net_changes(self, spans: Spans) -> Changes:
        """What changed within these spans, and not between them. This includes what git ignores."""
        with self._using("compare snapshots") as store:
            return changes(*_net(store, spans))

    def in_sight(self, found: Changes) -> Changes:
        return found.without(sight.out_of_sight(self._root, found.paths, self.naming()))

    def out_of_sight(self, found: Changes) -> str:
        return sight.summary(self._root, sight.out_of_sight(self._root, found.paths, self.naming()))

    def diff(self, old_id: str, new_id: str) -> str:
        """A unified diff. It holds the files' own text, so pass it through `printable` for a terminal."""
        return self.net_diff([(old_id, new_id)])

    def net_diff(self, spans: Spans) -> str:
        """Its first line sums up what is out of sight, if anything is."""
        with self._using("compare snapshots") as store:
            old, new = _net(store, spans)
            shown, unseen = self._differing(old, new)
            return sight.summary(self._root, unseen) + unified(
                file_diffs(self._root, store, old, new, shown), len(shown)
            )

    def file_diffs(self, spans: Spans, paths: Collection[str] | None = None) -> list[FileDiff]:
        """For the files at or under these paths, ignored or not, or else for all that are in sight."""
        with self._using("compare snapshots") as store:
            old, new = _net(store, spans)
            if paths is None:
                chosen = self._differing(old, new)[0]
            else:
                given = {path.rstrip("/") for path in paths}
                chosen = sorted(path for path in chain(*compare(old, new)) if given & {path, *above(path)})
            return list(file_diffs(self._root, store, old, new, chosen))

    def texts(self, old_id: str, new_id: str) -> Iterator[tuple[str, str | None, str]]:
        with self._using("compare snapshots") as store:
            old, new = store.load(old_id), store.load(new_id)
            yield from texts(self._root, store, old, new, self._differing(old, new)[0])

    def _differing(self, old: State, new: State) -> tuple[list[str], set[str]]:
        paths = set(chain(*compare(old, new)))
        unseen = sight.out_of_sight(self._root, paths, self.naming())
        return sorted(paths - unseen), unseen

    def copy_out(self, id: str, path: str, target: Path, most_bytes: int) -> bool:
        """Write a file as it was in a snapshot to `target`. Returns False if it was not kept, or is too large."""
        with self._using("read the snapshot") as store:
            kept = store.load(id).files.get(path)
            if kept is None or kept.size > most_bytes:
                return False
            target.write_bytes(store.read(kept.blob))
            return True

    def reader(self, id: str) -> Callable[[str], bytes | None]:
        """Gives a file's content in a snapshot, or None if that was not kept."""

        @cache
        def files() -> dict[str, Kept]:
            with self._using("read a snapshot") as store:
                state = store.load(id)
            return state.files | (state.history or State()).files

        def read(path: str) -> bytes | None:
            with self._using("read a snapshot") as store:
                return store.read(files()[path].blob) if path in files() else None

        return read

    def harm(self, spans: Spans) -> Harm:
        with self._using("compare snapshots") as store:
            harm = self._planner(store).harm(_load(store, spans), self.oversized)
        return replace(harm, changes=self.in_sight(harm.changes))

    def save(self) -> str:
        """A snapshot that is on the disk for sure, to take before a restore."""
        with self._using("save the workspace as it is"), self._locked():
            return self._scan(Store(self.git, durable=not self._is_copy))[0]

    def restore(self, id: str, only: Collection[str] | None = None) -> Restored:
        """Save the present state, then go to a snapshot (in `only` these files) as far as that destroys nothing."""
        saved = self.save()
        with self._using("restore the snapshot") as store:
            plan = self._planner(store).restore(saved, id, only, self._shared)
        return self.rewind(plan)

    def plan_revert(self, saved: str, id: str, later: Sequence[tuple[str, str]] = ()) -> Rewind:
        """How to make the workspace, which was just `saved`, as it was in another snapshot.

        `later` are files that it may have left out, each with a snapshot from just before a tool replaced it.
        """
        with self._using("restore the snapshot") as store:
            return self._planner(store).revert(saved, id, later)

    def plan_undo(self, saved: str, spans: Spans, run: str = "") -> Rewind:
        """How to take what changed within these spans out of the workspace, which was just `saved`.

        Conflicts are noted for the `run`, so that its next undo can tell that a person has dealt with them.
        """
        with self._using("restore the snapshot") as store:
            refused = told[1] if (told := self._noted(_REFUSED)) and told[0] == run else {}
            plan = self._planner(store).undo(saved, _load(store, spans), refused)
            if plan.conflicts:
                versions = {each.path: version(plan.present, each.path) for each in plan.conflicts}
                self._note(_REFUSED, [run, versions | refused])
            return plan

    def rewind(self, plan: Rewind) -> Restored:
        """A file that was written since the plan was made is left alone, and so is a database that is in use."""
        due = set(chain(*compare(plan.present, plan.target)))
        in_use = set() if self._is_copy else databases.being_logged(self._root, due)
        plan = plan.sparing({path + end for path in in_use for end in ("", *databases.SIDE_FILES)})
        with self._using(f"finish the restore (the state before it is snapshot {plan.saved})") as store, self._locked():
            files = Restore(self._root, store, plan.present, plan.target, None if self._is_copy else self.oversized)
            history = Restore(self._root, store, State(), plan.history.missing)
            done = files.run()
            history.run()
            for path in plan.present.drafts():
                with suppress(OSError):
                    disk.remove(self._root / path)
        failed = [f"{path}: {reason}" for path, reason in (files.failed | history.failed).items()]
        failed += (f"{path}: a program has this database open" for path in in_use if due & {path, path + databases.LOG})
        by_hand = (f"{path} (where it clashed, it stays as you left it)" for path in plan.by_hand)
        said = (names(set(each)) for each in (plan.history.restored, [*plan.history.staying, *by_hand]))
        gone = {*plan.gone, *plan.history.lost} - plan.history.missing.folders.keys()
        return Restored(plan.saved, done, names(files.left.union(gone, plan.made)), names(failed), *said)

    def adopt(self, other: "Snapshots") -> None:
        """Take over the snapshots that were made when the workspace was somewhere else."""

        def share(source: str, target: str) -> None:
            with suppress(FileExistsError):
                os.link(source, target)

        with self._using("carry the snapshots over"), self._locked():
            self._note(_WATCHED, sorted(self._watched() | other._watched()))
            if (objects := other.folder / "objects").is_dir():
                shutil.copytree(objects, self.folder / "objects", copy_function=share, dirs_exist_ok=True)

    def keep_only(self, stock: Stock) -> None:
        """Remove what is not needed. The cache goes first, since it vouches for the objects."""
        if self.folder.is_dir():
            with self._using("remove snapshots"), self._locked(in_use=False):
                for file in (self.folder / _CACHE, *([] if stock.needed else self.oversized.links())):
                    file.unlink(missing_ok=True)
                stock.remove_the_rest()

    def _planner(self, store: Store) -> RewindPlanner:
        return RewindPlanner(self._root, store, self._surroundings)

    @contextmanager
    def _locked(self, in_use: bool = True) -> Iterator[None]:
        from filelock import lock_descriptor, unlock_descriptor

        if self.folder.is_relative_to(self._root):
            raise JournalError(f"snapshots cannot be kept inside {self._root}: set BRANCHWORK_HOME to another folder")
        if in_use and not self._root.is_dir():
            raise JournalError(f"the workspace {self._root} is gone: name its new place with -C, or create it again")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.folder / "lock", "ab") as lock:
            deadline = time.monotonic() + LOCK_SECONDS
            while not lock_descriptor(lock.fileno(), blocking=False):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"another process has kept {lock.name} locked for {LOCK_SECONDS} seconds")
                time.sleep(0.02)
            try:
                yield
            finally:
                unlock_descriptor(lock.fileno())

    @contextmanager
    def _using(self, action: str) -> Iterator[Store]:
        try:
            with Store(self.git, self._memory) as store:
                yield store
        except OSError as error:
            advice = "" if isinstance(error, NoGit) else f"; check the free space and the rights of {self.folder}"
            raise JournalError(f"cannot {action}: {one_line(str(error), 200)}{advice}") from error


def _load(store: Store, spans: Spans) -> list[tuple[State, State]]:
    load = cache(store.load)
    return [(load(before), load(after)) for before, after in spans]


def _net(store: Store, spans: Spans) -> tuple[State, State]:
    return net(store, _load(store, spans))[:2]


def _is_empty(folder: Path) -> bool:
    with os.scandir(folder) as items:
        return next(items, None) is None
