"""How a run ends, whether it is finished or cancelled, and whichever process ends it."""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

from branchwork.agents.briefing import outline
from branchwork.checks import protection, verification_warnings
from branchwork.checks.files_state import files_state
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import task_at_work
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.tree import Tree
from branchwork.errors import JournalError
from branchwork.journal.base import Busy, LeaseLost
from branchwork.journal.log import Log
from branchwork.journal.records import Records
from branchwork.journal.undo import snapshots_of
from branchwork.workflow.checkpoints import INCOMPLETE, account, keeps_snapshots
from branchwork.workflow.status import status_of
from branchwork.workspace.worktrees import clear_away

CANCELLED = "The run was cancelled."

MOST_RESTARTS = 2

_NAMED = 10
_LEAVING_SECONDS = 3


async def end(state: RunState, home: Path, cancelled: bool = False) -> list[ev.Event]:
    """The last events of a run. No step may be at work, since this takes the last snapshot and removes the copies.

    If the files are no longer those that the goal passed on, it is verified again instead.
    """
    found, passed = state.verification, state.tree.root.status == "done" and not state.breach and not cancelled
    moved = passed and bool(found.files) and found.files != await files_state(state)
    if moved and found.restarts < MOST_RESTARTS:
        return [ev.VerificationRestarted()]
    return await asyncio.to_thread(_last_events, state, home, cancelled, moved)


def cancel(records: Records, run: str) -> None:
    """End a run as failed, from outside it. Its driver does so if it has one, and otherwise this does."""
    records.require_open(run)
    if _cancel_if_free(records, run):
        return
    records.journal.post(run, InboxMessage(kind="cancel"))
    # A driver that has just paused holds the run a little longer, and reads no more letters.
    deadline = time.monotonic() + _LEAVING_SECONDS
    while records.summary(run).status == "paused" and time.monotonic() < deadline:
        _cancel_if_free(records, run)


def _cancel_if_free(records: Records, run: str) -> bool:
    """Workers hold no lock. The new lease ends theirs, and they drop their steps."""
    with suppress(Busy), records.hold_run(run):
        on_workers = records.journal.settings(run).get("temporal")
        while True:
            with suppress(LeaseLost):
                lease, state = records.journal.lease(run), records.state(run)
                if not state.ended:
                    idle = [ev.Interrupted()] if state.status == "running" and not on_workers else []
                    last = _last_events(state, records.home, cancelled=True)
                    Log(state, records.journal, lease, None).record(*idle, *last)
                return True
    return False


def _last_events(state: RunState, home: Path, cancelled: bool, moved: bool = False) -> list[ev.Event]:
    failure = state.breach.evidence if state.breach else ""
    root, snapshot, files = Path(state.start.workspace), [], None
    (before, inputs), originals = protection.then_and_now(state.start, root), state.verification.originals
    harmless = originals.files if originals and not originals.failure else ()
    doubts = [*protection.tampering(before, inputs, harmless), *verification_warnings.for_user(state)]
    warnings, last = list(doubts), None
    if keeps_snapshots(state):
        try:
            snapshots = snapshots_of(home, state)
            last = ev.SnapshotTaken(task=task_at_work(state), when="after", id=snapshots.take().id)
            snapshot = [last] if last.id != state.snapshots_after.get(ROOT) else []
            files, harm = account(snapshots, state, last)
            warnings += harm
        except JournalError as error:
            warnings.append(f"{error}; {INCOMPLETE}")
    unmerged = {task: name for task, name in state.copies.items() if task in state.tree.tasks}
    for task, folder in clear_away(home, state.id, unmerged).items():
        warnings.append(f"the work of subtask {task} was not merged into the workspace; its copy is kept in {folder}")
    if state.steering_waits:
        warnings.append(f"the run ended before it could act on your message: {one_line(state.steering[-1], 200)}")
    status, why = status_of(state, files_kept_still=not moved)
    if status != "failed" and not failure and not cancelled:
        warnings += outline.dropped(state.tree.walk())
        ended = ev.RunEnded(status=status, message=why, files=files)
    else:
        message = CANCELLED if cancelled else failure or _account(state.tree, state.limits)
        unconfirmed = () if state.verification.audited else _checked_before(state, last)
        ended = ev.RunEnded(status="failed", message=message, files=files, cancelled=cancelled, unconfirmed=unconfirmed)
    warned = [ev.Warned(text=text, about_checks=text in doubts) for text in warnings if text not in state.warnings]
    return [*warned, *snapshot, ended]


def _checked_before(state: RunState, last: ev.SnapshotTaken | None) -> tuple[str, ...]:
    """The subtasks that were checked on other files than the run's `last`, or may have been."""
    same = set()
    if last:
        same = {task for task, id in state.snapshots_after.items() if id == last.id}
        same |= {last.task, *(level.id for level in state.tree.ancestors(state.tree[last.task]))}
    return tuple(task.id for task in state.tree.walk() if task.verdicts and task.id not in same)


def _has_failed(task: Subtask) -> bool:
    return task.status == "failed" and not task.excused


def _account(tree: Tree, limits: Limits) -> str:
    """Which milestones failed, with the evidence, and what was achieved."""
    tasks = list(tree.walk())
    causes = [task for task in tasks if _has_failed(task) and not any(map(_has_failed, tree.children(task)))]
    lines = [
        f"{'The goal' if task.id == ROOT else f'Subtask {task.id} ({task.name})'} failed. {clip(task.failure, 1_000)}"
        for task in causes[:_NAMED]
    ]
    if any(task.submitted and task.attempts and task.failed_attempts + 1 >= limits.max_attempts for task in causes):
        lines.append(f"No attempts were left; --max-attempts raises the limit of {limits.max_attempts}.")
    if any(task.stuck for task in tasks):
        lessons = [task.lesson for task in tasks if task.lesson]
        lines.append(f"Repairs were getting nowhere, so it needs your help. {lessons[-1] if lessons else ''}".strip())
    done = [task for task in tasks if task.status == "done"]
    for label, chosen in (
        ("Achieved", [task for task in done if not any(child.status == "done" for child in tree.children(task))]),
        ("Dropped after failing", [task for task in tasks if task.deleted and task.failure]),
        ("Not started", [task for task in tasks if task.status == "skipped" and not task.deleted]),
    ):
        names = [f"{task.id} {one_line(task.name, 60)}" for task in chosen[:_NAMED]]
        more = f" and {len(chosen) - _NAMED} more" if len(chosen) > _NAMED else ""
        if names or label == "Achieved":
            lines.append(f"{label}: {', '.join(names) or 'nothing'}{more}.")
    return "\n".join(lines)
