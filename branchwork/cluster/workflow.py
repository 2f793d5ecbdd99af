"""A run as a Temporal workflow. It only starts activities: what to start is read from the journal, by `schedule`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import FailureError, WorkflowAlreadyStartedError

from branchwork.workflow.schedule import Step

SCHEDULE = "branchwork.schedule"
WORK = "branchwork.work"

# Only Temporal's demand for some limit: a step's real ones are its request's and its command's, and a
# pause's snapshot takes as long as the workspace needs.
_LONGEST_WORK = timedelta(days=365)


@dataclass(frozen=True)
class Turn:
    """A run from a start or resume, which is event `number`, to its next pause or its end.

    Requests to pause up to the letter `stale` were for an earlier turn. A worker that is silent for `timeout` seconds
    is replaced. After `rounds` calls of `schedule`, the workflow goes on with an empty history, and with the steps
    that are still `flying`. Only if subtasks work `side_by_side` are there any: otherwise it waits for them.
    """

    run: str
    number: int
    stale: int
    timeout: float
    rounds: int
    side_by_side: bool = False
    flying: tuple[Step, ...] = ()

    @property
    def again(self) -> RetryPolicy:
        return RetryPolicy(timedelta(seconds=self.timeout / 100), 1.5, timedelta(seconds=self.timeout / 10))


def workflow_id(run: str, turn: int) -> str:
    return f"branchwork-{run}-{turn}"


def _name(turn: Turn, step: Step) -> str:
    """No two steps in flight have the same."""
    return f"{workflow_id(turn.run, turn.number)}-{step.worker}-{step.conversation}"


def _work(turn: Turn, step: Step) -> workflow.ActivityHandle[None]:
    return workflow.start_activity(
        WORK,
        args=[turn, step],
        heartbeat_timeout=timedelta(seconds=turn.timeout),
        start_to_close_timeout=_LONGEST_WORK,
        retry_policy=turn.again,
        summary=f"{step.action} {step.task}",
    )


@workflow.defn(name="branchwork.run", sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._landed: set[str] = set()

    @workflow.run
    async def run(self, turn: Turn) -> None:
        flying, turn = {_name(turn, step): step for step in turn.flying}, replace(turn, flying=())
        for _ in range(turn.rounds):
            steps: list[Step] = await workflow.execute_activity(
                SCHEDULE,
                args=[turn, list(flying.values())],
                result_type=list[Step],
                heartbeat_timeout=timedelta(seconds=turn.timeout),
                start_to_close_timeout=_LONGEST_WORK,
                retry_policy=turn.again,
            )
            for step in steps:
                await self._start(turn, step)
                flying[_name(turn, step)] = step
            if not flying:
                return
            await workflow.wait_condition(partial(self._any_landed, flying))
            flying = {name: step for name, step in flying.items() if name not in self._landed}
            self._landed.clear()
            if workflow.info().is_continue_as_new_suggested():
                break
        if not turn.side_by_side:
            await workflow.wait_condition(lambda: self._landed.issuperset(flying))
        workflow.continue_as_new(
            replace(turn, flying=tuple(flying[each] for each in flying if each not in self._landed))
        )

    @workflow.signal
    def landed(self, name: str) -> None:
        self._landed.add(name)

    def _any_landed(self, names: Iterable[str]) -> bool:
        return not self._landed.isdisjoint(names)

    async def _start(self, turn: Turn, step: Step) -> None:
        name = _name(turn, step)
        if step.alone or not turn.side_by_side:
            self._landed.discard(name)
            _work(turn, step).add_done_callback(lambda _: self.landed(name))
            return
        while True:
            self._landed.discard(name)
            # One of that name may be just closing, or left by a workflow that someone terminated.
            with suppress(WorkflowAlreadyStartedError):
                await workflow.start_child_workflow(
                    StepWorkflow.run,
                    args=[turn, step],
                    id=name,
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                    task_timeout=workflow.info().task_timeout,
                )
                return
            await workflow.sleep(turn.timeout / 30)


@workflow.defn(name="branchwork.step", sandboxed=False)
class StepWorkflow:
    """An activity ends with the history that started it. In a workflow of its own, it outlasts the run's."""

    @workflow.run
    async def run(self, turn: Turn, step: Step) -> None:
        with suppress(FailureError):  # The next `schedule` meets the same fault, and reports it.
            await _work(turn, step)
        with suppress(FailureError):  # The run may have been cancelled.
            run = workflow.get_external_workflow_handle_for(RunWorkflow.run, workflow_id(turn.run, turn.number))
            await run.signal(RunWorkflow.landed, _name(turn, step))
