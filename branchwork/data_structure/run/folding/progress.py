"""How results, verdicts and edits of the plan change a run's state."""

from branchwork.data_structure.conversation import CallResult
from branchwork.data_structure.edits import apply_edit, reopen_ancestors
from branchwork.data_structure.questions import Revision
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.backlog import forget_settled_questions
from branchwork.data_structure.run.folding.effects import hold_back, remember_for_undo, stop_clock, warn
from branchwork.data_structure.run.mapping import excuse, map_over
from branchwork.data_structure.run.stall_detection import first_to_fail, is_mended
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip
from branchwork.data_structure.verdicts import Verification

_KEPT_TRACE = 1_500
_KEPT_REVISIONS = 5
_REVISION_TEXT = 4_000


def apply_progress(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.Submitted():
            # A reply in `text` mode is shown little of the turns before it, so findings would not reach it there.
            in_text = task.attempt and any(turn.mode == "text" for turn in task.attempt.turns[-1:])
            task.last_attempt, task.hunt = None if in_text else task.attempt, task.hunt.again()
            task.close_conversations()
            task.served = task.background
            task.result, task.replan, task.submitted = event.result, event.replan, True
            task.merged = False
            state.actions[task.id] = "checking"
            if task.id == ROOT:
                state.verification = Verification(answered_by=state.answer.task if state.answer else None)
            state.answer = event if event.answer else None
        case ev.AttemptFailed():
            task.close_conversations()
            if task.status == "done":
                task.status, task.stale = "doing", {}
                reopen_ancestors(state.tree, task)
                state.actions.pop(ROOT, None)
            task.failure, task.submitted = event.evidence, False
            task.failed_attempts += 1
            task.hunt = task.hunt.afresh()
        case ev.BackgroundChanged():
            task.background = event.running
            if event.interrupted:
                task.failure, task.submitted, task.conversations = event.interrupted, False, {}
        case ev.TaskDone():
            task.status, task.result, task.failure = "done", event.result, ""
            if not state.answer:  # The subtask that gave the answer is judged with the goal, on all of its trace.
                task.trace = clip(task.trace, _KEPT_TRACE)
            if state.tree.root.children != (task.id,):
                task.last_attempt = None
            task.typed = bool(task.template or state.tree.returns(task))
            state.stalls.done(state.tree, task)
            state.unverified = {key: at for key, at in state.unverified.items() if state.tree[key].status == "doing"}
            state.usage_at_progress = state.usage
            if state.repairs and is_mended(state.tree, task):
                state.repairs = 0
            if any(milestone.keep for milestone in task.written):
                state.kept[task.id] = state.tree.in_item(task)
            always = state.limits.replan == "always" and task.item is None
            if task.id != ROOT and task.submitted and (task.replan or always):
                state.replan_after.append(task.id)
            stop_clock(state, task.id)
        case ev.TaskFailed():
            task.close_conversations()
            task.status, task.failure, task.lesson = "failed", event.evidence, None
            # A split subtask can fail its checks with no attempt made, and a failure is repaired, never skipped.
            state.tree.start(task)
            excuse(state.tree, task)
            stop_clock(state, task.id)
        case ev.TaskSkipped():
            hold_back(state.tree, task)
        case ev.Reflected():
            task.lesson, task.conversations = event.lesson, {}
            state.actions.pop(task.id, None)
        case ev.PlanEdited():
            _edit(state, event)
        case ev.Mapped():
            map_over(state.tree, task, event.items)
        case ev.PlanningFailed():
            task.expand = False
            task.reopen("todo")
        case ev.RefinementEnded():
            _end_refinement(state, task, event)
        case ev.RefinementRefused():
            task.settled = event.reason == "failure"
            state.actions.pop(task.id, None)
            if event.reason == "replan":
                state.replan_after.clear()
            if event.stuck:
                _give_up(state, task)
            warn(state, event.message)
        case _:
            return False
    return True


def apply_verification(state: RunState, task: Subtask, event: ev.Event) -> bool:
    verification = state.verification
    match event:
        case ev.BaselineTaken():
            state.baseline = event.verdicts
        case ev.Checked():
            task.verdicts = task.verdicts | event.verdicts
            task.close_conversation(event.conversation or "judge")
            verification.files = event.files or verification.files
            failed = {task.milestones[place]: each.outcome == "failed" for place, each in event.verdicts.items()}
            task.unmet = tuple(each for each, fails in (dict.fromkeys(task.unmet, True) | failed).items() if fails)
        case ev.Rechecked():
            for other, stale in event.stale.items():
                task.broke |= {(other, place) for place in stale if place not in state.tree[other].stale}
                state.tree[other].stale = stale
        case ev.Audited():
            verification.audited, verification.originals, verification.fault = True, event.originals, event.fault
            verification.packages, verification.inherited = event.packages, event.inherited
            verification.files = verification.files or event.files
            for each in state.tree.tasks.values():
                each.stale = event.stale.get(each.id, {})
        case ev.Verified():
            verification.verdict = event.verdict
            task.close_conversation(event.conversation or "judge")
        case ev.HeldOutChecked():
            verification.held_out = event.results
        case ev.CheckTurned():
            verification.turned, verification.exits = True, event.exits
        case _:
            return False
    return True


def _edit(state: RunState, event: ev.PlanEdited) -> None:
    if event.stage is None:
        remember_for_undo(state)
    known = len(state.tree.tasks)
    for edit in event.edits:
        apply_edit(state.tree, edit, event.author)
    if event.stage == "refine" and state.refinement and state.refinement.reason == "failure":
        for new in list(state.tree.tasks.values())[known:]:
            new.mends = first_to_fail(state.tree, state.tree[event.task])
    if event.stage == "plan":
        state.review.due = True
    elif event.stage == "refine" and state.refinement:
        state.refinement.made += event.edits
        state.refinement.conversation.add_result(CallResult(event.seq, event.reply, True, event.seq))
    for task_id in list(state.actions):
        refining = state.refinement and state.refinement.conversation.task == task_id
        if not refining and state.tree[task_id].status != "doing":
            del state.actions[task_id]
    for task_id in [key for key in state.at_work if state.tree[key].status in ("todo", "skipped")]:
        stop_clock(state, task_id)
    forget_settled_questions(state)


def _end_refinement(state: RunState, task: Subtask, event: ev.RefinementEnded) -> None:
    if refinement := state.refinement:
        task.settled |= refinement.reason == "failure" and task.status == "failed"
        state.replans += refinement.reason == "replan" and refinement.edits > 0
        for place in refinement.messages if event.answered else ():
            state.steering[place] = ""
        revision = Revision(
            round=state.review.round,
            reason=refinement.reason,
            task=task.id,
            cause=clip(refinement.cause, _REVISION_TEXT),
            reply=clip(event.message, _REVISION_TEXT),
            edits=refinement.made,
            answered=event.answered,
        )
        state.review.revisions = (*state.review.revisions, revision)[-_KEPT_REVISIONS:]
    if refinement and refinement.reason == "failure":
        state.answered.pop(task.id, None)
    state.refinement = None
    forget_settled_questions(state)
    state.review.due = True
    state.actions.pop(task.id, None)


def _give_up(state: RunState, task: Subtask) -> None:
    """What is left of the repairs that led here is not tried."""
    task.stuck = state.stalls.gave_up = True
    first = first_to_fail(state.tree, task)
    for other in state.tree.tasks.values():
        if other.mends == first and not other.started:
            hold_back(state.tree, other)
    state.tree.rearranged()
