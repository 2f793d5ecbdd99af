"""Reading runs for the page: each is folded once and then followed, and its past is replayed from checkpoints."""

import pickle
import threading
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

from branchwork.data_structure.result import result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import apply, fold
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import one_line, printable, searchable
from branchwork.errors import JournalError, UsageError
from branchwork.journal import undo
from branchwork.journal.base import RunSummary
from branchwork.journal.notices import last_notice
from branchwork.journal.records import Records
from branchwork.web import views
from branchwork.web.schemas import Activity, RunRow, RunView

MOST_RUNS = 200
MOST_EVENTS = 200

# Bookkeeping, or said better by the event beside it.
_MINOR = {ev.SnapshotTaken, ev.Checkpoint, ev.UndoEnded, ev.Spent, ev.PromptTuned, ev.CallStarted, ev.Reviewed}
_SEARCHED_RUNS = 5_000
_KEPT_RUNS = 8
_FIRST_SPACING = 2_000
_MOST_CHECKPOINTS = 64


class NotFound(UsageError):
    """There is no such run, subtask, event or file."""

    code = "not_found"


class _Followed:
    """A run's latest state, with pickled copies of the earlier ones that a look at its past has come by."""

    def __init__(self, run: str, start: ev.Event) -> None:
        self.state = fold(run, [start])
        self.steps: dict[str, list[int]] = {start.task: [start.seq]}
        self._checkpoints = [pickle.dumps(self.state)]
        self._spacing = _FIRST_SPACING

    def add(self, event: ev.Event) -> None:
        apply(self.state, event)
        if type(event) not in _MINOR:
            self.steps.setdefault(event.task, []).append(event.seq)

    def state_at(self, seq: int | None, records: Records) -> RunState:
        if seq is None or seq == self.state.seq:
            return self.state
        if seq > self.state.seq:
            raise NotFound(f"run {self.state.id} has only {self.state.seq} events")
        nearest = min((seq - 1) // self._spacing, len(self._checkpoints) - 1)
        state: RunState = pickle.loads(self._checkpoints[nearest])
        for event in islice(records.events(state.id, state.seq), seq - state.seq):
            apply(state, event)
            if event.seq - 1 == len(self._checkpoints) * self._spacing:
                self._keep(state)
        return state

    def _keep(self, state: RunState) -> None:
        self._checkpoints.append(pickle.dumps(state))
        if len(self._checkpoints) > _MOST_CHECKPOINTS:
            self._checkpoints, self._spacing = self._checkpoints[::2], self._spacing * 2


class Reader:
    """Safe to use from any thread."""

    def __init__(self, records: Records) -> None:
        self.home = records.home
        self._records = records
        self._lock = threading.RLock()
        self._followed: dict[str, _Followed] = {}
        self._running: set[str] = set()

    def close(self) -> None:
        with self._lock:
            self._records.journal.close()

    @contextmanager
    def records(self, run: str) -> Iterator[Records]:
        """The journal, for this thread alone, once the run is known to be in it."""
        with self._lock:
            self.row(run)
            yield self._records

    def rows(self, search: str = "") -> list[RunRow]:
        words = searchable(search).split()
        with self._lock:
            runs = self._records.runs(limit=_SEARCHED_RUNS if words else MOST_RUNS)
            runs = [run for run in runs if not words or _has_words(run, words)][:MOST_RUNS]
            self._running = {run.id for run in runs if run.status == "running"}
            labels = views.labels(runs)
            return [views.row(run, self._is_waiting(run.id), labels.get(run.goal, "")) for run in runs]

    def _is_waiting(self, run: str) -> bool:
        with suppress(JournalError):  # One damaged run must not take the list with it.
            return run in self._running and bool(self._follow(run).state.questions)
        return False

    def row(self, run: str) -> RunRow:
        """Its status is the journal's, so never `interrupted`."""
        with self._lock:
            found = self._records.journal.runs(prefix=run, limit=1)
        if not found or found[0].id != run:
            raise NotFound(f"there is no run {one_line(run, 40)!r}")
        return views.row(found[0])

    def whole_id(self, start: str) -> str:
        with self._lock:
            found = [run.id for run in self._records.journal.runs(prefix=start.lower(), limit=2)]
        if found[1:] and start not in found:
            raise NotFound(f"several runs' ids start with {one_line(start, 40)!r}: pick one from the list")
        return found[0] if len(found) == 1 else start

    def latest(self, run: str) -> int:
        with self._lock:
            return self._follow(run).state.seq

    def view(self, run: str, at: int | None = None, after: int | None = None) -> RunView:
        """The run now, or just after the event `at`. It lists the events since `after`, and at least the last."""
        with self._lock:
            followed = self._follow(run)
            state = followed.state_at(at, self._records)
            result = result_of(state)
            if at is None and state.status == "running" and not self._records.is_driven(run):
                # Its driver may have finished since the state was read.
                result = result_of(self._follow(run).state, driven=False)
            count = 1 if after is None else min(max(state.seq - after, 1), MOST_EVENTS)
            events = islice(self._records.events(run, state.seq - count), count)
            return views.run_view(state, result, events, self._pending(state) if at is None else views.Pending())

    def pending(self, run: str) -> views.Pending:
        with self._lock:
            return self._pending(self._follow(run).state)

    def _pending(self, state: RunState) -> views.Pending:
        notice = last_notice(self.home, state.id, since=state.time) if state.status == "running" else ""
        return views.Pending(self._unread(state), printable(state.outage or notice))

    def _unread(self, state: RunState) -> tuple[str, ...]:
        """What PlanRefine has not seen, whether it is on record yet or still in the inbox."""
        letters = self._records.journal.inbox(state.id, state.letters_read)
        posted = [letter.text for _, letter in letters if letter.kind == "steer"]
        return tuple(one_line(text, 200) for text in (*state.steering[state.steering_heard :], *posted))

    @contextmanager
    def before_reply(self, run: str, seq: int) -> Iterator[tuple[RunState, ev.Replied]]:
        """A model's reply, and the state just before it."""
        with self._lock:
            followed = self._follow(run)
            event = next(self._records.events(run, seq - 1)) if 1 < seq <= followed.state.seq else None
            if not isinstance(event, ev.Replied):
                raise NotFound(f"event {seq} of run {run} is not a model's reply")
            yield followed.state_at(seq - 1, self._records), event

    def detached(self, run: str, at: int | None) -> RunState:
        """A state whose tree, questions and snapshots can be read while later events come."""
        with self._lock:
            state = self._follow(run).state_at(at, self._records)
            return replace(
                state,
                file_events=list(state.file_events),
                tree=state.tree.copy(),
                questions=dict(state.questions),
                snapshots_before=dict(state.snapshots_before),
                snapshots_after=dict(state.snapshots_after),
            )

    def activity(self, run: str, task: str, at: int | None, limit: int) -> Activity:
        with self._lock:
            followed = self._follow(run)
            if task not in followed.state.tree.tasks and task not in followed.steps and at is None:
                raise NotFound(f"run {run} has no subtask {one_line(task, 40)!r}")
            places = followed.steps.get(task, [])
            end = len(places) if at is None else bisect_right(places, at)
            start = max(0, end - limit)
            events = [next(self._records.events(run, seq - 1)) for seq in places[start:end]]
        return Activity(steps=tuple(map(views.step, events)), earlier=start)

    def changed_files(self, run: str, task: str, at: int | None) -> ev.FileChanges:
        """For work that is under way, this goes up to the start of the latest subtask."""
        state = self.detached(run, at)
        if task not in state.snapshots_before:
            return ev.FileChanges()
        with self._lock:
            killed = at is None and not self._records.is_driven(run)
        return undo.changed_files(self.home, state, task, up_to_now=killed)

    def _follow(self, run: str) -> _Followed:
        # Taken out while it changes, so that a damaged journal leaves no half-applied state behind.
        followed = self._followed.pop(run, None)
        try:
            if followed is None:
                self.row(run)
                followed = _Followed(run, next(self._records.events(run)))
            for event in self._records.events(run, followed.state.seq):
                followed.add(event)
        except NotFound:
            raise
        except (LookupError, ValueError, UsageError) as error:
            raise JournalError(f"the journal of run {run} is damaged: its events do not fit together") from error
        self._followed[run] = followed
        # The list asks about every running run, so those stay.
        for stale in [each for each in self._followed if each not in self._running][:-_KEPT_RUNS]:
            del self._followed[stale]
        return followed


def _has_words(run: RunSummary, words: list[str]) -> bool:
    text = searchable(f"{run.id} {run.workspace} {run.goal}")
    return all(word in text for word in words)
