"""Watching a run that workers drive, and putting its questions to the person here."""

import asyncio
import time
from contextlib import suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from branchwork.cluster.workflow import workflow_id
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run.state import RunState
from branchwork.errors import BranchworkError, UsageError
from branchwork.journal.records import Records
from branchwork.workflow.options import Options
from branchwork.workflow.person import response_of

_POLL_SECONDS = 0.2
_QUIET_SECONDS = 5
_SUSPECT_ATTEMPTS = 5
_ADVICE = "see the workers' logs, and check that they use this journal"
_ALIVE = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


async def follow(client: Client, records: Records, state: RunState, options: Options) -> None:
    """Until the run pauses or ends. Cancelling this asks the run to pause, as it would stop one on this machine."""
    heard, said = time.monotonic(), ""
    try:
        while state.status == "running":
            await asyncio.sleep(_POLL_SECONDS)
            over, trouble = False, ""
            if time.monotonic() - heard > _QUIET_SECONDS:
                (over, trouble), heard = await _ask_temporal(client, state), time.monotonic()
            if records.catch_up(state, options.on_event):
                heard = time.monotonic()
            elif over:
                raise UsageError(f"Temporal has ended or lost the workflow of run {state.id}; {_ADVICE}")
            elif trouble not in ("", said):
                options.notify(said := trouble)
    except asyncio.CancelledError:
        with suppress(BranchworkError):
            records.pause(state.id)
        raise


async def _ask_temporal(client: Client, state: RunState) -> tuple[bool, str]:
    """Whether the workflow is over, and a notice if the workers keep failing at it."""

    async def describe(name: str) -> WorkflowExecutionDescription:
        return await client.get_workflow_handle(name).describe(rpc_timeout=timedelta(seconds=_QUIET_SECONDS))

    try:
        found = await describe(workflow_id(state.id, state.turn))
    except RPCError as error:  # Any other error may be a restart of the server, which the run outlives.
        return error.status == RPCStatusCode.NOT_FOUND, ""
    activities = list(found.raw_description.pending_activities)
    for step in found.raw_description.pending_children:
        with suppress(RPCError):
            activities += (await describe(step.workflow_id)).raw_description.pending_activities
    failing = any(each.attempt > _SUSPECT_ATTEMPTS for each in activities)
    return found.status not in _ALIVE, f"The workers keep failing at this run; {_ADVICE}." if failing else ""


async def respond(records: Records, state: RunState, options: Options) -> bool:
    """Ask the first open question. Returns whether it has been dealt with, here or by another process."""
    if options.human is None or not state.waits_for_person:
        return False
    question = next(each for each in state.questions.values() if each.id in state.asking)
    asking = asyncio.create_task(response_of(options.human, question, result_of(state)))
    try:
        while not asking.done():
            await asyncio.wait([asking], timeout=_POLL_SECONDS)
            if records.catch_up(state, options.on_event):
                return True
    finally:
        asking.cancel()
        await asyncio.wait([asking])
    if response := asking.result():
        records.respond(state.id, question.id, response)
    return response is not None
