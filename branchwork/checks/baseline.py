"""What checks say without the work. One that passes then proves nothing."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from branchwork.checks import early_exits, held_out
from branchwork.checks.checker import Checker
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import one_line
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.errors import JournalError
from branchwork.workspace.workspace import Workspace


async def baseline(checker: Checker) -> dict[int, Verdict]:
    """The goal's checks at the start, on a copy. Those for each subtask are tried too, for the sandbox's sake."""
    root = checker.state.tree.root
    checks = {place: each for place, each in enumerate(root.milestones) if each in root.work_checks}
    with closing(await checker.workspace.copy()) as copy:
        verdicts = {place: await checker.verdict(root, milestone, "", copy) for place, milestone in checks.items()}
        tried = {checks[place].run: verdict for place, verdict in verdicts.items()}
        for each in checker.state.start.each_subtask if copy.sandbox.confines else ():
            if each.run and each.run not in tried and not each.reads_answer:
                tried[each.run] = await checker.verdict(root, Milestone(description=each.run, run=each.run), "", copy)
        for command, verdict in tried.items():
            if command and verdict.outcome == "failed" and (obstacle := copy.sandbox.obstacle_in(verdict.evidence)):
                _object(
                    checker, f"the check `{one_line(command, 100)}` seems to fail for the sandbox's sake: {obstacle}"
                )
        return verdicts


def _object(checker: Checker, cause: str) -> None:
    """It is only a reading of the output, so whoever resumes the run has the last word."""
    if checker.state.turn == checker.state.start.seq:
        raise Pause("sandbox", f"{cause}. No model has been asked yet. Resume with that flag, or as it is to go on")
    checker.warn(cause)


async def any_turned(checker: Checker) -> bool:
    """Whether a check that a person gave, and that passes now, fails on the first files with an empty answer."""
    state, root = checker.state, checker.state.tree.root
    if any(each.outcome == "failed" for each in (state.baseline or {}).values()):
        return True
    if not state.limits.verify and any(each.by_code for each in root.pinned):
        return False
    checks, unseen = _holding(state)
    checks = [(task, each) for task, each in checks if not (task is root and each in root.work_checks)]
    if not (before := state.snapshots_before.get(ROOT) if checker.settings.snapshots else None):
        checks, unseen = [(task, each) for task, each in checks if each.reads_answer or each.function or each.check], []
    if not checks and not unseen:
        return False
    with closing(await checker.workspace.copy()) as copy:
        if before:
            await copy.put_back(before)
        unseen = [] if unseen and await held_out.changed_tests(checker) else unseen
        return await _any_fails(checker, checks, unseen, copy, answered=False)


async def decisive_exits(checker: Checker) -> tuple[str, ...]:
    """The files whose new exits a person's checks do not pass without."""
    return await early_exits.needed_by(checker, partial(_any_fails, checker, *_holding(checker.state), answered=True))


def _holding(state: RunState) -> tuple[list[tuple[Subtask, Milestone]], list[str]]:
    """The checks that a person gave and that pass, and the held-out commands."""
    checks = [
        (task, each)
        for task in state.tree.walk()
        for each, verdict in task.outcomes
        if verdict.outcome == "checked" and each in task.pinned
    ]
    earlier = [each for each, verdict in state.inherited if verdict.outcome == "checked"]
    checks += [(state.tree.root, each.milestone) for each in earlier if each.kind == "check"]
    return checks, [*state.start.holdout, *held_out.commands_in(earlier)]


async def _any_fails(
    checker: Checker,
    checks: Sequence[tuple[Subtask, Milestone]],
    unseen: Sequence[str],
    copy: Workspace,
    answered: bool,
) -> bool:
    async def fails(task: Subtask, milestone: Milestone) -> bool:
        return (await checker.verdict(task, milestone, task.result if answered else "", copy)).outcome == "failed"

    for task, each in once_each(checks):
        # One that needs a server would fail here for want of that alone.
        if not task.served and await fails(task, each):
            return True
    held_out.open_to(copy, checker.workspace.folder.root, unseen)
    return any([await fails(checker.state.tree.root, Milestone(description=run, run=run)) for run in unseen])


def once_each(checks: Sequence[tuple[Subtask, Milestone]]) -> list[tuple[Subtask, Milestone]]:
    """With a milestone that every subtask has left only to the last of them."""
    return list(
        {(each, None if each in task.each_subtask else task.id): (task, each) for task, each in checks}.values()
    )


async def weighed(checker: Checker, task: Subtask, verdicts: Mapping[int, Verdict]) -> dict[int, Verdict]:
    """The verdicts, with each check that a model wrote marked `unproven` if it also passes without the work."""
    passed = [place for place, verdict in verdicts.items() if verdict.outcome == "checked"]
    before = checker.state.started_from(task) if checker.settings.snapshots else None
    why = "It passed before the work too" if before else "It passes in an empty folder too"
    try:
        weak = await _passing_without_the_work(checker, task, passed, before)
    except JournalError as error:
        checker.warn(f"{error}; the checks that a model wrote may have passed before the work")
        weak = []
    unproven = {
        place: Verdict(outcome="unproven", evidence=f"{why}, so it is no evidence.\n{verdicts[place].evidence}")
        for place in weak
    }
    return {**verdicts, **unproven}


async def weighed_proof(checker: Checker, task: Subtask, tested: Sequence[Requirement]) -> list[Requirement]:
    """A point whose command passes in an empty folder, and before the work, rests on the evaluator's word alone.

    Passing before the work is not enough here, since a point may be that something still works.
    """
    idle = {each.run: Milestone(description=each.run, run=each.run) for each in tested if each.met and each.run}
    try:
        for before in dict.fromkeys([None, checker.state.started_from(task)]):
            if idle:
                with ExitStack() as stack:
                    at = await _without_the_work(checker, before, stack)
                    said = {run: await checker.verdict(task, each, "", at) for run, each in idle.items()}
                idle = {run: each for run, each in idle.items() if said[run].outcome == "checked"}
    except JournalError as error:
        checker.warn(f"{error}; the evaluator's commands may pass without the work too")
        return list(tested)
    return [each.model_copy(update={"unproven": True}) if each.met and each.run in idle else each for each in tested]


async def _passing_without_the_work(
    checker: Checker, task: Subtask, places: list[int], before: str | None
) -> list[int]:
    state = checker.state
    doubted = {place: task.milestones[place] for place in places if task.milestones[place] not in task.pinned}
    if any(each.file for each in doubted.values()):
        # A file that the work made was not there before it, and no file is in an empty folder.
        changes = await checker.workspace.changes_since(before)
        new = {each.file for each in doubted.values() if each.file}
        new = {name for name in new if not before or (changes and os.path.normpath(name) in changes.created)}
        doubted = {place: each for place, each in doubted.items() if each.file not in new}
    known = {}
    if state.baseline and before and before == state.snapshots_before.get(ROOT):
        known = {tuple(state.tree.root.milestones[place].checks): each for place, each in state.baseline.items()}
    with ExitStack() as stack:
        earlier = None
        for milestone in doubted.values():
            if tuple(milestone.checks) not in known:
                earlier = earlier or await _without_the_work(checker, before, stack)
                known[tuple(milestone.checks)] = await checker.verdict(task, milestone, "", earlier)
    return [place for place, milestone in doubted.items() if known[tuple(milestone.checks)].outcome == "checked"]


async def _without_the_work(checker: Checker, before: str | None, stack: ExitStack) -> Workspace:
    """A copy as the workspace was before the subtask or, with no snapshot of that, an empty folder."""
    if before:
        copy = stack.enter_context(closing(await checker.workspace.copy()))
        await copy.put_back(before)
        return copy
    empty = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="branchwork-", ignore_cleanup_errors=True)))
    return stack.enter_context(closing(Workspace(checker.settings.model_copy(update={"workspace": empty}))))
