"""The two activities: `schedule` says what to start, and `work` takes the steps of one subtask.

Each begins by taking a lease and reading the journal, so it is safe to run again, here or on another worker.
"""

import asyncio
import os
import socket
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError

from branchwork.cluster.worker_cache import OpenServices, States
from branchwork.cluster.workflow import SCHEDULE, WORK, Turn
from branchwork.config.settings import Settings
from branchwork.data_structure.questions import InboxMessage, Pause
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchworkError, JournalError, UsageError
from branchwork.journal.base import WHOLE_RUN, Lease, LeaseLost
from branchwork.journal.log import Log
from branchwork.journal.records import Records
from branchwork.journal.scrubbing import scrubbed
from branchwork.workflow import notifying
from branchwork.workflow.checkpoints import stopping
from branchwork.workflow.driver import reason_to_pause, steering
from branchwork.workflow.ending import end
from branchwork.workflow.options import Options
from branchwork.workflow.run import Run
from branchwork.workflow.schedule import Step, next_steps, steps_to_start
from branchwork.workflow.turns import needs_turn

_TICK_SECONDS = 0.5
_MOST_STEPS = 200
_TRIES = 20


class _Elsewhere(Exception):
    """Another worker should try."""


class _WorkersLog(Log):
    def record(self, *events: ev.Event) -> None:
        began = time.monotonic()
        super().record(*events)
        # A worker that froze while it stored the intent to run a tool must not go on to run it.
        while time.monotonic() - began > _TICK_SECONDS:
            began = time.monotonic()
            self._journal.confirm(self._lease)


class Activities:
    def __init__(self, records: Records, own: Settings, services: OpenServices, notify: Callable[[str], None]) -> None:
        self._records, self._journal, self._own = records, records.journal, own
        self._states, self._services, self._notify = States(records), services, notify

    @activity.defn(name=SCHEDULE)
    async def schedule(self, turn: Turn, flying: list[Step]) -> list[Step]:
        """With nothing in flight, no steps means that the turn is over."""
        with self._only_ids(turn):
            if not (claim := self._claim(turn, "schedule" if flying else WHOLE_RUN)):
                return []
            state, lease = claim
            letters = self._journal.inbox(turn.run)
            requests = _requests(state, turn, letters)
            if any(letter.kind == "cancel" for letter in requests):
                if claim := self._claim(turn, WHOLE_RUN):
                    self._record(*claim, *await _alive(end(claim[0], self._records.home, cancelled=True)))
                return []
            pause = reason_to_pause(state, requests)
            paused: list[ev.Event] = []
            if pause and not flying:
                stopped = await _alive(stopping(state, self._records.home))
                paused = [*stopped, ev.RunPaused(reason=pause.reason, message=str(pause))]
            self._record(state, lease, *steering(state, letters), *paused)
            return [] if pause else steps_to_start(state, flying)

    @activity.defn(name=WORK)
    async def work(self, turn: Turn, step: Step) -> None:
        with self._only_ids(turn):
            if not (
                claim := self._claim(
                    turn, WHOLE_RUN if step.alone else f"subtask {step.worker} {step.conversation}".strip()
                )
            ):
                return
            state, lease = claim
            working = asyncio.create_task(self._take_steps(turn, step, state, lease))
            try:
                while not working.done():
                    await asyncio.wait([working], timeout=_TICK_SECONDS)
                    activity.heartbeat()
                    self._still_ours(lease)
            finally:
                working.cancel()
                await asyncio.gather(working, return_exceptions=True)
            try:
                pause = working.result()
            except (JournalError, _Elsewhere):
                raise
            except Exception as error:  # A plugin that does not load, say. On one machine it would stop the driver.
                pause = Pause("worker", f"the worker on {socket.gethostname()} cannot go on: {_cause(error)}")
            if pause:
                self._journal.confirm(lease)
                letter = InboxMessage(kind="pause", reason=pause.reason, text=str(pause))
                self._journal.post(turn.run, scrubbed(letter, *self._own.secrets))

    def _still_ours(self, lease: Lease) -> None:
        """A journal that is out of reach for a moment is no reason to drop a command or a request that is paid for."""
        try:
            self._journal.confirm(lease)
        except LeaseLost:
            raise
        except JournalError:
            return

    def _claim(self, turn: Turn, scope: str) -> tuple[RunState, Lease] | None:
        """The epoch is when Temporal handed this out, so a worker that froze before this line has lost already."""

        def current(state: RunState) -> bool:
            return state.status == "running" and state.turn == turn.number

        if not current(self._states.latest(turn.run)):
            return None
        lease = self._journal.lease(turn.run, scope, int(activity.info().started_time.timestamp() * 1e6))
        return (state, lease) if current(state := self._states.latest(turn.run)) else None

    async def _take_steps(self, turn: Turn, first: Step, state: RunState, lease: Lease) -> Pause | None:
        """Steps of one subtask stay on one worker, with its temporary files and MCP sessions."""
        if pause := self._look_for_workspace(state, lease):
            return pause
        async with self._services.of(state) as services:
            log = _WorkersLog(state, self._journal, lease, *services.settings.secrets)
            run = Run(log, services, Options(notify=self._notify, on_event=self._announce))
            if not (step := self._next(turn, run, first)):
                return None
            run.prepare()
            run.clear_drafts([state.tree.worker(step.task, step.rival)])
            watching = asyncio.create_task(self._end_waits_on_pause(turn, run))
            try:
                async with run.traced():
                    for _ in range(_MOST_STEPS):
                        if (pause := await run.perform(step)) or not (step := self._next(turn, run, first)):
                            break
                        await asyncio.sleep(0)  # Many steps never wait, and heartbeats share this thread.
            finally:
                for workspace in (services.workspace, *services.workspace.open_copies.values()):
                    workspace.sandbox.end_background(first.worker)  # Its next step may go to another process.
                run.close()
                watching.cancel()
                await asyncio.gather(watching, return_exceptions=True)
        return pause

    def _next(self, turn: Turn, run: Run, first: Step) -> Step | None:
        """The subtask's next step, unless `schedule` has to think again about what may run beside what."""
        self._records.catch_up(run.state)
        letters = self._journal.inbox(turn.run)
        requests = _requests(run.state, turn, letters)
        stop = any(letter.kind == "cancel" for letter in requests) or reason_to_pause(run.state, requests)
        if stop or activity.is_worker_shutdown() or steering(run.state, letters):
            return None
        same = attrgetter("worker", "conversation", "alone")
        alike = (step for step in next_steps(run.state) if same(step) == same(first))
        step = next((step for step in alike if (step.action == "refine") == (first.action == "refine")), None)
        return None if step and step != first and needs_turn(run.state, step.action, step.task) else step

    async def _end_waits_on_pause(self, turn: Turn, run: Run) -> None:
        while True:
            await asyncio.sleep(2 * _TICK_SECONDS)
            letters = []
            with suppress(JournalError):
                letters = self._journal.inbox(turn.run, turn.stale)
            # A wait for a person may end without a pause, and this cannot be taken back.
            if any(letter.kind == "pause" and letter.reason != "person" for _, letter in letters):
                return run.services.pool.interrupt()

    def _look_for_workspace(self, state: RunState, lease: Lease) -> Pause | None:
        if os.path.isdir(state.start.workspace):
            return None
        blind = f"the worker on {socket.gethostname()} cannot see the workspace {state.start.workspace}"
        if activity.info().attempt >= _TRIES:
            return Pause("worker", f"{blind}, and no other took the work; mount it at that path on every worker")
        if blind not in state.warnings:
            self._notify(f"Run {state.id}: {blind}")
            self._record(state, lease, ev.Warned(text=blind))
        raise _Elsewhere

    def _record(self, state: RunState, lease: Lease, *events: ev.Event) -> None:
        if events:
            self._journal.append(lease, [scrubbed(event, *self._own.secrets) for event in events])
            self._records.catch_up(state)
            self._announce(events[-1], state)

    def _announce(self, event: ev.Event, state: RunState) -> None:
        """In a thread, since a slow command would outlast the activity's time."""
        command = state.settings.get("notify")
        if command and isinstance(event, ev.RunEnded | ev.RunPaused) and notifying.is_news(state):
            arguments = (command, state, notifying.message(state), self._notify)
            threading.Thread(target=notifying.send, args=arguments).start()

    @contextmanager
    def _only_ids(self, turn: Turn) -> Iterator[None]:
        """An error's words may quote a goal or a file, so Temporal hears only its kind. It then tries again."""
        try:
            yield
            return
        except Exception as error:
            if not isinstance(error, LeaseLost | _Elsewhere):
                self._notify(f"Run {turn.run} waits, since this worker cannot go on with it: {_cause(error)}")
            # Such as a run that is not in this worker's journal: no outage, so it will not pass.
            hopeless = isinstance(error, UsageError) and activity.info().attempt >= _TRIES
            kind = type(error).__name__
        raise ApplicationError("The worker's log has the cause.", type=kind, non_retryable=hopeless) from None


async def _alive(snapshotting: Coroutine[Any, Any, list[ev.Event]]) -> list[ev.Event]:
    """A large workspace's snapshot takes longer than a worker may be silent."""
    work = asyncio.create_task(snapshotting)
    try:
        while not work.done():
            await asyncio.wait([work], timeout=_TICK_SECONDS)
            activity.heartbeat()
        return work.result()
    finally:
        work.cancel()


def _requests(state: RunState, turn: Turn, letters: list[tuple[int, InboxMessage]]) -> list[InboxMessage]:
    """This turn's letters. A wait for a person is over if the answers came while other steps were landing."""
    waiting = (state.questions.keys() & state.asking) - {letter.question for _, letter in letters}
    return [letter for number, letter in letters if number > turn.stale and (waiting or letter.reason != "person")]


def _cause(error: Exception) -> str:
    return one_line(str(error) if isinstance(error, BranchworkError) else f"{type(error).__name__}: {error}", 1_000)
