"""Subtasks that work side by side: giving each a copy of the workspace, and merging it back."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from weakref import WeakKeyDictionary

from branchwork.agents.context import Events
from branchwork.agents.scratch import workspace_tools
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, encodable, one_line
from branchwork.journal.log import Log
from branchwork.tools.base import Tool
from branchwork.workflow.abandoning import must_finish
from branchwork.workflow.checkpoints import Checkpoints
from branchwork.workflow.schedule import next_steps
from branchwork.workflow.services import Services
from branchwork.workspace.history.merging import Conflict
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.worktrees import Worktrees
from branchwork.workspace.writing import Writing

_NAMED = 10
_LOST = "The copy of the workspace that it worked in is gone, and its changes with it."


class Copies:
    """Making a copy and merging one record their own events, before the next of either can begin."""

    def __init__(self, log: Log, services: Services, checkpoints: Checkpoints) -> None:
        self._log, self._state, self._workspace, self._checkpoints = log, log.state, services.workspace, checkpoints
        self._kept = Worktrees(services.workspace, services.settings.home, log.state.id)
        # Nobody can tell which files these use, and they would use the real ones.
        self._outside_tools = [name for name, tool in services.tools.items() if tool.source != "built-in"]
        self._all_tools = services.tools
        self._tools: WeakKeyDictionary[Workspace, dict[str, Tool]] = WeakKeyDictionary()
        for copy in services.workspace.open_copies.values():
            copy.touch()  # Another worker may have had the last turn.

    def workspace_of(self, task: Subtask) -> Workspace:
        """Where its steps work."""
        return self._kept.open(self._state.copies[task.worker]) if self.has_copy(task) else self._workspace

    def tools_of(self, copy: Workspace) -> dict[str, Tool]:
        """The run's tools, as they work in a copy."""
        if copy not in self._tools:
            moved = {each.name: replace(self._all_tools[each.name], run=each.run) for each in workspace_tools(copy)}
            self._tools[copy] = self._all_tools | moved
        return self._tools[copy]

    def has_copy(self, task: Subtask) -> bool:
        return task.in_copy and self._kept.exists(self._state.copies[task.worker])

    async def prepare(self, task: Subtask, starts_attempt: bool) -> bool:
        """Do what has to happen before the subtask's next step. False if there is nothing."""
        state, limits = self._state, self._state.limits
        if task.in_copy and not self.has_copy(task):
            await self.record([ev.MergeRefused(task=task.id, rival=task.rival, evidence=_LOST)])
            return True
        if task.in_copy or not starts_attempt or task.id == ROOT:
            return False
        carried = state.copies.get(task.worker)
        # Once its work is in the workspace, there is no clean slate for rivals to start from.
        forks = limits.best_of > 1 and not (carried or task.merged or task.rival)
        if not (forks or carried or len(next_steps(state)) > 1):
            return False
        if self._outside_tools and not carried:
            if forks:
                tools = one_line(", ".join(self._outside_tools), 100)
                self._log.warn(f"--best-of is ignored, since added tools ({tools}) cannot be kept to a copy")
            return False
        async with self._kept.held():
            await self._record([await self._make(task, limits.best_of if forks else 1, carried)])
        return True

    async def _make(self, task: Subtask, count: int, carried: str | None) -> ev.Event:
        self._workspace.touch()  # The user may have written since the latest snapshot.
        base = await self._kept.snapshot()
        through = count == 1 and not task.rival
        names = [await self._kept.make(base, through, carried) for _ in range(count)]
        if count > 1:
            return ev.Forked(task=task.id, names=tuple(names), base=base)
        return ev.Copied(task=task.id, rival=task.rival, name=names[0], base=base)

    async def merge(self, task: Subtask) -> Events:
        """All of its changes or, with a conflict, none. If this is killed, doing it again finishes the merge."""
        name = self._state.copies[task.worker]
        async with self._kept.held():
            must_finish()
            merge = await self._kept.compare(name)
            if merge.conflicts:
                refused = ev.MergeRefused(task=task.id, evidence=_explain(merge.conflicts))
                # A conflict is no fault of the subtask's, unless it comes more often than its neighbours explain.
                counts = task.conflicts >= self._state.limits.parallel
                return [refused, *([ev.AttemptFailed(task=task.id, evidence=refused.evidence)] if counts else [])]
            if merge.paths:
                async with self._workspace.writing(task.id, Writing("tool", only=merge.paths)):
                    await self._kept.write(name, merge)
            taken = await self._kept.snapshot() if merge.paths else None
            after = [ev.SnapshotTaken(task=task.id, when="after", id=taken)] if taken else []
            self._log.record(*after, ev.Merged(task=task.id))
        self._kept.release(name)
        return []

    async def record(self, events: Events) -> None:
        """With the snapshots that are due. No merge runs while one of those is taken and recorded."""
        async with self._kept.held() if self._state.copies and any(map(self._may_snapshot, events)) else nullcontext():
            await self._record(events)

    async def _record(self, events: Events) -> None:
        snapshots = [taken for event in events if (taken := await self._checkpoints.due_with(event))]
        in_use = set(self._state.copies.values())
        self._log.record(*snapshots, *events)
        for name in in_use.difference(self._state.copies.values()):
            self._kept.release(name)

    def _may_snapshot(self, event: ev.Event) -> bool:
        starts = isinstance(event, ev.Began) and event.task not in self._state.snapshots_before
        return starts or isinstance(event, ev.TaskDone | ev.TaskFailed)

    async def with_failed_work(self, task: Subtask, events: Events) -> Events:
        """What a failed subtask has written goes to the workspace too, as it would with no copy, for its repair."""
        if not self.has_copy(task) or [type(event) for event in events] != [ev.TaskFailed]:
            return events
        return [*(await self.merge(task))[:1], *events]


def _explain(conflicts: Sequence[Conflict]) -> str:
    shown = conflicts[:_NAMED]
    parts = [f"{each.path}: {each.reason}\n{clip(each.text, 2_400 // len(shown))}".strip() for each in shown]
    more = [f"... and {len(conflicts) - len(shown)} more files"] if len(conflicts) > len(shown) else []
    lead = (
        "Your work conflicts with changes made to the workspace meanwhile. The files below are now as the others left "
        'them ("ours"), without your change ("theirs"): read them, and make it again, on top of their work. '
        "Your changes to all other files are in place."
    )
    return encodable("\n".join([lead, *parts, *more]))
