"""The copies that a run's subtasks work in. They outlast the process, so that a resumed run finds its work."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from branchwork.data_structure.text import one_line
from branchwork.errors import JournalError
from branchwork.workspace.history.copies.cloning import Cloning, Used, copying
from branchwork.workspace.history.copies.merging_back import MergeBack, holds_work
from branchwork.workspace.history.copies.notes import NOTES, Notes
from branchwork.workspace.history.copies.sharing import following
from branchwork.workspace.history.git import Git
from branchwork.workspace.history.trees import remove_tree
from branchwork.workspace.sandbox.standin import StandIn
from branchwork.workspace.workspace import Copy, Workspace, to_the_end

SET_ASIDE = "set-aside"

_SPARE = "spare-"
_POLL_SECONDS = 0.05


def folder_of(home: Path, run: str) -> Path:
    return home.resolve() / "work" / run


def clear_away(home: Path, run: str, unmerged: Mapping[str, str]) -> dict[str, Path]:
    """Remove a run's copies, apart from those of `unmerged` that hold any work. Gives where those now are."""
    folder, kept = folder_of(home, run), {}
    for key, name in unmerged.items():
        with suppress(OSError, ValueError):
            notes = Notes.load(folder / name)
            if holds_work(notes):
                kept[key] = notes.stand_in.root.rename(folder.with_name(f"{run}-unmerged-{name}"))
    remove_tree(folder)
    return kept


def left_by(home: Path, run: str) -> list[Path]:
    """The folder of a run's copies, if it has one, the copies that `clear_away` kept, and what it set aside."""
    work = folder_of(home, run).parent
    return [*work.glob(run), *work.glob(f"{run}-unmerged-*"), *work.with_name(SET_ASIDE).glob(run)]


class Worktrees:
    """A copy is known by its name. `make` raises CopyError, and the other methods JournalError."""

    def __init__(self, workspace: Workspace, home: Path, run: str) -> None:
        self._workspace, self._folder = workspace, folder_of(home, run)
        self._token = secrets.token_bytes(8)

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Hold this to make a copy or to merge one, so that neither sees half of a merge, on any worker."""
        from filelock import lock_descriptor, unlock_descriptor

        async with self._workspace.merging:
            with ExitStack() as stack:
                with _reporting("lock the copies of the workspace"):
                    self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    lock = stack.enter_context(open(self._folder / "lock", "a+b", buffering=0))
                    while not lock_descriptor(lock.fileno(), blocking=False):
                        await asyncio.sleep(_POLL_SECONDS)
                    stack.callback(unlock_descriptor, lock.fileno())
                    self._take_over(lock)
                yield

    def _take_over(self, lock: BinaryIO) -> None:
        """The lock's file names who held it last. If that was another worker, it may have changed the workspace."""
        lock.seek(0)
        if lock.read() != self._token:
            self._workspace.touch()
            lock.truncate(0)
            lock.write(self._token)

    async def make(self, base: str | None, write_through: bool, carried: str | None = None) -> str:
        """A new copy's name. It also gets the changes of the copy `carried`, as far as they do not conflict."""
        place, workspace = self._folder / secrets.token_hex(4), self._workspace

        def make() -> None:
            cloning = Cloning(StandIn(workspace.folder.root, {}), place, workspace.sandbox, self._take_spare(place))
            notes = Notes(place, cloning.run(write_through), base, cloning.began_ns)
            if carried and self.exists(carried):
                self._compare(carried).carry_to(notes.stand_in)
            notes.save(cloning.stamps)

        try:
            with copying(self._folder.parent.parent):
                await to_the_end(make)
        except BaseException:
            remove_tree(place)
            raise
        return place.name

    def _take_spare(self, place: Path) -> Used | None:
        """Move the files of a copy that was released, if there is one, to this place."""
        if not (spare := next(self._folder.glob(f"{_SPARE}*"), None)):
            return None
        origin = self._workspace.folder.root
        root = place / "files" / origin.name
        try:
            root.parent.mkdir(parents=True)
            (spare / "files" / origin.name).rename(root)
            notes = Notes.load(spare)
            return Used(notes.stamps(), notes.began_ns)
        except (OSError, ValueError):
            remove_tree(place)
            return None
        finally:
            remove_tree(spare)

    def exists(self, name: str) -> bool:
        return os.path.exists(f"{self._folder}/{name}/{NOTES}")

    def open(self, name: str) -> Workspace:
        opened = self._workspace.open_copies
        if name not in opened:
            with _reporting("open a copy of the workspace"):
                opened[name] = Copy(self._workspace, following(self._notes(name).stand_in, self._workspace.folder.root))
        return opened[name]

    async def compare(self, name: str) -> MergeBack:
        """Its commands are ended first."""
        self._close(name)
        with _reporting("merge a copy of the workspace"):
            return await asyncio.to_thread(self._compare, name)

    async def write(self, name: str, merge: MergeBack) -> None:
        folder, begun = self._workspace.folder, self._folder / name / "begun"

        def write() -> None:
            if begun.exists():  # It was killed.
                for path in {path.rpartition("/")[0]: path for path in merge.paths}.values():
                    folder.clear_drafts(path)
            begun.touch()
            merge.write()

        if merge.paths:
            try:
                with _reporting("merge a copy of the workspace"):
                    await to_the_end(write)
            finally:
                self._workspace.touch()

    async def snapshot(self) -> str | None:
        """Of the real workspace. Copies work without one, though fewer changes can then be merged."""
        with suppress(JournalError):
            return await self._workspace.snapshot()
        return None

    def release(self, name: str) -> None:
        """It is kept as a spare, until a new copy is made of it or the run ends."""
        self._close(name)
        with suppress(OSError):
            (self._folder / name).rename(self._folder / f"{_SPARE}{name}")

    def _close(self, name: str) -> None:
        if copy := self._workspace.open_copies.pop(name, None):
            copy.close()

    def _notes(self, name: str) -> Notes:
        return Notes.load(self._folder / name)

    def _compare(self, name: str) -> MergeBack:
        notes, workspace = self._notes(name), self._workspace
        real = workspace.folder.root
        return MergeBack(notes, real, workspace.git or Git(notes.place / "git", real))


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise JournalError(f"cannot {action}: {one_line(str(error), 200)}") from error
