"""What a store of events must do, and how an event is written into one."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

from pydantic import ValidationError

from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import Undone
from branchwork.data_structure.run.events import EVENT_TYPES, Event
from branchwork.data_structure.text import one_line
from branchwork.data_structure.validation import explain
from branchwork.errors import JournalError, UsageError
from branchwork.journal.migrations import FORMAT, UNSTAMPED, Migration

WHOLE_RUN = "run"

_PAGE = 200
# It leads the event's JSON, so that an event of the present format is parsed only once.
_STAMP = re.compile(r'\{"format":([1-9]\d{0,8}),')

EventRow = tuple[int, str, str]
"""A stored event: its number, its type and its JSON."""


class Busy(UsageError):
    """Another process holds the lock."""

    code = "busy"


class LeaseLost(JournalError):
    """Another process has taken the run over, so this one may not append."""


@dataclass(frozen=True)
class Lease:
    """The right to append. It ends when there is one with a higher epoch, on its scope or on the whole run."""

    run: str
    scope: str
    epoch: int


@dataclass(frozen=True)
class RunSummary:
    """Enough to list a run without reading its events."""

    id: str
    workspace: str
    goal: str
    status: str
    started: float
    updated: float
    tokens: int
    undone: Undone | None = None
    """Only `Records.runs` fills this in."""


class Journal(Protocol):
    """Any failure is a JournalError, and leaves the events that were stored before it as they were."""

    def lease(self, run: str, scope: str = WHOLE_RUN, epoch: int | None = None) -> Lease:
        """By default its epoch is the run's highest yet. One that is given may have been passed: see `confirm`.

        This raises the journal to the present format. One that is only read stays open to an older Branchwork.
        """

    def confirm(self, lease: Lease) -> None:
        """Raises LeaseLost if the lease has ended."""

    def append(self, lease: Lease, events: Sequence[Event]) -> list[Event]:
        """Store all the events durably, or none. Returns them with their `seq` and `time`."""

    def read(self, run: str, after: int = 0) -> Iterator[Event]: ...

    def settings(self, run: str) -> dict[str, Any]:
        """Those that the run was last started or resumed with."""

    def last_types(self, run: str, count: int) -> list[str]:
        """Those of a run's last events, which are not read for it."""

    def runs(self, workspace: str | None = None, prefix: str = "", limit: int = 1_000) -> list[RunSummary]:
        """Newest first."""

    def post(self, run: str, letter: InboxMessage) -> None:
        """Leave a letter for the run's driver. This needs no lease."""

    def inbox(self, run: str, after: int = 0) -> list[tuple[int, InboxMessage]]: ...

    def forget(self, runs: Sequence[str]) -> None:
        """Remove these runs for good, and give their space back."""

    def hold(self, name: str, refusal: str, patience: float) -> AbstractContextManager[None]:
        """A lock that is freed however its holder dies. Raises Busy after waiting `patience` seconds."""

    def close(self) -> None: ...


def totals(events: Sequence[Event]) -> tuple[str | None, int]:
    """The status that these events leave a run in, if they change it, and the tokens that they spent."""
    status, tokens = None, 0
    for event in events:
        match event:
            case ev.RunResumed():
                status = "running"
            case ev.RunPaused():
                status = "paused"
            case ev.RunEnded():
                status = event.status
            case ev.Replied():
                tokens += event.reply.usage.total_tokens
            case ev.Spent():
                tokens += event.usage.total_tokens
    return status, tokens


def in_pages(run: str, after: int, last: int, fetch: Callable[[int, int], list[Any]]) -> Iterator[Any]:
    """The rows of a run's events, each led by its number. `fetch` gives those after a number, up to a count.

    Pages grow, so a reader of one event pays for one. Stopping at `last` keeps out a part of a later append.
    """
    page = 1
    while after < last:
        for row in fetch(after, min(page, last - after)) or [(0,)]:
            if row[0] != (after := after + 1):
                raise damaged(run, after, "it is missing")
            yield row
        page = min(page * 8, _PAGE)


def moved_to(events: Sequence[Event]) -> str | None:
    return next((event.workspace for event in reversed(events) if isinstance(event, ev.WorkspaceMoved)), None)


def encode(record: Event | InboxMessage) -> str:
    try:
        data = record.model_dump_json()
    except ValueError as error:
        raise JournalError(f"cannot store {type(record).__name__} as JSON: {one_line(str(error), 200)}") from error
    return f'{{"format":{FORMAT},{data[1:]}' if isinstance(record, Event) else data


def decode_letter(run: str, number: int, data: str | bytes) -> InboxMessage:
    try:
        return InboxMessage.model_validate_json(data)
    except ValidationError as error:
        raise JournalError(
            f"the inbox of run {run} is damaged at letter {number} ({explain(error)}); "
            "`branchwork export` still gives the run's events"
        ) from error


def read_events(run: str, after: int, rows_after: Callable[[int], Iterator[EventRow]]) -> Iterator[Event]:
    """An old event may need what came before it, so a reading that begins at one goes back to the run's start."""
    rows = rows_after(after)
    if first := next(rows, None):
        rows = rows_after(0) if after and _unstamp(first[2])[0] < FORMAT else chain([first], rows)
        yield from decode(run, rows, after)


def decode(run: str, rows: Iterable[EventRow], after: int = 0) -> Iterator[Event]:
    """The events of these rows whose numbers are above `after`, each brought up to date."""
    migration = Migration()
    for seq, kind, stamped in rows:
        format, data = _unstamp(stamped)
        if format > FORMAT:
            raise too_new(f"event {seq} of run {run}", format)
        if format < FORMAT:
            try:
                migration.update(stored := json.loads(data) | {"type": kind, "seq": seq}, format)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise damaged(run, seq, f"it is no event of format {format}: {one_line(repr(error), 200)}") from error
            kind, data = stored["type"], json.dumps(stored)
        if seq > after:
            event = _validate(run, seq, kind, data)
            yield event if event.seq == seq else event.model_copy(update={"seq": seq})


def _unstamp(data: str) -> tuple[int, str]:
    stamp = _STAMP.match(data)
    return (int(stamp[1]), "{" + data[stamp.end() :]) if stamp else (UNSTAMPED, data)


def _validate(run: str, seq: int, kind: str, data: str) -> Event:
    if kind not in EVENT_TYPES:
        raise JournalError(f"event {seq} of run {run} is of an unknown type, {kind!r}: it may need a newer Branchwork")
    try:
        return EVENT_TYPES[kind].model_validate_json(data)
    except ValidationError as error:
        if all(fault["type"] == "extra_forbidden" for fault in error.errors()):
            raise JournalError(f"event {seq} of run {run} needs a newer Branchwork ({explain(error)})") from error
        raise damaged(run, seq, explain(error)) from error


def too_new(subject: str, format: int) -> JournalError:
    return JournalError(f"{subject} has format {format} and this Branchwork reads {FORMAT}: upgrade it")


def damaged(run: str, seq: int, why: str) -> JournalError:
    return JournalError(
        f"the journal of run {run} is damaged at event {seq} ({why}); `branchwork export` gives the events before it"
    )


def taken_over(lease: Lease) -> LeaseLost:
    return LeaseLost(f"another process has taken over run {lease.run}")


def started_twice(run: str) -> JournalError:
    return JournalError(f"there is already a run {run}: resume it, or start one with another id")


def never_started(run: str) -> JournalError:
    return JournalError(f"there is no run {run} in this journal: its first event must start it")


def not_utf8(error: UnicodeEncodeError) -> JournalError:
    return JournalError(
        f"the journal cannot hold {error.object[:200]!a}, which is not valid UTF-8: if it is a path, rename it"
    )
