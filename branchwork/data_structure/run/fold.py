"""How each event changes the state of a run."""

from collections.abc import Iterable

from branchwork.data_structure.edits import Split, apply_edit
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.backlog import apply_backlog
from branchwork.data_structure.run.folding.branch import apply_branch
from branchwork.data_structure.run.folding.conversations import apply_conversation
from branchwork.data_structure.run.folding.effects import hold_back, spend, stop_clock, warn
from branchwork.data_structure.run.folding.hunting import apply_hunting
from branchwork.data_structure.run.folding.notes import apply_notes
from branchwork.data_structure.run.folding.person import apply_person
from branchwork.data_structure.run.folding.progress import apply_progress, apply_verification
from branchwork.data_structure.run.folding.provider import apply_provider
from branchwork.data_structure.run.folding.side_by_side import apply_side_by_side
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.tree import Tree
from branchwork.data_structure.verdicts import Verification

# Looked up by type: each `isinstance` that fails is slow on these classes, and every event would meet a dozen.
_FROM_OUTSIDE = {ev.RunResumed, ev.Interrupted, ev.UndoStarted, ev.UndoEnded, ev.WorkspaceMoved}
_FROM_OUTSIDE |= {ev.Committed, ev.BranchMoved}
_IN_TRAIL = {ev.SnapshotTaken, ev.UndoStarted, ev.UndoEnded, ev.RunResumed, ev.RunEnded, ev.Interrupted}


def fold(run_id: str, events: Iterable[ev.Event]) -> RunState:
    """The state after these events, the first of which starts the run."""
    remaining = iter(events)
    start = next(remaining, None)
    if not isinstance(start, ev.RunStarted):
        raise LookupError("its first event is missing")
    tree = Tree.for_goal(start.goal, start.milestones, start.each_subtask)
    state = RunState(run_id, start, tree, start.limits, start.settings, start.protected, start.seq, start.time)
    state.branch.tip = start.branch.base if start.branch else ""
    state.proof_files = start.proof_files
    state.notebook.notes += [f"[run {run.id}] {run.notes}" for run in start.earlier[-1:] if run.notes]
    if start.under_review:
        tree.root.status, tree.root.expand, tree.root.submitted, tree.root.started = "doing", False, True, True
    if start.subtasks:
        apply_edit(tree, Split(target=ROOT, subtasks=start.subtasks), "person")
        state.review.due = True
    for task, item in start.task_list.items.items() if start.task_list else ():
        tree[task].wave, tree.ancestors(tree[task])[0].holds_list = item.wave, True
    for event in remaining:
        apply(state, event)
    return state


def apply(state: RunState, event: ev.Event) -> None:
    """Change the state in place: a copy for each event would make a long run slow."""
    if state.status == "running" and not state.waits_for_person and not _from_outside(event):
        state.seconds += max(0.0, event.time - state.time)
    state.seq, state.time = event.seq, event.time
    _apply_workspace(state, event)
    apply_provider(state, event)
    if state.start.branch:
        apply_branch(state, event)
    if state.ended and isinstance(event, ev.Dropped):
        state.status, state.cancelled = "paused", False
    if state.ended and not isinstance(event, ev.RunResumed | ev.Warned | ev.SnapshotTaken | ev.Spent):
        # A parallel step may have landed after the end. It was paid for, but its subtask has been wound up.
        if isinstance(event, ev.Replied):
            spend(state, event.task, event.ability, event.reply.usage)
        return
    if state.review.history and _is_work(event):
        state.review.history = []
    # Undo can take away the subtask that a last event of the review is about.
    task = state.tree.tasks.get(event.task) or state.tree.root
    task = task.rivals[event.rival - 1] if 0 < event.rival <= len(task.rivals) else task
    for part in (
        apply_conversation,
        apply_progress,
        apply_verification,
        apply_hunting,
        apply_side_by_side,
        apply_person,
        apply_backlog,
        apply_notes,
        _apply_run,
    ):
        if part(state, task, event):
            return


def _from_outside(event: ev.Event) -> bool:
    """These can come long after a run was killed, and that was no time at work."""
    return type(event) in _FROM_OUTSIDE or (isinstance(event, ev.Checkpoint) and event.when == "start")


def _apply_workspace(state: RunState, event: ev.Event) -> None:
    """This holds for a run that has ended, too."""
    match event:
        case ev.WorkspaceMoved():
            state.start = state.start.model_copy(update={"workspace": event.workspace})
        case ev.Checkpoint(when="stop" | "start") | ev.Checkpoint(then=str()):
            state.file_events.append(event)
            state.files = event.files or state.files
        case _ if type(event) in _IN_TRAIL:
            state.file_events.append(event)


def _verify_afresh(state: RunState, restarts: int = 0) -> None:
    root = state.tree.root
    if root.submitted and root.status != "failed":
        root.status, root.verdicts, root.conversations = "split" if root.children else "doing", {}, {}
        root.hunt = root.hunt.afresh()
        state.verification = Verification(answered_by=state.verification.answered_by, restarts=restarts)


def _is_work(event: ev.Event) -> bool:
    """Undo puts back a whole tree, so it must not reach back past work, which a parallel step can land at any time."""
    if isinstance(event, ev.Began | ev.PlanEdited):
        return event.stage not in (None, "refine")
    if isinstance(event, ev.Copied | ev.Merged | ev.MergeRefused | ev.Forked | ev.Chosen | ev.Mapped):
        return True
    if isinstance(event, ev.Confirmed | ev.HuntBegan | ev.Examined | ev.HuntEnded | ev.SentBack | ev.FixPlanned):
        return True
    if isinstance(event, ev.Blocked | ev.Dropped):
        return True
    return isinstance(
        event,
        ev.Submitted | ev.Checked | ev.AttemptFailed | ev.TaskDone | ev.TaskFailed | ev.Reflected | ev.PlanningFailed,
    )


def _apply_run(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.RunResumed():
            state.status, state.message, state.turn = "running", "", event.seq
            state.limits, state.settings, state.files = event.limits, event.settings, None
            state.protected, state.usage_at_progress = event.protected | state.protected, state.usage
            state.breach = None  # A run is resumed only once its protected paths are as they were.
            # A question that still matters is asked again, under the same id, by the step that needs it.
            state.questions, state.asking = {each.id: each for each in state.blocked.values()}, set()
            if event.verify_afresh:
                _verify_afresh(state)
        case ev.VerificationRestarted():
            _verify_afresh(state, state.verification.restarts + 1)
        case ev.ProtectionBroken():
            state.breach = state.breach or event
        case ev.RunPaused():
            state.status, state.message, state.paused_for = "paused", event.message, event.reason
        case ev.RunEnded():
            state.status, state.message, state.files = event.status, event.message, event.files
            state.cancelled, state.unconfirmed = event.cancelled, frozenset(event.unconfirmed)
            _wind_up(state)
        case ev.Warned():
            warn(state, event.text)
            state.warned[event.text] = event
        case ev.SnapshotTaken():
            for level in (task, *state.tree.ancestors(task)):
                if event.when == "before":
                    state.snapshots_before.setdefault(level.id, event.id)
                    state.snapshots_after.pop(level.id, None)
                else:
                    state.snapshots_after[level.id] = event.id
        case _:
            return False
    return True


def _wind_up(state: RunState) -> None:
    """A run that is cancelled ends with work under way."""
    root = state.tree.root
    for child in state.tree.children(root):
        hold_back(state.tree, child)
    if state.status == "failed":
        root.status, root.settled, root.conversations = "failed", True, {}
    for task_id in list(state.at_work):
        stop_clock(state, task_id)
    state.refinement = None
    for task in state.tree.workers():
        task.in_copy = False
    state.copies.clear()
    state.replan_after.clear()
    state.questions.clear()
    state.blocked, state.answered, state.to_skip = {}, {}, []
    state.actions.clear()
