"""The commands that have passed on the files as they now are, so that none runs again for nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from branchwork.config.ignore import ignoring
from branchwork.data_structure.verdicts import Verdict
from branchwork.workspace.history.copies.stamps import Versions, versions_in
from branchwork.workspace.workspace import Copy, Workspace


@dataclass
class _Seen:
    """One state of a workspace, and the passes on it: in the workspace itself, and in copies of it."""

    writes: int
    files: Versions
    in_place: dict[Hashable, Verdict] = field(default_factory=dict)
    in_copies: dict[Hashable, Verdict] = field(default_factory=dict)


class Passes:
    """A pass stands until a file changes or any tool with side effects runs, since that may have installed something.

    A failure never stands, nor does a pass that changed sources or may have needed a server. One in a copy does not
    stand for the workspace, where the command may have something to build. All are forgotten with the process.
    """

    def __init__(self) -> None:
        self._seen: WeakKeyDictionary[Workspace, _Seen] = WeakKeyDictionary()

    async def verdict(self, key: Hashable, at: Workspace, run: Callable[[], Awaitable[Verdict]]) -> Verdict:
        """What `run` gives, or gave for this key."""
        if _serves(at):
            return await run()
        if isinstance(at, Copy) and at.is_throwaway:
            return await self._in_copy(key, at, run)
        if not (seen := await self._now(at)):
            return await run()
        if known := seen.in_place.get(key):
            return known
        verdict = await run()
        if (
            verdict.outcome == "checked"
            and (after := await asyncio.to_thread(_if_only_built, at, seen.files)) is not None
        ):
            self._on(at, seen.writes, after).in_place[key] = verdict
        return verdict

    async def _in_copy(self, key: Hashable, copy: Copy, run: Callable[[], Awaitable[Verdict]]) -> Verdict:
        async def holds(seen: _Seen) -> bool:
            return await asyncio.to_thread(copy.is_as, seen.files)

        origin = copy.origin
        if (known := (await self.for_new_copies([key], origin)).get(key)) and await holds(self._seen[origin]):
            return known
        if (verdict := await run()).outcome == "checked" and not _serves(origin):
            seen = self._seen.get(origin)
            seen = seen if seen and seen.writes == origin.writes else await self._now(origin)
            if seen and await holds(seen):
                seen.in_copies[key] = verdict
        return verdict

    async def for_new_copies(self, keys: Sequence[Hashable], origin: Workspace) -> dict[Hashable, Verdict]:
        """What they would give in copies that are made now, as far as that is known."""
        was = self._seen.get(origin)
        any_known = was and any(key in was.in_place or key in was.in_copies for key in keys)
        seen = await self._now(origin) if any_known else None
        return seen.in_copies | seen.in_place if seen else {}

    async def _now(self, origin: Workspace) -> _Seen | None:
        if origin.writers or _serves(origin):
            return None
        writes, files = origin.writes, await asyncio.to_thread(versions_in, origin.folder.root)
        return None if files is None else self._on(origin, writes, files)

    def _on(self, origin: Workspace, writes: int, files: Versions) -> _Seen:
        if not (seen := self._seen.get(origin)) or (seen.writes, seen.files) != (writes, files):
            seen = self._seen[origin] = _Seen(writes, files)
        return seen


def _serves(workspace: Workspace) -> bool:
    return any(workspace.sandbox.background.values())


def _if_only_built(workspace: Workspace, before: Versions) -> Versions | None:
    """The files as they are, if none has gone and all that have changed are ignored, as a coverage report is."""
    after, is_ignored = versions_in(workspace.folder.root), ignoring(workspace.folder.root)
    if after is None or before.keys() - after.keys():
        return None
    return after if all(is_ignored(path) for path, stamp in after.items() if before.get(path) != stamp) else None
