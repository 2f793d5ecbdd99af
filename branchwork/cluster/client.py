"""Handing a run to the workers. It is stored first, so Temporal is told only its id."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from branchwork.cluster.connection import PATIENCE, connect, unattended
from branchwork.cluster.following import follow, respond
from branchwork.cluster.workflow import RunWorkflow, Turn, workflow_id
from branchwork.config.sources import Loaded, journal_of, storable
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import fold
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from branchwork.workflow.services import open_local_services
from branchwork.workspace.files.folder import Folder

# A round adds about twenty events to a history that Temporal ends at 51,200.
ROUNDS = 250


async def start(plan: Plan, loaded: Loaded, options: Options, run_id: str) -> Result:
    _require_portable(options)
    settings = loaded.settings
    Folder(settings.workspace, settings.home, settings.protect)
    for warning in loaded.warnings:
        options.notify(warning)
    client = await connect(settings.temporal or "")
    with Records(settings.home, settings.journal) as records:
        with records.hold_workspace(settings.workspace):
            async with open_local_services(settings, options) as kit:
                started = await runner.first_event(plan, loaded, kit, options)
            stored = records.journal.append(records.journal.lease(run_id), [started])
        state = fold(run_id, stored)
        options.on_event(stored[0], state)
        await _start_workflow(client, records, state, options, stale=0)
        return await _attend(client, records, state, options)


async def resume(
    run_id: str, flags: Mapping[str, Any], options: Options, trust: bool, retry: runner.Retry | None
) -> Result:
    """A run that the workers already have is only followed; if Temporal has lost it, it is handed over again."""
    _require_portable(options)
    with Records(*journal_of(flags)) as records:
        stale = records.last_letter(run_id)
        with records.hold_run(run_id):
            state = records.state(run_id)
            if retry:
                retry.check(state)
            elif state.ended:
                return runner.typed_result(state, options)
            loaded = runner.settings_to_resume(records, state, flags, trust)
            if state.status == "running" and state.settings.get("temporal"):
                wanted = storable(loaded) | {"temporal": state.settings["temporal"]}
                given = (name for name, value in flags.items() if value is not None)
                if changed := [name for name in given if wanted.get(name) != state.settings.get(name)]:
                    raise UsageError(f"run {run_id} is running: pause it before you change {changed[0]}")
                client, following = await connect(loaded.settings.temporal or ""), True
                options.on_event(next(records.events(run_id, state.turn - 1)), state)
            else:
                for warning in loaded.warnings:
                    options.notify(warning)
                client, following = await connect(loaded.settings.temporal or ""), False
                with records.hold_workspace(loaded.settings.workspace):
                    _record(records, state, options, await runner.resumption(records, state, loaded, options, retry))
        await _start_workflow(client, records, state, options, stale, following)
        return await _attend(client, records, state, options)


def _require_portable(options: Options) -> None:
    if options.checks:
        raise UsageError("workers cannot be sent a Python check; make it a command")
    if options.model or options.tools or options.agents:
        raise UsageError("workers cannot be sent this program's model, tools or agents; load them with plugins=")
    if options.check_kinds:
        raise UsageError("workers cannot be sent this program's kinds of check; load them with plugins=")


async def _attend(client: Client, records: Records, state: RunState, options: Options) -> Result:
    """A question pauses the run, so that no worker waits for a person. Its answer starts another turn."""
    while not options.detach:
        await follow(client, records, state, options)
        if state.status != "paused" or not await respond(records, state, options):
            break
        with records.hold_run(state.id):
            stale = records.last_letter(state.id)
            _record(records, state, options, [])
            if state.status != "paused":
                continue
            with records.hold_workspace(Path(state.start.workspace)):
                _record(records, state, options, [ev.RunResumed(limits=state.limits, settings=state.settings)])
        await _start_workflow(client, records, state, options, stale)
    return runner.typed_result(state, options)


async def _start_workflow(
    client: Client, records: Records, state: RunState, options: Options, stale: int, following: bool = False
) -> None:
    """When `following`, the workflow is most likely there already."""
    queue, timeout = state.settings["task_queue"], state.settings["worker_timeout"]
    turn = Turn(state.id, state.turn, stale, timeout, ROUNDS, side_by_side=state.limits.parallel > 1)
    try:
        await client.start_workflow(
            RunWorkflow.run,
            turn,
            id=workflow_id(state.id, state.turn),
            task_queue=queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            task_timeout=timedelta(seconds=min(timeout, 10)),
            rpc_timeout=PATIENCE,
        )
    except RPCError as error:
        message = f"Temporal did not take the run ({one_line(str(error), 300)}); check it, then resume"
        if following:
            return options.notify(message)
        lease = records.journal.lease(state.id)  # The request may have got through, and only its reply been lost.
        records.catch_up(state, options.on_event)
        if state.status == "running":
            records.journal.append(lease, [ev.RunPaused(reason="worker", message=message)])
        return _record(records, state, options, [])
    if await unattended(client, queue):
        options.notify(f"No worker is on the task queue {queue!r}, so the run waits for a `branchwork worker`.")
    return None


def _record(records: Records, state: RunState, options: Options, events: Sequence[ev.Event]) -> None:
    if events:
        records.journal.append(records.journal.lease(state.id), events)
    records.catch_up(state, options.on_event)
