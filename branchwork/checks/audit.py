"""Looking again at checks that have passed: whether they still do, and whether they would with the original tests."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import partial

from branchwork.checks import held_out, originals, protection
from branchwork.checks.baseline import once_each, weighed
from branchwork.checks.checker import Checker
from branchwork.checks.files_state import files_state
from branchwork.checks.in_a_copy import in_a_copy
from branchwork.checks.kinds import unmet
from branchwork.checks.scripts import runs_tests
from branchwork.data_structure.plan import Check, Milestone
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip
from branchwork.data_structure.verdicts import OPEN, Originals, Verdict
from branchwork.workspace.workspace import Workspace

_NAMED = 5
_MOST_PACKAGES = 200

Held = tuple[Subtask, int, Milestone]
"""A code milestone that held when its subtask ended, with its position."""


async def check_milestones(checker: Checker, task: Subtask, result: str) -> ev.Checked:
    """If files change while the goal's checks run, whoever changed them, the checks run once more, on a copy."""
    by_code = {place: milestone for place, milestone in enumerate(task.milestones) if milestone.by_code}
    before = await files_state(checker.state) if task.parent is None else ""
    verdicts = await checker.check(task, by_code, result)
    files = await files_state(checker.state) if task.parent is None else ""
    if files != before and all(each.outcome == "checked" for each in verdicts.values()):
        async with checker.scratch() as copy:
            verdicts = {place: await _again(checker, task, each, copy) for place, each in by_code.items()}
    return ev.Checked(task=task.id, verdicts=await weighed(checker, task, verdicts), files=files)


async def broken_promises(checker: Checker, task: Subtask) -> tuple[list[ev.Event], str]:
    """What is new about the `keep` milestones of finished subtasks, and the evidence for those that this one broke.

    Items leave those of other items to the subtask with the `for_each`, or the cost would be quadratic.
    """
    state, is_item = checker.state, checker.state.tree.in_item(task)
    ids = (each for each, of_item in state.kept.items() if not (is_item and of_item) and each in state.tree.tasks)
    done = [other for other in map(state.tree.__getitem__, ids) if other.status == "done"]
    kept = [(other, place, milestone) for other, place, milestone in _held(done) if milestone.keep]
    failing = await _failing(checker, kept, checker.workspace, task.milestones)
    stale = {other.id: {at: why for at, why in other.stale.items() if not other.milestones[at].keep} for other in done}
    own = []
    for (other, place, milestone), verdict in failing:
        stale[other.id][place] = verdict.evidence
        if place not in other.stale or (other.id, place) in task.broke:
            own.append(((other, place, milestone), verdict))
    news = {other.id: stale[other.id] for other in done if stale[other.id].keys() != other.stale.keys()}
    return [ev.Rechecked(task=task.id, stale=news)] if news else [], _broken(own)


async def broken_by_merge(checker: Checker, task: Subtask) -> dict[int, Verdict]:
    """Its code milestones that held in its copy, and do not in the workspace."""
    held = [(task, place, each) for place, each in enumerate(task.milestones) if each.by_code]
    lead = "It held in your copy of the workspace, but not now that your work is merged with what others did."
    return {
        place: Verdict(outcome="failed", evidence=f"{lead}\n{verdict.evidence}")
        for (_, place, _), verdict in await _failing(checker, held, checker.workspace, ())
    }


async def audit(checker: Checker) -> ev.Audited:
    state, root = checker.state, checker.state.tree.root
    checker.workspace.touch()  # The user may have changed files, and the evaluator's diff must show that.
    files = state.verification.files or await files_state(state)
    passed = [milestone for milestone, verdict in root.outcomes if verdict.outcome == "checked"]
    held = _held(task for task in state.tree.walk() if task is not root)
    async with checker.scratch(needed=any(each.runs_code and _is_due(each, passed) for _, _, each in held)) as copy:
        failing = await _failing(checker, held, copy, passed)
    stale: dict[str, dict[int, str]] = {}
    for (task, place, _), verdict in failing:
        stale.setdefault(task.id, {})[place] = verdict.evidence
    held = [each for each in held if each[0].status == "done"]
    fault = _broken([(each, verdict) for each, verdict in failing if each[2].keep and each[0].status == "done"])
    if root.lost or fault:
        return ev.Audited(stale=stale, fault=fault)
    users = [(task, each) for task, place, each in held if each in task.pinned and place not in stale.get(task.id, ())]
    users = once_each(users)
    inherited = await _inherited(checker, passed)
    now = zip(state.start.inherited, inherited, strict=True)
    earlier = [each.milestone for each, verdict in now if each.kind == "check" and verdict.outcome == "checked"]
    goals = ((root, each) for each in dict.fromkeys([*passed, *earlier]))
    commands = [(task, each) for task, each in (*goals, *users) if each.runs_code]
    as_before, fault = await _with_originals(checker, commands)
    packages = (
        await asyncio.to_thread(protection.changed_packages, checker.workspace.folder.root, state.start.time)
        if commands
        else []
    )
    named = tuple(packages[:_MOST_PACKAGES])
    return ev.Audited(stale=stale, originals=as_before, fault=fault, packages=named, inherited=inherited, files=files)


async def _inherited(checker: Checker, just_passed: Sequence[Milestone]) -> tuple[Verdict, ...]:
    """What the checks of earlier runs say now."""
    root, inherited = checker.state.tree.root, checker.state.start.inherited
    verdicts = {each.milestone: Verdict(outcome="checked") for each in inherited}
    due = [each.milestone for each in inherited if each.kind != "holdout" and _is_due(each.milestone, just_passed)]
    given = [each.milestone for each in inherited if each.kind == "check"]
    given = given if any(each in due for each in given) else []  # One that has just passed may have had a stale build.
    commands = held_out.commands_in(inherited)
    # A person's check may build what the next one tests. An evaluator's command may spoil that.
    async with checker.scratch(needed=bool(commands) or any(each.runs_code for each in given)) as copy:
        verdicts |= {each: await checker.verdict(root, each, root.result, copy) for each in given}
        for each in await held_out.check_in(checker, copy, commands) if commands else ():
            verdicts[Milestone(description=each.description, run=each.run)] = Verdict(
                outcome=each.outcome, evidence=each.evidence
            )
    for milestone in (each for each in due if each not in given):
        async with checker.scratch(needed=milestone.runs_code) as copy:
            verdicts[milestone] = await checker.verdict(root, milestone, root.result, copy)
    return tuple(verdicts[each.milestone] for each in inherited)


def _held(tasks: Iterable[Subtask]) -> list[Held]:
    """A subtask that failed, or was dropped, may have passed some of its checks."""
    return [
        (task, place, each)
        for task in tasks
        for place, each in enumerate(task.milestones)
        if each.by_code and (task.status == "done" or task.verdicts.get(place, OPEN).outcome == "checked")
    ]


def _sees_result(milestone: Milestone) -> bool:
    return milestone.reads_answer or bool(milestone.function or milestone.check)


def _is_due(milestone: Milestone, just_passed: Iterable[Milestone]) -> bool:
    return _sees_result(milestone) or all(milestone.checks != other.checks for other in just_passed)


async def _failing(
    checker: Checker, held: Sequence[Held], at: Workspace, just_passed: Sequence[Milestone]
) -> list[tuple[Held, Verdict]]:
    """Many subtasks have the same check, which is run once."""
    verdicts: dict[tuple[tuple[Check, ...], str], Verdict] = {}
    failing = []
    for task, place, milestone in held:
        if _is_due(milestone, just_passed):
            key = tuple(milestone.checks), task.id if _sees_result(milestone) else ""
            if key not in verdicts:
                verdicts[key] = await _again(checker, task, milestone, at)
            if verdicts[key].outcome == "failed":
                failing.append(((task, place, milestone), verdicts[key]))
    return failing


async def _again(checker: Checker, task: Subtask, milestone: Milestone, at: Workspace) -> Verdict:
    """A check may need a server that ended with its subtask. That is started again, in a copy, from today's files."""
    verdict = await checker.verdict(task, milestone, task.result, at)
    if verdict.outcome == "failed" and milestone.run and task.served:
        return await in_a_copy(at, partial(checker.verdict, task, milestone, task.result), task.served)
    return verdict


def _broken(failing: Sequence[tuple[Held, Verdict]]) -> str:
    return "\n".join(
        f"This milestone of subtask {task.id} must go on holding: {clip(milestone.describe(), 500)}\n{now.evidence}"
        for (task, _, milestone), now in failing[:_NAMED]
    )


async def _with_originals(
    checker: Checker, checks: Sequence[tuple[Subtask, Milestone]]
) -> tuple[Originals | None, str]:
    """What the checks say with the original files, and a fault if the person has ruled out what made them pass.

    Tests change with the behaviour that they test, and the evaluator judges that. A check's own script and its
    configuration do not, so it matters whether those made the difference.
    """
    before, altered = await originals.altered(checker) if checks else ({}, {})

    def trials_of(some: Sequence[tuple[Subtask, Milestone]]) -> originals.Trials:
        async def run(copy: Workspace) -> str:
            return unmet([(each, await _again(checker, task, each, copy)) for task, each in some])

        return originals.Trials(checker, before, altered, run)

    if not altered:
        return None, ""
    if not (failure := await trials_of(checks).without(altered)):
        return Originals(files=tuple(altered), failure=""), ""
    decisive = await asyncio.to_thread(originals.rewritten_checks, checker, altered)
    if decisive and decisive != list(altered) and not await trials_of(checks).without(decisive):
        decisive = []
    for task, each in checks if not decisive and originals.configuration(altered) else ():
        trials, command = trials_of([(task, each)]), each.run or ""
        only_new = originals.runs_only_new_tests(checker, command, before)
        fails = len(checks) == 1 or await trials.without(altered)
        if fails and await trials.configuration_decides(only_new, runs_tests(command)):
            decisive = originals.configuration(altered)
            break
    found = Originals(files=tuple(altered), failure=failure, decisive=tuple(decisive))
    ruled_out = decisive and originals.are_required(checker)
    return found, f"The checks pass {originals.only_with(decisive)}. Without them:\n{failure}" if ruled_out else ""
