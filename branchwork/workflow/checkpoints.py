"""When a run takes snapshots, so that its changes can be told from the user's, and nothing is lost to either."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path

from branchwork.data_structure.questions import Pause
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import Attribution, below, found, latest, task_at_work, work_between
from branchwork.data_structure.run.retry import retry
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import encodable
from branchwork.errors import JournalError
from branchwork.journal.log import Log
from branchwork.journal.undo import snapshots_of, what_was_asked
from branchwork.workspace.history.snapshots import Snapshots
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.writing import Writing

INCOMPLETE = "diff and undo may be incomplete"

_NAMED = 10
_WAY_ON = "Then resume, or work with no way back: --no-snapshots"
_REDO = "Its changes to the files were undone, so it is done again."


class Checkpoints:
    """The snapshots of a run that is at work. It pauses before it would write over what is not saved."""

    def __init__(self, log: Log, workspace: Workspace) -> None:
        self._log, self._state, self._workspace = log, log.state, workspace
        workspace.show_what_is_named(lambda: what_was_asked(log.state))

    async def due_with(self, event: ev.Event) -> ev.SnapshotTaken | None:
        """One is due as a subtask first starts, and as it ends."""
        state = self._state
        starts = isinstance(event, ev.Began) and event.stage in ("plan", "execute")
        starts |= isinstance(event, ev.Copied | ev.Forked)
        if starts and event.task not in state.snapshots_before:
            taken = await (self._take() if state.snapshots_before else self._first())
            return (
                ev.SnapshotTaken(task=event.task, when="before", id=taken, then=self._who_writes()) if taken else None
            )
        if isinstance(event, ev.TaskDone | ev.TaskFailed):
            taken = await self._take()
            new = taken and taken != state.snapshots_after.get(event.task)
            if taken and new:
                return ev.SnapshotTaken(task=event.task, when="after", id=taken, then=self._who_writes())
        return None

    @asynccontextmanager
    async def during(self, task: str, writing: Writing) -> AsyncIterator[None]:
        """A snapshot on each side saves what it may overwrite, and tells its changes from the user's."""
        if not keeps_snapshots(self._state):
            yield
            return
        writers, was_the_users = self._workspace.writers, self._who_writes() == "user"
        writers[writing] = task
        for each in writers if len(writers) > 1 else ():  # Each may see the other's changes.
            each.only = None
        try:
            before = await self._save(writing, was_the_users)
        except BaseException:
            del writers[writing]
            raise
        try:
            yield
        except (Exception, asyncio.CancelledError):
            with suppress(JournalError):  # The run may be in other hands.
                await self._close(task, writing, before)
            raise
        else:
            await self._close(task, writing, before)
        finally:
            writers.pop(writing, None)

    async def _save(self, writing: Writing, was_the_users: bool) -> str:
        workspace, saves = self._workspace, None
        # What has changed up to now is the work of whoever has been writing the longest, if it is the run's at all.
        task = next(iter(workspace.writers.values()))
        try:
            taken = await workspace.light_snapshot() or ""
            if writing.replaces and await workspace.keep_also(writing.replaces):
                # The file's coming into view is no part of the run's work.
                self._log.record(ev.Checkpoint(task=task, when="step", id=taken, then="user"))
                saves = encodable(writing.replaces)
            if saves or (was_the_users and taken != latest(self._state)):  # A large file of theirs is kept too.
                taken = await workspace.snapshot() or ""
        except JournalError as error:
            raise Pause("snapshot", f"{error}. {_WAY_ON}") from error
        self._log.record(ev.Checkpoint(task=task, when="step", id=taken, then=self._who_writes(), saves=saves))
        return taken

    async def _close(self, task: str, writing: Writing, before: str) -> None:
        workspace, unsure = self._workspace, tuple[str, ...]()
        try:
            taken = await workspace.light_snapshot() or ""
            if taken != before and writing.leaves_doubt:
                changes = await workspace.changes_between(before, taken)
                unsure = writing.unsure(workspace.folder.root, (*changes.created, *changes.changed))
        except JournalError as error:
            self._log.warn(f"{error}; {INCOMPLETE}")
            return self.wrote(task)
        del workspace.writers[writing]
        return self._log.record(ev.Checkpoint(task=task, when="step", id=taken, then=self._who_writes(), unsure=unsure))

    def wrote(self, task: str) -> None:
        """With no snapshot to close it, the run's writing cannot be told from the user's."""
        if keeps_snapshots(self._state):
            self._log.record(ev.Checkpoint(task=task, when="step", id="", then="unknown"))

    def work_between(self, before: str, now: str) -> list[tuple[str, str]]:
        return work_between(self._state, before, now)

    def _who_writes(self) -> ev.Writer:
        kinds = {writing.kind for writing in self._workspace.writers}
        if kinds & {"tool", "check"}:
            return "run"
        if "model" in kinds or ("person" in kinds and self._state.limits.parallel > 1):
            return "unknown"
        if kinds and "person" not in kinds:
            return "run"
        return "unknown" if any(self._workspace.sandbox.background.values()) else "user"

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """While an agent waits for a person, what changes is that person's doing."""
        try:
            writers = list(self._workspace.writers.values())
            async with self.during(writers[0], Writing("person")) if writers else nullcontext():
                yield
        finally:
            self._workspace.touch()
            self._workspace.writes += 1

    async def _first(self) -> str | None:
        try:
            taken = await self._workspace.snapshot()
        except JournalError as error:
            raise Pause("snapshot", f"{error}. {_WAY_ON}") from error
        if unkept := self._workspace.not_kept:
            self._log.warn(f"too large to keep, or unreadable, so a change there cannot be undone: {some(unkept)}")
        return taken

    async def _take(self) -> str | None:
        try:
            return await self._workspace.snapshot()
        except JournalError as error:
            self._log.warn(f"{error}; {INCOMPLETE}")
            return None


def keeps_snapshots(state: RunState) -> bool:
    return bool(state.settings.get("snapshots", True)) and ROOT in state.snapshots_before


def account(snapshots: Snapshots, state: RunState, last: ev.Event) -> tuple[ev.FileChanges, list[str]]:
    """The files that the run has changed up to the snapshot of its `last` event, and warnings of what it destroyed."""
    snapshots.rest()
    harm = snapshots.harm(Attribution(state, last).of(below(state, ROOT)))
    warnings = [f"changed or removed, and no copy was kept: {some(harm.lost)}"] if harm.lost else []
    if harm.history:
        warnings.append(f"version history was removed; `branchwork undo` brings back {some(harm.history)}")
    return ev.FileChanges(**asdict(harm.changes)), warnings


async def stopping(state: RunState, home: Path) -> list[ev.Event]:
    """The events with which a run that has not ended leaves the workspace to the user."""

    def events() -> list[ev.Event]:
        snapshots = snapshots_of(home, state)
        try:
            stop = ev.Checkpoint(task=task_at_work(state), when="stop", id=snapshots.take().id)
            files, warnings = account(snapshots, state, stop)
        except JournalError as error:
            return [ev.Warned(text=f"{error}; {INCOMPLETE}")]
        return [*(ev.Warned(text=text) for text in warnings), stop.model_copy(update={"files": files})]

    return await asyncio.to_thread(events) if keeps_snapshots(state) else []


async def starting(state: RunState, home: Path) -> list[ev.Event]:
    """The event that keeps what changed while the run was stopped. Raises JournalError if that cannot be kept."""
    if ROOT not in state.snapshots_before:
        return []
    now = await asyncio.to_thread(snapshots_of(home, state).take)
    return [found(state, now.id)] if now.id != Attribution(state).latest else []


def may_have_changed(state: RunState, found: Sequence[ev.Event] | None) -> bool:
    """Whether the files may differ from those that the run left. `found` is from `starting`, or None without snapshots.

    Work that waits for an answer is then taken to stand, or each resume would start it again and ask anew.
    """
    if found is None:
        return not state.questions
    return bool(found) or any(isinstance(event, ev.UndoEnded) for event in state.file_events[-1:])


def redoing(state: RunState, asked: ev.Retried | None) -> list[ev.Retried]:
    """The retry that was `asked` for, and one for each other subtask that would stay done without its files."""
    undone, tree = Attribution(state).undone.tasks, state.tree.copy()
    events = [asked] if asked else []
    again = set(retry(tree, tree[asked.task]) if asked else ())
    for task in list(tree.walk()):
        if task.id in undone and task.id not in again and task.status in ("done", "doing") and not task.deleted:
            again.update(retry(tree, task))
            events.append(ev.Retried(task=task.id, note=_REDO))
    return events


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
