"""Where work happens: a folder, the sandbox that its commands run in, and its snapshots."""

import asyncio
import weakref
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from branchwork.config.settings import Settings
from branchwork.errors import JournalError
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.history.copies.cloning import copying
from branchwork.workspace.history.copies.folder import CopiedFolder
from branchwork.workspace.history.copies.places import sweep
from branchwork.workspace.history.copies.spares import Spares
from branchwork.workspace.history.copies.stamps import Stamps, Versions, versions_in
from branchwork.workspace.history.git import Git
from branchwork.workspace.history.snapshots import Changes, FileDiff, Snapshots
from branchwork.workspace.history.trees import is_installed
from branchwork.workspace.sandbox.jobs import OWNER
from branchwork.workspace.sandbox.runner import CommandResult, Sandbox
from branchwork.workspace.sandbox.standin import StandIn
from branchwork.workspace.writing import Watcher, Writing

T = TypeVar("T")


class Workspace:
    def __init__(self, settings: Settings) -> None:
        # A protected path that has gone missing since the start is for the run's checks to report.
        present = [path for path in settings.protect if (settings.workspace / path).exists()]
        folder = Folder(settings.workspace, settings.home, present)
        snapshots = Snapshots(settings.home, settings.workspace) if settings.snapshots else None
        self._open(settings.home, folder, Sandbox(settings), snapshots)
        sweep(settings.home)

    def _open(self, home: Path, folder: Folder, sandbox: Sandbox, snapshots: Snapshots | None) -> None:
        self.folder, self.sandbox = folder, sandbox
        self.secrets = folder.secrets = sandbox.secrets
        self._home, self._snapshots, self._spares = home, snapshots, Spares(home)
        self.open_copies: dict[str, Workspace] = {}
        self.merging = asyncio.Lock()
        self.watchers: dict[str, Watcher] = {}
        """By subtask, since on a worker each has its own hold on the journal."""
        self.writers: dict[Writing, str] = {}
        """What may be writing now, each with its subtask."""
        self.writes = 0
        """It goes up whenever anything but a check may have written here, or outside."""
        self._stand_in = StandIn(folder.root, {})
        self._taking = asyncio.Lock()
        self._latest: str | None = None
        self._touches = 0
        self.not_kept: tuple[str, ...] = ()
        """What the latest snapshot has no copy of."""

    def close(self) -> None:
        while self.open_copies:
            self.open_copies.popitem()[1].close()
        self.sandbox.close()
        self._spares.clear()

    @property
    def git(self) -> Git | None:
        """The store of its snapshots."""
        return self._snapshots.git if self._snapshots else None

    def show_what_is_named(self, texts: Callable[[], Sequence[str]]) -> None:
        """What git ignores is out of sight, unless one of these names it. Copies made from now on go by them too."""
        if self._snapshots:
            self._snapshots.naming = texts

    async def run(
        self, command: str, files: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> CommandResult:
        try:
            async with self.writing(OWNER.get(), Writing("check")):
                return await self.sandbox.run(command, files=files, timeout=timeout)
        finally:
            self.touch()

    @asynccontextmanager
    async def writing(self, task: str, writing: Writing) -> AsyncIterator[None]:
        """All that a run writes here is written within this. Raises Pause if what is here cannot be saved first."""
        try:
            async with self._watched(task, writing):
                yield
        finally:
            self.writes += writing.kind != "check"

    def _watched(self, task: str, writing: Writing) -> AbstractAsyncContextManager[None]:
        return self.watchers[task].during(task, writing) if task in self.watchers else nullcontext()

    def wrote(self, task: str) -> None:
        """In the place of `writing`, for code that cannot wait for a snapshot."""
        self.touch()
        self.writes += 1
        if task in self.watchers:
            self.watchers[task].wrote(task)

    def guard(self, protected: Collection[str], hidden: Sequence[str], readable: Sequence[Path] = ()) -> None:
        """Beyond the settings: files that must not change, paths to hide, and outside paths that commands may read."""
        self.folder.guard(protected, hidden)
        self.writes += 1
        self.sandbox.guard(sorted(protected), hidden, readable)

    def touch(self) -> None:
        """Files may have changed, so the latest snapshot no longer stands for them."""
        self._latest = None
        self._touches += 1

    async def snapshot(self) -> str | None:
        """The id of a snapshot of it as it is, or None if they are switched off. Raises JournalError."""
        # Parallel subtasks that start or end together wait here, and then share one snapshot.
        async with self._taking:
            if self._latest or not self._snapshots:
                return self._latest
            touches = self._touches
            taken = await asyncio.to_thread(self._snapshots.take, at_work=True)
            if self._touches == touches:
                self._latest = taken.id
            self.not_kept = taken.skipped
            return taken.id

    async def light_snapshot(self) -> str | None:
        """One that looks afresh, and keeps no new version of a large file. Raises JournalError."""
        async with self._taking:
            self.touch()
            if not self._snapshots:
                return None
            return (await asyncio.to_thread(self._snapshots.take, light=True, at_work=True)).id

    async def keep_also(self, path: str) -> bool:
        """Have snapshots keep this file from now on. False if the latest one kept it anyway. Raises JournalError."""
        async with self._taking:
            self.touch()
            return bool(self._snapshots and await asyncio.to_thread(self._snapshots.keep_also, path))

    async def changes_between(self, before: str, after: str) -> Changes:
        """Raises JournalError."""
        return await asyncio.to_thread(self._snapshots.changes, before, after) if self._snapshots else Changes()

    async def changes_since(self, before: str | None) -> Changes | None:
        """What the user changed meanwhile is left out. None if that cannot be told."""
        with suppress(JournalError):
            if before and self._snapshots and (now := await self.snapshot()):
                return await asyncio.to_thread(self._snapshots.net_changes, self._work_between(before, now))
        return None

    async def changes_in_sight(self, before: str | None) -> Changes | None:
        """As `changes_since`, for a prompt: without what git ignores."""
        changes = await self.changes_since(before)
        return await asyncio.to_thread(self._snapshots.in_sight, changes) if changes and self._snapshots else changes

    async def out_of_sight(self, before: str | None) -> str:
        """One line on the rest, if there is any."""
        changes = await self.changes_since(before)
        return await asyncio.to_thread(self._snapshots.out_of_sight, changes) if changes and self._snapshots else ""

    async def diffs_between(self, before: str, after: str, paths: Collection[str] | None = None) -> list[FileDiff]:
        """Of the files at or under these paths, or of all that are in sight. Raises JournalError."""
        return await asyncio.to_thread(self._snapshots.file_diffs, [(before, after)], paths) if self._snapshots else []

    async def diffs_since(self, before: str | None, paths: Collection[str] | None = None) -> list[FileDiff] | None:
        """As `diffs_between`, up to now and without what the user changed. None if that cannot be told."""
        with suppress(JournalError):
            if before and self._snapshots and (now := await self.snapshot()):
                return await asyncio.to_thread(self._snapshots.file_diffs, self._work_between(before, now), paths)
        return None

    async def diff_since(self, before: str | None) -> str | None:
        """A unified diff of what is in sight, or None if that cannot be told."""
        with suppress(JournalError):
            if before and self._snapshots and (now := await self.snapshot()):
                return await asyncio.to_thread(self._snapshots.net_diff, self._work_between(before, now))
        return None

    def _work_between(self, before: str, now: str) -> list[tuple[str, str]]:
        watcher = self.watchers.get(OWNER.get())
        return watcher.work_between(before, now) if watcher else [(before, now)] * (before != now)

    def reader(self, snapshot: str | None) -> Callable[[str], bytes | None]:
        """Gives a file's content in a snapshot, or None if that was not kept."""
        return self._snapshots.reader(snapshot) if snapshot and self._snapshots else lambda _: None

    async def copy(self, as_of: str | None = None) -> "Copy":
        """A throwaway copy, until `close`. Raises CopyError, or JournalError if it cannot be `as_of` that snapshot."""
        with copying(self._home):
            copy = await asyncio.to_thread(lambda: Copy(self, *self._spares.take(self._stand_in, self.sandbox)))
        try:
            if as_of:
                await copy.put_back(as_of)
        except BaseException:
            copy.close()
            raise
        return copy


class Copy(Workspace):
    """Under bubblewrap its commands find it at the real workspace's path. It shares the real one's snapshots.

    One with no way to `give_back` is to be merged.
    """

    def __init__(
        self,
        origin: Workspace,
        stand_in: StandIn,
        stamps: Stamps | None = None,
        give_back: Callable[[], None] | None = None,
    ) -> None:
        snapshots = origin._snapshots and origin._snapshots.of_copy(stand_in.root, stand_in.shared, stamps or {})
        self._open(origin._home, CopiedFolder(origin.folder, stand_in), origin.sandbox.for_copy(stand_in), snapshots)
        self._stand_in, self.origin, self.is_throwaway = stand_in, origin, give_back is not None
        self._stamps, self._origins_writes = stamps or {}, origin.writes
        # Also when whoever asked for it was cancelled while it was being made.
        self._give_back = weakref.finalize(self, give_back or (lambda: None))

    def close(self) -> None:
        super().close()
        self._give_back()

    def is_as(self, files: Versions) -> bool:
        """Whether it was made from these versions of its origin's files, and is still as it was made."""
        stand_in, stamps = self._stand_in, self._stamps
        if self.writes or self._origins_writes != self.origin.writes:
            return False
        shared = tuple(f"{path.as_posix()}/" for path in stand_in.shared)
        own = {path: stamp for path, stamp in (versions_in(stand_in.root) or {}).items() if not path.endswith("/")}
        if not all(
            path in stamps and stamps[path] == (files.get(path), now)
            for path, now in own.items()
            if not path.startswith(shared)
        ):
            return False
        is_whole = all(path.startswith(shared) or path.endswith("/") for path in files.keys() - own.keys())
        return is_whole and not any(
            stand_in.covers(at) or any((stand_in.root / at).glob("*")) for at in stand_in.layered
        )

    def _watched(self, task: str, writing: Writing) -> AbstractAsyncContextManager[None]:
        """A parallel subtask writes to the real workspace in some shared folders, and its merge in any."""
        through, real = self._stand_in.through, self.origin._snapshots
        if writing.replaces:
            reaches = any(Path(writing.replaces).is_relative_to(path) for path in through)
            reaches |= bool(not self.is_throwaway and real and real.scanner.left_out(writing.replaces))
        else:
            reaches = not all(is_installed(self.origin.folder.root, path) for path in through)
        return self.origin.writing(task, writing) if reaches else nullcontext()

    async def put_back(self, snapshot: str, paths: Collection[str] | None = None) -> None:
        """Make these files, or all, as they were in a snapshot, and remove those it lacks. Raises JournalError."""
        if not self._snapshots:
            raise JournalError("files cannot be put back, because snapshots are switched off")
        try:
            restore = self._snapshots.restore
            await to_the_end(lambda: restore(snapshot, paths))
        finally:
            self.touch()


async def to_the_end(work: Callable[[], T]) -> T:
    """A thread cannot be cancelled, so what it writes to must not be given up while it does."""
    working = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        return await asyncio.shield(working)
    finally:
        await asyncio.wait([working])
