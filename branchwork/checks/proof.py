"""Running a run's proof again, with no model: every check that a person wrote, and the evaluator's commands."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from branchwork.checks import held_out
from branchwork.checks.added_kinds import Kinds
from branchwork.checks.functions import CheckContext
from branchwork.checks.in_a_copy import in_a_copy
from branchwork.checks.kinds import verdict_of
from branchwork.checks.proof_files import laid_out
from branchwork.config.sources import Loaded
from branchwork.data_structure.plan import AddedCheck, Arguments, FunctionCheck, Milestone, Text
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.errors import UsageError
from branchwork.workspace.workspace import Workspace


class _Point(BaseModel):
    """A milestone, a held-out check or a command of the proof."""

    description: Text
    run: Text | None = None
    file: Text | None = None
    contains: str | None = None
    function: str | None = None
    check: str | None = None
    with_: Arguments = {}
    outcome: str = "checked"
    by_person: bool = True
    each_subtask: bool = False


class _Task(BaseModel):
    status: str = "done"
    result: str = ""
    typed: bool = False
    item: Any = None
    served: tuple[str, ...] = ()
    milestones: tuple[_Point, ...] = ()
    subtasks: tuple["_Task", ...] = ()


class _Finding(BaseModel):
    id: str
    description: str
    run: Text | None = None
    status: str


class SavedRun(BaseModel):
    """The parts of what `--json` prints that the proof is made of, in any release."""

    status: str = "done"
    branch: str | None = None
    answer: str | None = None
    proof: tuple[_Point, ...]
    milestones: tuple[_Point, ...] = ()
    tasks: tuple[_Task, ...] = ()
    holdout: tuple[_Point, ...] = ()
    inherited: tuple[_Point, ...] = ()
    inherited_holdout: tuple[_Point, ...] = ()
    findings: tuple[_Finding, ...] = ()
    proof_files: dict[str, str] = {}


@dataclass(frozen=True)
class Rerun:
    """One check, with the subtask whose result it may read and whose servers it may need."""

    milestone: Milestone
    task: _Task
    held_out: bool = False
    in_turn: bool = False
    """A person's checks run in one copy, in order, since one may build what the next tests."""


def reruns(saved: SavedRun) -> list[Rerun]:
    """Each once. One that did not hold when the run ended is left out, since a person dropped it."""
    standing = set[Milestone]()

    def of(points: Sequence[_Point], task: _Task, unseen: bool = False, alone: bool = False) -> Iterator[Rerun]:
        for each in points:
            if (
                each.by_person
                and each.outcome in ("checked", "unproven")
                and (each.run or each.file or each.function or each.check)
            ):
                milestone = Milestone(**each.model_dump(exclude={"outcome", "by_person", "each_subtask"}))
                if not each.each_subtask or milestone not in standing:
                    standing.update([milestone] * each.each_subtask)
                    yield Rerun(milestone, task, unseen, in_turn=not (alone or task.served))

    def below(tasks: Sequence[_Task]) -> Iterator[Rerun]:
        for task in tasks:
            is_there = task.status == "done" or not saved.branch  # A branch has verified work only.
            yield from (*of(task.milestones if is_there else (), task), *below(task.subtasks))

    answer, unique = _Task(result=saved.answer or ""), dict[object, Rerun]()
    for each in (
        *of(saved.milestones, answer),
        *below(saved.tasks),
        *of(saved.inherited, answer),
        *of([*saved.holdout, *saved.inherited_holdout], answer, unseen=True),
        *of([*saved.proof, *open_findings(saved)], answer, alone=True),
    ):
        sees_result = each.milestone.reads_answer or each.milestone.check
        seen = (each.task.result, repr(each.task.item)) if sees_result else ()
        unique.setdefault((*each.milestone.checks, *seen), each)
    return list(unique.values())


def open_findings(saved: SavedRun) -> list[_Point]:
    """Their commands tell whether the faults have been mended since. A run that did not fail has excused them."""
    still = (each for each in saved.findings if each.status == "open" and each.run and saved.status == "failed")
    return [_Point(description=f"{each.id} is fixed: {each.description}", run=each.run) for each in still]


async def run_proof(
    loaded: Loaded, proof: Sequence[Rerun], kinds: Kinds, files: Mapping[str, str]
) -> tuple[list[Requirement], list[str]]:
    """The results, and a line for each check that cannot run here. Code runs in copies of the workspace."""
    results, left_out, limit = [], [], loaded.settings.check_timeout
    with closing(Workspace(loaded.settings)) as workspace, ExitStack() as copies:
        if workspace.sandbox.kind == "unavailable" and any(each.milestone.run for each in proof):
            raise UsageError(
                "no sandbox works here, and a model wrote these commands: read them, then pass --sandbox none"
            )
        root, shared = workspace.folder.root, None
        unopened = [each.milestone.run for each in proof if each.held_out and each.milestone.run]
        for each in proof:
            check = each.milestone.model_copy(update={"function": None})
            if each.milestone.function:
                left_out.append(f"the Python check {each.milestone.function} is in the program that started the run")
            if check.run and each.held_out and (missing := held_out.missing_outside(root, check.run)):
                left_out.append(f"a held-out check needs {missing[0]}, which is not here: {check.run}")
                continue
            if check.check and check.check not in kinds:
                left_out.append(f"the kind of check {check.check} is not loaded; give its plugin with --plugin")
                check = check.model_copy(update={"check": None, "with_": {}})
            if check.runs_code:
                run = partial(_verdict, check, each.task, kinds, files, limit)
                if each.in_turn:
                    shared = shared or copies.enter_context(closing(await workspace.copy()))
                    if each.held_out and unopened:  # Once, since it empties the temp folder.
                        held_out.open_to(shared, root, unopened)
                        unopened = []
                    verdict = await run(shared)
                else:
                    verdict = await in_a_copy(workspace, run, each.task.served)
            elif check.file:
                verdict = await verdict_of(check, shared or workspace, "", limit)
            else:
                continue
            name = check.description if check.run else check.describe()
            met = verdict.outcome == "checked"
            results.append(Requirement(description=name, run=check.run, met=met, output=verdict.evidence))
    return results, left_out


async def _verdict(
    check: Milestone, task: _Task, kinds: Kinds, files: Mapping[str, str], limit: float, at: Workspace
) -> Verdict:
    with laid_out(at.folder.root, files, check.run):
        return await verdict_of(check, at, task.result, limit, partial(_call, kinds, task, at.folder.root, limit))


async def _call(
    kinds: Kinds, task: _Task, folder: Path, seconds: float, check: FunctionCheck | AddedCheck
) -> tuple[bool, str]:
    assert isinstance(check, AddedCheck), "a function is left out, since only its name is stored"
    context = CheckContext(folder, task.result, json.loads(task.result) if task.typed else None, task.item)
    return await kinds[check.name].passes(json.loads(check.arguments), context, seconds)
