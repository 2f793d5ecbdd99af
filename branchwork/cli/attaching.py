"""Following a run that another process drives, and putting its questions to the person here."""

import asyncio
from contextlib import suppress

from branchwork import detaching
from branchwork.cli.options import Shared
from branchwork.data_structure.result import Result, result_of
from branchwork.data_structure.run.state import RunState
from branchwork.errors import UsageError
from branchwork.journal.notices import notices_of
from branchwork.journal.records import Records
from branchwork.workflow.options import Human, Options
from branchwork.workflow.person import response_of

_POLL_SECONDS = 0.2


async def attach(shared: Shared, run: str, options: Options) -> Result:
    """Until the run ends, or stops for something that no answer mends. Cancelling this leaves the run as it is."""
    with shared.records() as records:
        state = records.state(run)
        notices = _Notices(records, state)
        options.on_event(next(records.events(run, state.turn - 1)), state)
        human, answered = options.human, False
        while True:
            driven = records.is_driven(run)  # Asked first, so that nothing which it wrote before it went is missed.
            records.catch_up(state, options.on_event)
            for line in notices.new(state):
                options.notify(line)
            if human and _unanswered(records, state):
                if await _ask(records, state, human, options):
                    answered = True
                else:
                    human = None
            elif driven:
                await asyncio.sleep(_POLL_SECONDS)
            elif answered and state.status == "paused" and state.questions.keys() & records.responses(run).keys():
                answered = False
                await detaching.resume(run, shared.flags, Options(notify=options.notify), shared.trust)
            else:
                return records.result(state)


def _unanswered(records: Records, state: RunState) -> list[str]:
    given = records.responses(state.id) if state.questions else {}
    return [each for each in state.questions if each not in given]


async def _ask(records: Records, state: RunState, human: Human, options: Options) -> bool:
    """Whether the first open question has been dealt with, here or elsewhere."""
    question = state.questions[_unanswered(records, state)[0]]
    asking = asyncio.create_task(response_of(human, question, result_of(state)))
    try:
        while not asking.done():
            await asyncio.wait([asking], timeout=_POLL_SECONDS)
            records.catch_up(state, options.on_event)
            if question.id not in state.questions:
                return True
    finally:
        asking.cancel()
        await asyncio.wait([asking])
    if response := asking.result():
        try:
            records.respond(state.id, question.id, response)
        except UsageError as error:
            options.notify(str(error))
    return response is not None


class _Notices:
    """Each wait in an outage, and a detached run's notices since its last event."""

    def __init__(self, records: Records, state: RunState) -> None:
        self._path, self._read = notices_of(records.home, state.id), 0
        self._said: set[str] = set()
        with suppress(OSError):
            written = self._path.read_bytes()
            is_current = self._path.stat().st_mtime > state.time
            self._read = written.rstrip(b"\n").rfind(b"\n") + 1 if is_current else len(written)

    def new(self, state: RunState) -> list[str]:
        """A detached run's wait is both on record and among its notices."""
        lines = [line for line in dict.fromkeys([*self._written(), *state.waits.values()]) if line not in self._said]
        self._said = {*state.waits.values(), *lines}
        return lines

    def _written(self) -> list[str]:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._read)
            whole, newline, _ = file.read().rpartition(b"\n")
            self._read += len(whole + newline)
            return whole.decode(errors="replace").splitlines()
        return []
