"""A run as users see it: what the library returns and what `--json` prints."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

from pydantic import ConfigDict, Field

from branchwork.data_structure.base import Record
from branchwork.data_structure.branch import Commit, SetAside
from branchwork.data_structure.findings import Examination, Finding, FindingStatus
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.notes import Assumption
from branchwork.data_structure.plan import ANSWER_FILE, Arguments, Milestone, Text
from branchwork.data_structure.questions import Question
from branchwork.data_structure.run.attribution import Undone, taken_out
from branchwork.data_structure.run.events import EndStatus, FileChanges, UndoEnded, UndoStarted
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Status, Subtask
from branchwork.data_structure.task_list import IN_OWN_FILE
from branchwork.data_structure.tree import Tree
from branchwork.data_structure.verdicts import Outcome, Requirement, Verdict

RunStatus = Literal["running", EndStatus, "paused", "interrupted"]

_NOT_RUN_AGAIN = Verdict(evidence="It passed, but the run ended before it could be run again on the files as they are.")


class MilestoneResult(Record):
    """`by_person` marks one that no model can change, and `each_subtask` one that every subtask has."""

    model_config = ConfigDict(serialize_by_alias=True)

    id: str = ""
    description: str
    outcome: Outcome
    evidence: str
    run: str | None
    file: str | None
    contains: str | None
    by_person: bool
    keep: bool = False
    function: str | None = None
    ability: str | None = None
    check: str | None = None
    with_: Arguments = {}
    each_subtask: bool = False
    requirements: tuple[Requirement, ...] = ()


class Proof(Record):
    """A command that showed a point of the goal, and that `branchwork verify` runs again."""

    description: Text
    run: Text


class FindingResult(Record):
    """A fault that an evaluator found in the work of the subtask `task`, or a lesser `concern`.

    `run` fails while the fault is there, and `output` is what it printed when it last did.
    """

    id: str
    task: str
    description: str
    run: str | None
    status: FindingStatus
    evidence: str = ""
    output: str = ""


class UsageResult(Record):
    """`cost` is in US dollars, or None without a price. `estimated` marks figures that the endpoint did not report."""

    calls: int
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    cost: float | None
    estimated: bool
    cached_tokens: int = 0


class TaskResult(Record):
    """One subtask. `usage` is its own, and `total_usage` has its children's too. `action` is what it is doing now."""

    id: str
    name: str
    goal: str
    status: Status
    result: str
    milestones: tuple[MilestoneResult, ...]
    subtasks: tuple["TaskResult", ...]
    ability: str | None
    needs: tuple[str, ...] | None
    criticism: str
    expand: bool
    deleted: bool
    attempts: int
    failure: str
    lesson: str
    action: str
    usage: UsageResult
    total_usage: UsageResult
    seconds: float
    undone: bool = False
    """Whether undo or revert has taken its changes out."""
    for_each: str | None = None
    """What it maps over, in a few words."""
    typed: bool = False
    item: Any = None
    """That of a `for_each` which it works on."""
    served: tuple[str, ...] = ()
    """The background commands that were running when it was checked."""
    commit: str | None = None
    """On a branch, the latest commit with its work, unless that was undone."""

    @property
    def value(self) -> Any:
        """The result as a JSON value, if it is typed and done."""
        return json.loads(self.result) if self.typed else None


class UndoResult(Record):
    """An undo or a revert of the run, or of its subtask `task`. `way_back` is the command that undoes it."""

    command: Literal["undo", "revert"]
    task: str
    time: float
    finished: bool
    way_back: str


class WarningResult(Record):
    """A warning about the subtask `task`. With `about_checks`, it casts doubt on checks that passed."""

    text: str
    task: str = ROOT
    about_checks: bool = False


class BranchResult(Record):
    """`checkout` is the folder that the run was started in, and `onto` the branch that was checked out there."""

    checkout: str
    base: str
    onto: str
    commits: tuple[Commit, ...]
    set_aside: tuple[SetAside, ...]
    notices: tuple[str, ...] = Field((), exclude=True)


class TaskListResult(Record):
    """The Markdown `file` that the run worked through. `items` are the ids of the subtasks that were open in it."""

    file: str
    items: tuple[str, ...]
    done: int
    dropped: int
    notices: tuple[str, ...] = Field((), exclude=True)

    def __str__(self) -> str:
        dropped = f", {self.dropped:,} dropped" if self.dropped else ""
        return f"{self.file}: {self.done:,} of {len(self.items):,} items done{dropped}"


class Result(Record):
    """A run. `message` says why it is paused, unverified or failed, and `value` is the answer as the type asked for.

    `requirements` are the points of the goal that the evaluator tested, and `holdout` the held-out checks.
    `proof_files` are the tests that it wrote, and `examined` says what each evaluator had and what it left out.
    In a review, `reviewed` is the git commit that the change starts from, and `unreviewed` says what was not here.
    `inherited` are the checks that a person gave to earlier runs. Their held-out ones are in `inherited_holdout`.
    `undos` are a record, and `undone` says how much of the work in `files` is out of the workspace now.
    """

    run_id: str
    status: RunStatus
    goal: str
    answer: str | None
    message: str
    milestones: tuple[MilestoneResult, ...]
    tasks: tuple[TaskResult, ...]
    usage: UsageResult
    usage_by_ability: dict[str, UsageResult]
    seconds: float
    action: str
    workspace: str
    files: FileChanges | None
    sources: tuple[str, ...]
    warnings: tuple[str, ...]
    questions: tuple[Question, ...]
    requirements: tuple[Requirement, ...] = ()
    proof: tuple[Proof, ...] = ()
    proof_files: dict[str, str] = {}
    findings: tuple[FindingResult, ...] = ()
    examined: tuple[Examination, ...] = ()
    assumptions: tuple[str, ...] = ()
    assumption_details: tuple[Assumption, ...] = ()
    reviewed: str | None = None
    unreviewed: str = ""
    holdout: tuple[Requirement, ...] = ()
    inherited: tuple[MilestoneResult, ...] = ()
    inherited_holdout: tuple[MilestoneResult, ...] = ()
    undos: tuple[UndoResult, ...] = ()
    undone: Undone | None = None
    cancelled: bool = False
    warning_details: tuple[WarningResult, ...] = ()
    notes: tuple[str, ...] = ()
    branch: str | None = None
    branch_details: BranchResult | None = None
    task_list: TaskListResult | None = None
    value: Any = Field(None, exclude=True)


def result_of(state: RunState, driven: bool = True) -> Result:
    """`driven` says whether a process holds the run: one that is running without a driver was interrupted."""
    root, (extent, undone) = state.tree.root, taken_out(state)
    # An undone attempt starts afresh, so an answer to its question would reach nobody.
    moot = undone.difference(state.blocked)
    return Result(
        run_id=state.id,
        status="interrupted" if state.status == "running" and not driven else state.status,
        goal=root.goal,
        answer=root.result if root.submitted else None,
        message=state.message,
        milestones=_milestones(root, state),
        tasks=tuple(_task(state.tree, state, child, undone) for child in state.tree.children(root)),
        usage=_usage(state.usage),
        usage_by_ability={ability: _usage(usage) for ability, usage in state.usage_by_ability.items()},
        seconds=round(state.seconds, 3),
        action=state.action(root.id),
        workspace=state.start.workspace,
        files=state.files,
        sources=tuple(state.sources),
        warnings=tuple(state.warnings),
        questions=tuple(each for each in state.questions.values() if each.task not in moot),
        requirements=requirements_of(state),
        proof=proof_of(state),
        proof_files=state.proof_files,
        findings=tuple(map(_finding, state.findings.values())),
        examined=tuple(seen for task in state.tree.walk() for seen in task.hunt.examined),
        assumptions=tuple(each.describe() for each in state.assumptions.values()),
        assumption_details=tuple(state.assumptions.values()),
        unreviewed=state.unreviewed,
        reviewed=state.start.under_review.commit if state.start.under_review else None,
        holdout=state.verification.held_out or (),
        inherited=_inherited(state, "check"),
        inherited_holdout=_inherited(state, "holdout"),
        undos=undos_of(state),
        undone=extent,
        cancelled=state.cancelled,
        warning_details=tuple(_warning(state, text) for text in state.warnings),
        notes=tuple(state.notebook.current),
        branch=state.start.branch.name if state.start.branch else None,
        branch_details=_branch_details(state),
        task_list=_task_list(state),
    )


def _warning(state: RunState, text: str) -> WarningResult:
    event = state.warned.get(text)
    return WarningResult(**event.model_dump(include=set(WarningResult.model_fields)) if event else {"text": text})


def _task_list(state: RunState) -> TaskListResult | None:
    if not (listed := state.start.task_list):
        return None
    items = [state.tree[each] for each in listed.items]
    done, dropped = sum(each.status == "done" for each in items), sum(each.deleted for each in items)
    own = tuple(each for each in listed.notices if IN_OWN_FILE in each)
    return TaskListResult(file=listed.name, items=tuple(listed.items), done=done, dropped=dropped, notices=own)


def _branch_details(state: RunState) -> BranchResult | None:
    if not (branch := state.start.branch):
        return None
    made = {"commits": tuple(state.branch.commits), "set_aside": tuple(state.branch.set_aside)}
    return BranchResult(**branch.model_dump(include={"checkout", "base", "onto", "notices"}) | made)


def requirements_of(state: RunState) -> tuple[Requirement, ...]:
    verdicts = (*state.tree.root.verdicts.values(), state.verification.verdict)
    return tuple(each for verdict in verdicts if verdict for each in verdict.requirements)


def proof_of(state: RunState) -> tuple[Proof, ...]:
    """The commands that passed: the user's checks, the evaluator's, and those of earlier runs that still hold."""
    checks = [each for each, verdict in state.tree.root.outcomes if verdict.outcome == "checked"]
    passed = [(each.description, each.run) for each in checks]
    passed += [(each.description, each.run) for each in evaluators_proof(state)]
    kept = [each.milestone for each, now in state.inherited if now.outcome == "checked" and each.kind != "holdout"]
    passed += [(each.description, each.run) for each in kept if all(each.run != run for _, run in passed)]
    return tuple(Proof(description=description, run=run) for description, run in dict.fromkeys(passed) if run)


def evaluators_proof(state: RunState) -> list[Proof]:
    """The commands of fixed findings, and of the points that held and have not failed since. Each comes once."""
    root = state.tree.root
    tasks = [each for each in state.tree.walk() if each is root or each.status == "done"]
    fixed = [each for each in state.findings.values() if each.status == "fixed"]
    shown = [
        *((each.task, f"{each.id} is fixed: {each.description}", each.run) for each in fixed),
        *((ROOT, each.description, each.run) for each in requirements_of(state) if each.met),
        *((task.id, each.description, each.run) for task in tasks for each in task.hunt.proofs),
    ]
    lapsed = {each.run for task in tasks for each in task.hunt.lapsed}
    commands: dict[str, str] = {}
    for task, description, run in shown:
        # A subtask's answer file is its own result, which is gone.
        if run and run not in lapsed and (task == ROOT or ANSWER_FILE not in run):
            commands.setdefault(run, description)
    return [Proof(description=description, run=run) for run, description in commands.items()]


def undos_of(state: RunState) -> tuple[UndoResult, ...]:
    return tuple(
        UndoResult(
            command=event.command,
            task=event.task,
            time=event.time,
            finished=isinstance(following, UndoEnded),
            way_back=way_back(state.id, event.saved),
        )
        for event, following in pairwise([*state.file_events, None])
        if isinstance(event, UndoStarted)
    )


def way_back(run: str, snapshot: str) -> str:
    return f"branchwork revert {run} --to {snapshot}"


def task_results(tree: Tree) -> tuple[TaskResult, ...]:
    """The goal's subtasks in a plan that has no run, so they have used no time and no tokens."""
    return tuple(_task(tree, None, child, frozenset()) for child in tree.children(tree.root))


def walk(tasks: Sequence[TaskResult]) -> Iterator[TaskResult]:
    """In order, depth first."""
    for task in tasks:
        yield task
        yield from walk(task.subtasks)


def _task(tree: Tree, state: RunState | None, task: Subtask, undone: frozenset[str]) -> TaskResult:
    action, usage, seconds = "", Usage(), 0.0
    if state:
        action, usage = state.action(task.id), state.usage_by_task.get(task.id, usage)
        seconds = state.seconds_by_task.get(task.id, 0.0) + state.seconds - state.at_work.get(task.id, state.seconds)
    subtasks = tuple(_task(tree, state, child, undone) for child in tree.children(task))
    below = (Usage(**each.total_usage.model_dump(exclude={"total_tokens"})) for each in subtasks)
    return TaskResult(
        id=task.id,
        name=task.name,
        goal=task.goal,
        status=task.status,
        result=task.result,
        milestones=_milestones(task, state),
        subtasks=subtasks,
        ability=task.ability,
        needs=task.needs,
        criticism=task.criticism,
        expand=task.expand,
        deleted=task.deleted,
        attempts=task.attempts,
        failure=task.failure,
        lesson=task.lesson or "",
        action=action,
        usage=_usage(usage),
        total_usage=_usage(sum(below, usage)),
        undone=task.id in undone,
        seconds=round(seconds, 3),
        for_each=f"{len(task.for_each)} items" if isinstance(task.for_each, tuple) else task.for_each,
        typed=task.typed,
        item=tree.item(task),
        served=task.served,
        commit=state.branch.by_task.get(task.id) if state else None,
    )


def _milestones(task: Subtask, state: RunState | None) -> tuple[MilestoneResult, ...]:
    now = {"checked": _NOT_RUN_AGAIN} if state and state.status == "failed" and task.id in state.unconfirmed else {}
    return tuple(
        _milestone(each, now.get(said.outcome, said), each in task.pinned, each in task.standing)
        for each, said in task.outcomes
    )


def _inherited(state: RunState, kind: str) -> tuple[MilestoneResult, ...]:
    return tuple(_milestone(each.milestone, said, True) for each, said in state.inherited if each.kind == kind)


def _milestone(milestone: Milestone, said: Verdict, by_person: bool, each_subtask: bool = False) -> MilestoneResult:
    found = {name: value for name, value in said if name != "advisory"}
    return MilestoneResult(**vars(milestone), **found, id=milestone.id, by_person=by_person, each_subtask=each_subtask)


def _finding(finding: Finding) -> FindingResult:
    return FindingResult(**finding.model_dump(exclude={"owner", "fixes"}))


def _usage(usage: Usage) -> UsageResult:
    return UsageResult(**vars(usage), total_tokens=usage.total_tokens)
