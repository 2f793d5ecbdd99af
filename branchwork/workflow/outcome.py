"""How an attempt and a subtask end."""

from branchwork.agents.briefing.outline import result_so_far
from branchwork.checks import conflicts, held_out, verification_warnings
from branchwork.checks.audit import broken_by_merge, broken_promises
from branchwork.checks.baseline import any_turned, decisive_exits
from branchwork.checks.checker import Checker
from branchwork.checks.kinds import unmet
from branchwork.checks.values import BadValue, as_json
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip
from branchwork.data_structure.verdicts import Verdict

_NAMED = 10


async def conclude(state: RunState, task: Subtask, checker: Checker) -> list[ev.Event]:
    """Its milestones have been checked, or its children have ended badly."""
    children = state.tree.children(task)
    if failed := [child for child in children if child.status == "failed" and not child.excused][:_NAMED]:
        lines = (f"Subtask {each.id} ({each.name}) was left failed:\n{clip(each.failure, 1_000)}" for each in failed)
        return [ev.TaskFailed(task=task.id, evidence="\n".join(lines))]
    if missing := unmet(task.outcomes) or (task.hunt.objection if task.id != ROOT else ""):
        return [_failure(state, task, missing)]
    if task.rival:
        await checker.require_protection()
        return [ev.RivalEnded(task=task.id)]
    if task.merged and task.submitted and (failed_now := await broken_by_merge(checker, task)):
        return [ev.Checked(task=task.id, verdicts=failed_now)]
    if any(child.lost for child in children):
        return [ev.TaskFailed(task=task.id, evidence="Some of its subtasks were skipped.")]
    if task.id == ROOT:
        news, missing = list[ev.Event](), _against_the_goal(state) or await conflicts.unresolved(state, checker.ask)
    else:
        news, missing = await broken_promises(checker, task)
    if missing:
        return [*news, _failure(state, task, missing)]
    await checker.require_protection()
    result, schema = result_so_far(state.tree, task), state.tree.returns(task)
    try:
        done = ev.TaskDone(task=task.id, result=as_json(result, schema) if schema else result)
    except BadValue as error:
        return [*news, _failure(state, task, str(error))]
    if task.id != ROOT:
        return [*news, done]
    checks_vouch = not state.found_met and await any_turned(checker)
    turned = [ev.CheckTurned(exits=await decisive_exits(checker))] if checks_vouch else []
    return [*_judged_with_the_goal(state), *turned, done]


def _failure(state: RunState, task: Subtask, evidence: str) -> ev.Event:
    """Where one subtask did all the work and gave the answer, another attempt comes before a repair of the plan."""
    if state.start.under_review and not task.children and task.id == ROOT:
        return ev.TaskFailed(evidence=evidence)
    lone = state.lone_answerer if task.id == ROOT else None
    if lone and state.tree[lone].failed_attempts + 1 < state.limits.max_attempts:
        return ev.AttemptFailed(task=lone, evidence=evidence)
    return (ev.TaskFailed if task.status == "split" else ev.AttemptFailed)(task=task.id, evidence=evidence)


def _against_the_goal(state: RunState) -> str:
    found = state.verification
    if found.verdict and found.verdict.outcome == "failed":
        return f"The checks pass, but the evaluator found that the goal is not met:\n{found.verdict.evidence}"
    # Only an evaluator can overrule an earlier one.
    if not state.found_met and (lapsed := verification_warnings.lapsed(state)):
        return "\n".join(lapsed)
    return found.fault or ("" if all(each.met for each in found.held_out or ()) else held_out.FAILED)


def _judged_with_the_goal(state: RunState) -> list[ev.Event]:
    goal = state.verification.verdict or state.tree.root.outcomes[0][1]
    judged, events = Verdict(outcome="judged", evidence="Judged with the goal."), list[ev.Event]()
    for task in state.tree.children(state.tree.root) if goal.outcome == "judged" else ():
        places = [place for place, (_, verdict) in enumerate(task.outcomes) if verdict.outcome == "open"]
        if places and task.status == "done":
            events.append(ev.Checked(task=task.id, verdicts=dict.fromkeys(places, judged)))
    return events


def last_attempt_fails(state: RunState, event: ev.Event) -> ev.Event:
    """With no attempt left, a failed attempt is a failed subtask. A rival has just one attempt."""
    if isinstance(event, ev.AttemptFailed | ev.TaskFailed) and event.rival:
        return ev.RivalEnded(task=event.task, rival=event.rival, failure=event.evidence or "It failed.")
    if isinstance(event, ev.AttemptFailed) and state.tree[event.task].failed_attempts + 1 >= state.limits.max_attempts:
        return ev.TaskFailed(task=event.task, evidence=event.evidence)
    return event
