"""The whole algorithm: given the state of a run, what comes next. Pure, so every runner and every resume agree."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from branchwork.checks.confirming import findings_to_confirm, proofs_to_confirm
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run.events import RefineReason
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask, worker_id
from branchwork.data_structure.verdicts import OPEN, Verification
from branchwork.functions.arguments import ARGUMENTS
from branchwork.workflow import turns

Action = Literal[
    "baseline",
    "plan",
    "map",
    "collect",
    "execute",
    "check",
    "audit",
    "confirm",
    "divide",
    "judge",
    "gather",
    "choose",
    "holdout",
    "conclude",
    "answer",
    "skip",
    "drop",
    "ask",
    "set_aside",
    "reflect",
    "refine",
    "review",
    "end",
]


@dataclass(frozen=True)
class Step:
    """At most one model call or tool call. A step that is `alone` may edit the tree, so nothing runs beside it."""

    action: Action
    task: str
    alone: bool = False
    reason: RefineReason = "failure"
    rival: int = 0
    conversation: str = ""
    """As in an event."""

    @property
    def worker(self) -> str:
        return worker_id(self.task, self.rival)


def next_steps(state: RunState) -> list[Step]:
    """What may be done now: one step for each subtask at work, and at most `parallel` subtasks."""
    root, refinement = state.tree.root, state.refinement
    review_due = state.limits.review and state.review.due
    if state.status != "running":
        return []
    if state.breach:
        return [Step("end", ROOT, alone=True)]
    if state.to_skip:
        return [Step("drop", state.to_skip[0], alone=True)]
    if unverified := turns.to_set_aside(state) or turns.left_unfinished(state, others_go_on=False):
        return [Step("set_aside", unverified, alone=True)]
    if root.status == "done" or (root.status == "failed" and state.only_reviews):
        return [Step("end", ROOT, alone=True)]
    has_checks = root.work_checks or any(each.run for each in state.start.each_subtask)
    if state.limits.verify and has_checks and state.baseline is None and not root.started:
        return [Step("baseline", ROOT, alone=True)]
    if refinement:
        # Other work goes on while PlanRefine thinks about a failure, but not once it starts to edit.
        call = refinement.conversation.call
        editing = (
            refinement.reason != "failure" or refinement.edits > 0 or (call is not None and call.name in ARGUMENTS)
        )
        step = Step("refine", refinement.conversation.task, editing, refinement.reason)
        return [step] if editing or review_due else _within_limit(state, [step, *_work(state)])
    if state.steering_waits and root.children:
        return [Step("refine", ROOT, alone=True, reason="person")]
    if review_due:
        return [Step("review", ROOT, alone=True)]
    if state.replan_after:
        return [Step("refine", state.replan_after[0], alone=True, reason="replan")]
    if root.lost:
        return [Step("end" if state.verification.audited else "audit", ROOT, alone=True)]
    steps = _within_limit(state, _work(state))
    if any(step.action == "execute" for step in steps) and (unverified := turns.left_unfinished(state, True)):
        return [Step("set_aside", unverified, alone=True)]
    return [Step("ask", ROOT, alone=True)] if state.blocked and not steps else steps


def goes_on_without(state: RunState, task: Subtask) -> bool:
    """Whether an item of a task list could make way for another while it waits for an answer."""
    if not state.start.task_list or task.rival:
        return False
    levels = (task, *state.tree.ancestors(task)[:-1])
    others = (each for level in levels for each in state.tree.siblings(level) if each is not level)
    free = (each for each in others if each.status in ("todo", "doing", "split"))
    return any(all(need.finished for need in state.tree.dependencies(each)) for each in free)


def steps_to_start(state: RunState, flying: Collection[Step]) -> list[Step]:
    """The next steps that can run beside those in flight."""
    started: list[Step] = []
    for step in next_steps(state):
        others = (*flying, *started)
        has_room = len({step.task, *(other.task for other in others)}) <= state.limits.parallel
        taking_turns = [turns.needs_turn(state, each.action, each.task) for each in (step, *others)]
        has_turn = not (taking_turns[0] and any(taking_turns[1:]))
        if has_room and has_turn and not any(_clash(step, other) for other in others):
            started.append(step)
    return started


def _within_limit(state: RunState, steps: list[Step]) -> list[Step]:
    """Those that have had a conflict take turns, or they would conflict with each other again."""
    tasks = [state.tree.tasks.get(each, state.tree.root) for each in dict.fromkeys(step.task for step in steps)]
    waiting = [each for each in tasks[: state.limits.parallel] if each.conflicts and each.status == "doing"]
    held = [*sorted(waiting, key=lambda each: not each.in_copy)[1:], *tasks[state.limits.parallel :]]
    held_ids = {each.id for each in held}
    return [step for step in steps if step.task not in held_ids]


def _clash(one: Step, other: Step) -> bool:
    """A subtask's rivals and conversations run beside each other, but not beside a step of the subtask as a whole."""
    if one.alone or other.alone or one.action == other.action == "refine":
        return True
    apart = all((one.rival, other.rival)) and one.rival != other.rival
    apart |= all((one.conversation, other.conversation)) and one.conversation != other.conversation
    return one.task == other.task and not apart


def _walk(state: RunState, task: Subtask) -> Iterator[Step]:
    """In order, depth first."""
    if task.status == "failed":
        yield from _repair(state, task)
    elif task.rivals:
        at_work = [each for each in task.rivals if each.status == "doing"]
        steps = [replace(step, rival=each.rival) for each in at_work for step in _walk(state, each)]
        yield from steps or [Step("choose", task.id)]
    elif task.for_each is not None and not task.template:
        yield Step("map", task.id)
    elif task.status != "split" and not task.submitted and not task.template:
        yield Step("plan" if _plans(state, task) else "execute", task.id)
    elif children := state.tree.open_children(task, most=state.limits.parallel + 1):
        ahead: set[int | None] = set()
        for child, readiness in children:
            if readiness == "blocked":
                yield Step("skip", child.id)
            elif child.started or not task.holds_list or _is_next(state, child, ahead):
                steps = list(_walk(state, child))
                ahead |= {child.wave} if steps else set()
                yield from steps
    elif any(child.lost for child in state.tree.children(task)):
        yield Step("conclude", task.id)
    elif task.template and not task.submitted:
        yield Step("collect", task.id)
    elif task.id == ROOT and not task.submitted:
        yield Step("answer", ROOT)
    elif task.hunt.waiting:
        yield from (Step("judge", task.id, conversation=task.hunt.conversation_for(at)) for at in task.hunt.waiting)
    else:
        yield Step(_verify(state, task), task.id)


def _is_next(state: RunState, item: Subtask, ahead: set[int | None]) -> bool:
    """An item of a task list waits for those before it that can move, unless they are all of its wave."""
    return not state.refinement and ahead <= {item.wave} - {None}


def _plans(state: RunState, task: Subtask) -> bool:
    """A conversation keeps its stage, even if the run is resumed with another depth limit."""
    if task.conversations:
        return "plan" in task.conversations
    return task.expand and task.depth < state.limits.max_depth


def _verify(state: RunState, task: Subtask) -> Action:
    """Code checks, the commands of findings, specialists, the evaluator and held-out checks, until one fails."""
    hunt, goal = task.hunt, state.verification if task.id == ROOT else Verification(audited=True, held_out=())
    waiting = [each for each, verdict in task.outcomes if verdict.outcome == "open"]
    fails = goal.fault or any(each.outcome == "failed" for each in (*task.verdicts.values(), goal.verdict or OPEN))
    # A review goes on past a failing check, since nobody will come back with a fix before it reports.
    reviews_on = state.start.under_review and not task.children and task.id == ROOT and hunt.stage in ("due", "hunting")
    if (fails and not reviews_on) or hunt.objection:
        return "conclude"
    if any(each.by_code for each in waiting):
        return "check"
    if not goal.audited:
        return "audit"
    if not (hunt.confirmed or task.rival) and (findings_to_confirm(state, task) or proofs_to_confirm(state, task)):
        return "confirm"
    faults = [] if task.rival else state.findings_of(task, "open")
    if any(hunt.stage == "ended" or (each.run and state.has_fixes_left(each)) for each in faults):
        return "conclude"
    if hunt.stage == "hunting":
        return "gather"
    if any(each.ability for each in waiting) or "judge" in task.conversations:
        return "judge"
    if not faults and _is_left_to_the_goal(state, task, waiting):
        return "conclude"
    needs_verdict = waiting or (task.id == ROOT and state.verifies_beyond_checks and goal.verdict is None)
    if hunt.stage == "due" and not task.rival and (needs_verdict or faults or _is_hunted(state, task)):
        return "divide"
    if needs_verdict:
        return "judge"
    return "holdout" if state.start.holdout and goal.held_out is None else "conclude"


def _is_left_to_the_goal(state: RunState, task: Subtask, waiting: Collection[Milestone]) -> bool:
    """A plan's only subtask is judged once, with the goal, unless a milestone or a commit needs more."""
    goal_is_judged = state.verifies_beyond_checks or not state.tree.root.written
    if task.id == ROOT or state.tree.root.children != (task.id,) or state.start.branch or not goal_is_judged:
        return False
    return not waiting or (state.lone_answerer == task.id and not any(each in task.pinned for each in waiting))


def _is_hunted(state: RunState, task: Subtask) -> bool:
    """Whether its work is tested although its checks pass. The items of a `for_each` are, with the goal."""
    return bool(state.limits.verify and state.limits.rounds and task.attempts) and not state.tree.in_item(task)


def _repair(state: RunState, task: Subtask) -> Iterator[Step]:
    if task.id in state.blocked:
        return
    # A parent that failed because a child did has nothing new to teach.
    teaches = not any(child.lost for child in state.tree.children(task))
    if task.lesson is None and teaches and not repair_limit(state, task):
        yield Step("reflect", task.id)
    elif not state.refinement:
        yield Step("refine", task.id)


def refinement_limit(state: RunState, task: Subtask, reason: RefineReason) -> str | None:
    """The limit that keeps PlanRefine from being called, if one does. None holds against a person."""
    if reason == "replan" and state.replans >= (most := state.limits.max_refinements):
        return f"the plan has been reconsidered and changed {most} times; --max-refinements raises the limit"
    return repair_limit(state, task) if reason == "failure" and task.id not in state.answered else None


def repair_limit(state: RunState, task: Subtask) -> str | None:
    """The limit that keeps a failed subtask from being repaired, if one does."""
    if state.repairs >= state.limits.max_refinements:
        return f"{state.limits.max_refinements} repairs in a row mended nothing; --max-refinements raises the limit"
    if task.repairs >= state.limits.most_repairs:
        name = "the goal" if task.id == ROOT else f"subtask {task.id}"
        return f"{name} has used its {state.limits.most_repairs} repairs; --max-repairs raises the limit"
    if is_stuck(state, task):
        return "repairs brought the same failure or no progress, so they were stopped; set --max-repairs to go on"
    return None


def is_stuck(state: RunState, task: Subtask) -> bool:
    """Whoever sets `max_repairs` gets that many, however they go."""
    return state.limits.max_repairs is None and state.stalls.stuck(state.tree, task)


def _work(state: RunState) -> list[Step]:
    """Work under way keeps its place ahead of work that has not started."""
    refining = state.refinement.conversation.task if state.refinement else None
    steps = [step for step in _walk(state, state.tree.root) if step.task != refining]
    if any(step.task == state.branch.holder for step in steps):
        steps = [step for step in steps if not turns.must_wait(state, step.action, step.task)]
    return sorted(steps, key=lambda step: state.tree[step.task].status == "todo" and step.action != "skip")
