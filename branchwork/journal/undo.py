"""What `diff`, `undo` and `revert` do with a run's snapshots."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal, NamedTuple

from branchwork.config.markdown import boxes
from branchwork.data_structure.result import undos_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import Attribution, Lack, Maker, Span, below, found, joined, with_work
from branchwork.data_structure.run.retry import retry
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.errors import BranchworkError, UsageError
from branchwork.journal.records import Records
from branchwork.workspace.history.diff import FileDiff
from branchwork.workspace.history.merging import Conflict
from branchwork.workspace.history.snapshots import Restored, Rewind, Snapshots

Confirm = Callable[[Sequence[str]], bool]
"""Hears, before anything changes, of the files that would lose edits which may not be the run's. It may raise.

An undo takes those back only if it gives True. A revert takes back everything.
"""


class ChangedLines(NamedTuple):
    """`ignored` sums up in one line what else changed, if git ignores any of it."""

    files: Sequence[FileDiff] = ()
    ignored: str = ""


class Conflicts(BranchworkError):
    """The run's changes cannot be taken out of these files without losing later ones. Nothing was changed."""

    code = "conflict"

    def __init__(self, conflicts: Sequence[Conflict], way_on: str) -> None:
        paths = ", ".join(conflict.path for conflict in conflicts[:20])
        super().__init__(
            f"nothing was changed: later edits clash with the run's in {paths}. Take the run's part out of those by "
            f"hand and try again, or give up the later edits with `{way_on}`"
        )
        self.conflicts = conflicts


def snapshots_of(home: Path, state: RunState) -> Snapshots:
    return Snapshots(home, Path(state.start.workspace), lambda: what_was_asked(state))


def what_was_asked(state: RunState) -> list[str]:
    """The texts that bring an ignored file into sight by naming it."""
    tasks = list(state.tree.walk())
    milestones = [milestone for task in tasks for milestone in task.milestones]
    files = [f"./{milestone.file}" for milestone in milestones if milestone.file]
    files += (f"`{path}`" for path in (state.start.under_review.ignored if state.start.under_review else ()))
    return [*(task.goal for task in tasks), *state.steering, *(each.describe() for each in milestones), *files]


def diff(home: Path, state: RunState, task: str = ROOT) -> str:
    """What the run, or one subtask, changed. While the run is at work, or if it was killed, that is up to now."""
    _before(state, task)
    snapshots = snapshots_of(home, state)
    return snapshots.net_diff(_up_to_now(snapshots, state).of(below(state, task)))


def file_diffs(
    home: Path, state: RunState, task: str = ROOT, up_to_now: bool = True, paths: Collection[str] | None = None
) -> ChangedLines:
    """As `diff`, but it leaves no file out and counts every line. With `paths`, for those files alone."""
    _before(state, task)
    snapshots = snapshots_of(home, state)
    spans = (_up_to_now(snapshots, state) if up_to_now else Attribution(state)).of(below(state, task))
    ignored = snapshots.out_of_sight(snapshots.net_changes(spans)) if paths is None else ""
    return ChangedLines(snapshots.file_diffs(spans, paths), ignored.strip().removeprefix("[").removesuffix("]"))


def changed_files(home: Path, state: RunState, task: str = ROOT, up_to_now: bool = True) -> ev.FileChanges:
    snapshots = snapshots_of(home, state)
    attribution = _up_to_now(snapshots, state) if up_to_now else Attribution(state)
    return ev.FileChanges(**asdict(snapshots.in_sight(snapshots.net_changes(attribution.of(below(state, task))))))


def _up_to_now(snapshots: Snapshots, state: RunState) -> Attribution:
    attribution = Attribution(state)
    unfinished = attribution.in_hand and attribution.latest and Path(state.start.workspace).is_dir()
    return Attribution(state, found(state, snapshots.take().id)) if unfinished else attribution


def undo(records: Records, state: RunState, task: str = ROOT, confirm: Confirm = lambda _: False) -> Restored:
    """Take back what the run, or one subtask, changed, and keep every other change."""
    with records.hold_workspace(Path(state.start.workspace)), records.hold_run(state.id):
        records.catch_up(state)
        _before(state, task)
        return _undo(records, state, task, below(state, task), confirm)


def undo_for_retry(records: Records, state: RunState, task: str) -> Restored:
    """Take back the changes of all that a retry will do again. The caller holds the run and the workspace."""
    _before(state, task)
    tree = state.tree.copy()
    return _undo(records, state, task, retry(tree, tree[task]), lambda _: False)


def _undo(records: Records, state: RunState, task: str, tasks: Collection[str], confirm: Confirm) -> Restored:
    snapshots = snapshots_of(records.home, state)
    saved = snapshots.save()
    attribution = Attribution(state, found(state, saved))
    spans = [span for span in attribution.standing if span.is_work_of(tasks)]
    plan = snapshots.plan_undo(saved, joined(spans), state.id)
    if plan.conflicts:
        raise Conflicts(plan.conflicts, f"branchwork revert {state.id}{'' if task == ROOT else f' --task {task}'}")
    unsure = touched(snapshots, plan, spans, "unknown")
    spared = unsure if unsure and not confirm(unsure) else []
    # While any of their files is spared, the spans are still there for a later undo to take back.
    taken_back = attribution.undone.spans.union(span.seq for span in spans if not spared)
    undone = Lack(attribution.undone.tasks | with_work(state, tasks), taken_back)
    restored = _carry_out(records, state, snapshots, plan.sparing(set(spared)), "undo", task, undone)
    notes = [f"{path} (it may hold changes of yours; `branchwork undo --yes` takes those back too)" for path in spared]
    return replace(restored, staying=(*notes, *restored.staying))


def revert(
    records: Records, state: RunState, task: str = ROOT, snapshot: str | None = None, confirm: Confirm = lambda _: True
) -> Restored:
    """Put the whole workspace back to before the run or a subtask, or to a snapshot."""
    with records.hold_workspace(Path(state.start.workspace)), records.hold_run(state.id):
        records.catch_up(state)
        target, snapshots = snapshot or _before(state, task), snapshots_of(records.home, state)
        plan = snapshots.plan_revert(snapshots.save(), target, Attribution(state).saved_after(target))
        attribution = Attribution(state, found(state, plan.saved))
        undone = attribution.lacking_in(target)
        going = [span for span in attribution.standing if span.seq in undone.spans]
        confirm(touched(snapshots, plan, going, "user", "unknown"))
        if not attribution.knows(target):  # It may hold any of the changes, so a later undo has to try them all.
            undone = Lack(undone.tasks)
        return _carry_out(records, state, snapshots, plan, "revert", task, undone)


def touched(snapshots: Snapshots, plan: Rewind, spans: Sequence[Span], *makers: Maker) -> list[str]:
    """The files that the plan changes, of those that these makers changed within the spans, or may have."""
    theirs = joined(span for span in spans if span.by in makers)
    edited = {path for span in theirs for path in snapshots.changes(*span).paths}
    edited.update(path for span in spans for path in span.unsure)
    return sorted(edited.intersection(plan.changes.paths))


def _carry_out(
    records: Records,
    state: RunState,
    snapshots: Snapshots,
    plan: Rewind,
    command: Literal["undo", "revert"],
    task: str,
    undone: Lack,
) -> Restored:
    """The way back is in the journal before the first file is touched."""
    lease, tasks = records.journal.lease(state.id), tuple(sorted(undone.tasks))

    def record(*events: ev.Event) -> None:
        records.journal.append(lease, events)
        records.catch_up(state)

    if (
        plan.is_idle
        and undone.tasks == Attribution(state).undone.tasks
        and all(each.finished for each in undos_of(state)[-1:])
    ):
        return snapshots.rewind(plan)
    record(found(state, plan.saved), ev.UndoStarted(task=task, command=command, saved=plan.saved, undone=tasks))
    restored = snapshots.rewind(plan)
    if not restored.failed:
        _untick(state, undone.tasks)
        record(ev.UndoEnded(task=task, id=snapshots.take().id, undone=tasks, taken_back=tuple(sorted(undone.spans))))
    return restored


def _untick(state: RunState, undone: Collection[str]) -> None:
    """A tick is no part of a subtask's change, so it follows here what the workspace has lost or regained."""
    if not (listed := state.start.task_list):
        return
    file, lacked = boxes.list_file(listed, state.start.workspace, bool(state.start.branch)), Attribution(state).undone
    for task, item in listed.items.items():
        parts = below(state, task)
        if state.tree[task].status == "done" and not parts.isdisjoint([*undone, *lacked.tasks]):
            with suppress(OSError):
                boxes.set_boxes(file, item.boxes, ticked=parts.isdisjoint(undone))


def _before(state: RunState, task: str) -> str:
    if task not in state.tree.tasks:
        raise UsageError(f"run {state.id} has no subtask {task!r}; `branchwork show` lists them")
    if task not in state.snapshots_before:
        subject = f"run {state.id}" if task == ROOT else f"subtask {task}"
        raise UsageError(f"{subject} has no snapshot: it never started, or snapshots were off")
    return state.snapshots_before[task]
