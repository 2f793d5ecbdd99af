"""Reasons not to take passing checks at their word. The evaluator is told each, and must settle it."""

from collections.abc import Iterator

from branchwork.checks import held_out
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line

_MOST = 10


def for_evaluator(state: RunState, task: Subtask) -> str:
    # The words of a subtask that the provider declined, and that a person then dropped, would be declined here too.
    below = [each for each in state.tree.walk(task) if not (each.dropped and each.id in state.declined)]
    lines = [*(_about_the_checks(state) if task.parent is None else ()), *_few(_replaced(below)), *_few(_stale(below))]
    lines += _few(
        f"A check of subtask {each.id} passes, but does so without the work too: {_named(milestone)}"
        for each in below
        for milestone, verdict in each.outcomes
        if verdict.outcome == "unproven"
    )
    lines += _few(
        f"Subtask {each.id} was judged before later work, and this must still hold: {_named(milestone)}"
        for each in below[1:]
        for milestone in each.written
        if milestone.keep and not milestone.by_code and each.status == "done"
    )
    return "\n".join(f"- {line[0].upper()}{line[1:]}" for line in lines)


def for_user(state: RunState) -> list[str]:
    """What the run changed or left behind, for its end. Whether it is done is never in doubt here: see `status_of`."""
    originals = state.verification.originals
    lines = _few(_stale(list(state.tree.walk())))
    lines += _few(f"a check of an earlier run does not pass now: {_named(each.milestone)}" for each, _ in state.lapsed)
    if originals and originals.failure and not state.verification.fault:
        lines.append(f"your checks do not pass with the original {_files(state)}")
    lines += _few(f"a held-out check {said.evidence}" for _, said in held_out.resting_on_changes(state))
    return lines + _packages(state)


def lapsed(state: RunState) -> list[str]:
    """The checks of earlier runs that fail now, as far as a model may be told."""
    return _few(
        "This check of an earlier run fails now. The goal is not met unless it asks for what breaks the check: "
        f"{_named(each.milestone)}\n{clip(verdict.evidence, 1_000)}"
        for each, verdict in state.lapsed
        if each.kind != "holdout" and each.drop_id not in state.dropped
    )


def _about_the_checks(state: RunState) -> Iterator[str]:
    yield from lapsed(state)
    for place, verdict in (state.baseline or {}).items():
        if verdict.outcome == "checked":
            check = _named(state.tree.root.milestones[place])
            yield f"This check passed before the work too, so it does not show that the work was done: {check}"
    yield from _packages(state)
    if originals := state.verification.originals:
        said = f"they fail:\n{clip(originals.failure, 2_000)}" if originals.failure else "they pass too."
        yield f"The run changed or added what the checks depend on ({_files(state)}). With those as they were, {said}"


def _packages(state: RunState) -> list[str]:
    names = one_line(", ".join(state.verification.packages), 600)
    return [f"the environment that the checks run in was changed during the run: {names}"] if names else []


def _files(state: RunState) -> str:
    return one_line(", ".join(state.verification.originals.files if state.verification.originals else ()), 300)


def _replaced(tasks: list[Subtask]) -> Iterator[str]:
    for task in tasks:
        for milestone in task.replaced:
            yield f"Subtask {task.id} failed this milestone, and a model then replaced it: {_named(milestone)}"
        if task.deleted and task.failure:
            what = "; ".join(_named(each) for each in task.unmet or task.milestones)
            yield f"Subtask {task.id} failed, and was then dropped: {one_line(what, 600)}"


def _stale(tasks: list[Subtask]) -> Iterator[str]:
    for task in tasks:
        for place, evidence in task.stale.items():
            what = f"{_named(task.milestones[place])} ({one_line(evidence, 200)})"
            yield f"a milestone of subtask {task.id} no longer holds: {what}"


def _named(milestone: Milestone) -> str:
    return one_line(milestone.describe(), 300)


def _few(lines: Iterator[str]) -> list[str]:
    found = list(lines)
    return [*found[:_MOST], *([f"there are {len(found) - _MOST} more of that kind"] if len(found) > _MOST else [])]
