"""Starting, resuming and retrying a run in this process."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from branchwork.checks import held_out, protection
from branchwork.checks.functions import names_in
from branchwork.checks.proof_files import needed_by
from branchwork.config.layers import from_flags
from branchwork.config.settings import Settings
from branchwork.config.sources import Loaded, journal_of, storable
from branchwork.data_structure.edit_rules import Rules, check_abilities, check_kinds, edited
from branchwork.data_structure.edits import Split
from branchwork.data_structure.plan import MAX_TEXT, Milestone, Plan, SubtaskSpec
from branchwork.data_structure.result import Result, result_of, way_back
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.data_structure.run.retry import in_the_way
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.task_list import Backlog
from branchwork.data_structure.text import encodable, one_line
from branchwork.data_structure.tree import Tree
from branchwork.data_structure.validation import explain
from branchwork.errors import JournalError, UsageError
from branchwork.functions.schema import compact_schema
from branchwork.journal import undo
from branchwork.journal.log import Log
from branchwork.journal.records import Records
from branchwork.journal.scrubbing import scrubbed, without
from branchwork.workflow import branching, change_review, checkpoints, follow_up
from branchwork.workflow.attachments import read_attachments
from branchwork.workflow.budget import usual_cap
from branchwork.workflow.driver import drive
from branchwork.workflow.notifying import notifying
from branchwork.workflow.options import Options
from branchwork.workflow.run import Run
from branchwork.workflow.services import LocalServices, open_local_services, open_services
from branchwork.workflow.ticks import placed
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.instructions import read_instructions


def plan_for(
    goal: str | Plan,
    checks: Sequence[str | Callable[..., Any]] = (),
    check_each: Sequence[str | Callable[..., Any]] = (),
) -> Plan:
    """A goal or a plan, with the user's checks among the milestones of the root, and of each subtask."""
    if isinstance(goal, str) and not goal.strip():
        raise UsageError("the goal is empty: say what should be done")
    if isinstance(goal, str) and len(goal) > MAX_TEXT:
        raise UsageError(f"the goal is over {MAX_TEXT:,} characters: put its data in a file, and name that")
    if not all(command.strip() for command in (*checks, *check_each) if isinstance(command, str)):
        raise UsageError("a check is empty: give a command that exits 0 when the goal is met")
    try:
        plan = Plan(goal=encodable(goal)) if isinstance(goal, str) else goal
        whole = Plan(
            goal=plan.goal,
            milestones=(*plan.milestones, *map(_milestone, checks)),
            each_subtask=tuple(dict.fromkeys([*plan.each_subtask, *map(_milestone, check_each)])),
            subtasks=plan.subtasks,
        )
        return plan.model_copy(update=dict(whole)) if isinstance(plan, Backlog) else whole
    except ValidationError as error:
        raise UsageError(explain(error)) from error


def _milestone(check: str | Callable[..., Any]) -> Milestone:
    return Milestone.model_validate(check if callable(check) else {"run": encodable(check)})


async def start(plan: Plan, loaded: Loaded, options: Options, run_id: str | None = None) -> Result:
    """Run a goal, or a plan that already has subtasks, until it ends or pauses."""
    settings, run_id = loaded.settings, run_id or new_run_id()
    Folder(settings.workspace, settings.home, settings.protect)
    with (
        Records(settings.home, settings.journal) as records,
        records.hold_workspace(settings.workspace),
        records.hold_run(run_id),
    ):
        async with _open_kit(loaded, options) as kit:
            started = await first_event(plan, loaded, kit, options)
            async with open_services(kit, options) as services:
                lease = records.journal.lease(run_id)
                stored = records.journal.append(lease, [started])
                run = Run(Log(fold(run_id, stored), records.journal, lease, *settings.secrets), services, options)
                options.on_event(stored[0], run.state)
                return await _drive(run, stale=0)


async def resume(
    run: str | None, flags: Mapping[str, Any], options: Options, trust: bool = False, retry: "Retry | None" = None
) -> Result:
    """Go on with a run, under its own settings and these flags. A run that has ended is returned as it is."""
    with Records(*journal_of(flags)) as records:
        run_id = records.find(run, Path(flags.get("workspace") or ""))
        # Read before the lock is taken: a request to pause that comes after that is meant for us.
        stale = records.last_letter(run_id)
        with records.hold_run(run_id):
            state = records.state(run_id)
            if retry:
                retry.check(state)
            elif state.ended:
                from_flags(flags)  # It refuses a wrong one, which would seem to have been obeyed.
                return typed_result(state, options)
            _require_checks(state, options)
            loaded = settings_to_resume(records, state, flags, trust)
            with records.hold_workspace(loaded.settings.workspace):
                async with _open_kit(loaded, options) as kit, open_services(kit, options) as services:
                    events = await resumption(records, state, loaded, options, retry)
                    log = Log(state, records.journal, records.journal.lease(run_id), *loaded.settings.secrets)
                    driven = Run(log, services, options)
                    log.record(*events)
                    return await _drive(driven, stale)


class Retry:
    """A new attempt for a subtask of an ended run. With `revert`, what it changed is first undone."""

    def __init__(self, task: str, note: str = "", revert: bool = False) -> None:
        self.task, self.note, self.revert = task, encodable(note), revert

    def check(self, state: RunState) -> None:
        if not state.ended:
            raise UsageError(f"run {state.id} has not ended; `branchwork resume` goes on with it", code="not_ended")
        if state.only_reviews:
            raise UsageError(f"run {state.id} is a review, which does no work; review again, with --fix to mend faults")
        if self.task not in state.tree.tasks:
            raise UsageError(f"run {state.id} has no subtask {self.task!r}; `branchwork show` lists them")
        if failed := in_the_way(state.tree, state.tree[self.task]):
            raise UsageError(
                f"subtask {self.task} needs {failed.id} ({one_line(failed.name, 60)}), which failed: "
                f"retry {failed.id} first, and {self.task} follows"
            )


def new_run_id() -> str:
    return secrets.token_hex(6)


async def first_event(plan: Plan, loaded: Loaded, kit: LocalServices, options: Options) -> ev.RunStarted:
    """Raises UsageError if the plan breaks a rule, before anything is stored or any model is loaded."""
    settings, root = loaded.settings, kit.workspace.folder.root
    if not all(command.strip() for command in settings.holdout):
        raise UsageError("a held-out check is empty: give a command that exits 0 when the goal is met")
    plan = await asyncio.to_thread(placed, plan_for(plan, check_each=settings.check_each), root, options.on_branch)
    if unknown := set(names_in((*plan.milestones, *plan.each_subtask), plan.subtasks)) - options.checks.keys():
        raise UsageError(f"function: {min(unknown)} is only a name; give the function itself in Python, or use run")
    rules = Rules("person", settings.limits, kit.dispatcher.assignable, kinds=kit.kinds)
    check_abilities(None, (*plan.milestones, *plan.each_subtask), rules)
    check_kinds((*plan.milestones, *plan.each_subtask), rules)
    if plan.subtasks:
        edited(Tree.for_goal(plan.goal), [Split(target=ROOT, subtasks=plan.subtasks)], rules)
    schema = compact_schema(TypeAdapter(options.answer_type).json_schema()) if options.answer_type else None
    before = follow_up.find_earlier(options.after, settings) if options.after is not None else None
    if before and options.on_branch and not plan.each_subtask:  # Or it would commit before they have run.
        plan = plan.model_copy(update={"each_subtask": tuple(each for each in before.start.each_subtask if each.run)})
    undone = follow_up.undone_before(before, settings) if before else {}
    inherited = follow_up.checks_to_inherit(before, undone, kit.kinds, options.notify) if before else ()
    if before and (flags := follow_up.missing_grants(before, settings)):
        options.notify(f"The earlier run had {flags}, and this one does not. If its checks need that, give it again.")
    unseen = [*settings.holdout, *held_out.commands_in(inherited)]
    seen = held_out.left_open(root, before.start) if before else set()
    change, base = options.under_review, None
    if change:
        change, base = await change_review.with_base(change, kit.workspace)
    started = ev.RunStarted(
        **dict(plan),
        workspace=str(root),
        limits=settings.limits,
        settings=storable(loaded),
        answer_schema=schema,
        protected=await asyncio.to_thread(_newly_protected, settings, {}),
        holdout=settings.holdout,
        hidden=tuple(path for path in held_out.files_to_hide(root, unseen, _words_of(plan)) if path not in seen),
        attachments=read_attachments(options.attach, root, before.start.attachments if before else {}, options.notify),
        earlier=follow_up.runs_up_to(before, undone) if before else (),
        inherited=inherited,
        lacking_checks=follow_up.python_checks_lacking(before, options.checks) if before else (),
        branch=options.on_branch,
        under_review=change,
        base=base,
        proof_files=needed_by((each.milestone.run or "" for each in inherited), before.proof_files if before else {}),
    )
    if started.lacking_checks:
        options.notify(
            f"Give these Python checks again, or this run ends unverified: {', '.join(started.lacking_checks)}"
        )
    if started.hidden:
        options.notify(f"Held out from the models: {', '.join(started.hidden)}. A file that the goal names stays open.")
    kit.workspace.folder.guard((), started.hidden)
    instructions, warnings = await asyncio.to_thread(read_instructions, kit.workspace.folder, settings.home)
    for warning in warnings:
        options.notify(warning)
    kit.workspace.secrets.refresh()
    attachments = {name: without(kit.workspace.secrets, each) for name, each in started.attachments.items()}
    read = {"instructions": without(kit.workspace.secrets, instructions), "attachments": attachments}
    started = scrubbed(started.model_copy(update=read), *settings.secrets)
    return await asyncio.to_thread(protection.at_the_start, started)


def _words_of(part: Plan | SubtaskSpec) -> Iterator[str]:
    yield from (part.goal, *(milestone.describe() for milestone in part.milestones))
    yield from (milestone.describe() for milestone in (part.each_subtask if isinstance(part, Plan) else ()))
    for subtask in part.subtasks:
        yield from _words_of(subtask)


def settings_to_resume(records: Records, state: RunState, flags: Mapping[str, Any], trust: bool) -> Loaded:
    loaded = branching.settings_of(state, {**flags, "home": records.home}, trust)
    if loaded.settings.holdout != state.start.holdout:
        raise UsageError("--holdout is fixed when a run starts, since models may have seen the files by now")
    standing = {each.run for each in state.start.each_subtask}
    if flags.get("check_each") and not standing.issuperset(map(str.strip, loaded.settings.check_each)):
        raise UsageError("--check-each is fixed when a run starts; give it to a new run, which can follow this one up")
    Folder(
        loaded.settings.workspace,
        records.home,
        [path for path in loaded.settings.protect if path not in state.protected],
    )
    return loaded


def _require_checks(state: RunState, options: Options) -> None:
    """Without one, the run could only pass or fail for the wrong reason."""
    start = state.start
    names = names_in((*start.milestones, *start.each_subtask), start.subtasks)
    if missing := [name for name in names if name not in options.checks]:
        raise UsageError(
            f"run {state.id} has Python checks ({one_line(', '.join(dict.fromkeys(missing)), 200)}), which cannot be "
            "stored; go on with branchwork.resume, passing the checks= and plan= that it was started with"
        )
    if new := [each for each in options.checks_again if all(each.checks != own.checks for own in start.milestones)]:
        raise UsageError(f"a run's checks are fixed when it starts, and this is not among them: {new[0].describe()}")


def _newly_protected(settings: Settings, earlier: Mapping[str, Any]) -> dict[str, str]:
    """Fingerprints of what the `earlier` settings of the run did not protect."""
    root = settings.workspace
    whole = [path for path in settings.protect if path not in earlier.get("protect", ())]
    existing = [path for path in settings.protect_existing if path not in earlier.get("protect_existing", ())]
    Folder(root, settings.home, existing)
    return protection.fingerprint(root, [*whole, *protection.existing_files(root, existing)])


async def resumption(
    records: Records, state: RunState, loaded: Loaded, options: Options, retry: Retry | None
) -> list[ev.Event]:
    """Make the workspace ready, and give the events that set the run going again. The caller holds both."""
    root = loaded.settings.workspace
    await asyncio.to_thread(branching.follow_branch, records, state)
    if retry and retry.revert:
        await asyncio.to_thread(_undo_first, records, state, retry.task, options.notify)
        await asyncio.to_thread(branching.follow_branch, records, state)
    if changed := protection.changed(root, state.protected):
        raise UsageError(
            f"{', '.join(changed)} is protected and has changed, so run {state.id} could not end done; "
            "put it back (`branchwork diff` shows how it differs), or start a new run"
        )
    protected = _newly_protected(loaded.settings, state.settings)
    found = await checkpoints.starting(state, records.home) if loaded.settings.snapshots else []
    afresh = not retry and checkpoints.may_have_changed(state, found if loaded.settings.snapshots else None)
    resumed = ev.RunResumed(
        limits=loaded.settings.limits, settings=storable(loaded), protected=protected, verify_afresh=afresh
    )
    retries = checkpoints.redoing(state, ev.Retried(task=retry.task, note=retry.note) if retry else None)
    return [*found, resumed, *retries]


def _undo_first(records: Records, state: RunState, task: str, notify: Callable[[str], None]) -> None:
    def name(what: str, paths: Sequence[str]) -> None:
        if paths:
            notify(f"{what}: {checkpoints.some(paths)}")

    restored = undo.undo_for_retry(records, state, task)
    notify(f"Took back the earlier attempt's changes; `{way_back(state.id, restored.saved)}` brings them back.")
    name("Not undone", (*restored.not_kept, *restored.staying))
    if restored.failed:
        raise JournalError(f"cannot put the files back, so nothing was retried: {checkpoints.some(restored.failed)}")


@asynccontextmanager
async def _open_kit(loaded: Loaded, options: Options) -> AsyncIterator[LocalServices]:
    for warning in loaded.warnings:
        options.notify(warning)
    async with open_local_services(loaded.settings, options) as kit:
        if kit.workspace.sandbox.kind == "unavailable" and options.human is None:
            raise UsageError(
                "no sandbox works on this machine, and there is no terminal to ask before each command. "
                f"--sandbox none runs them unconfined. The cause: {kit.workspace.sandbox.backend.obstacle}"
            )
        yield kit


async def _drive(run: Run, stale: int) -> Result:
    run.prepare()
    if cap := usual_cap(run.state.limits, run.services.priced):
        run.options.notify(cap)
    async with notifying(run.services.settings.notify, run.state, run.options.notify), run.traced():
        await drive(run, stale)
    return typed_result(run.state, run.options)


def typed_result(state: RunState, options: Options) -> Result:
    result = result_of(state)
    if not options.answer_type or result.answer is None:
        return result
    try:
        return result.model_copy(update={"value": TypeAdapter(options.answer_type).validate_json(result.answer)})
    except ValidationError as error:
        raise UsageError(f"the answer of run {state.id} is not of the type asked for: {explain(error)}") from error
