"""Finding, reading and writing to runs from outside their driver. This loads no model code, so it starts quickly."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from pydantic import SecretStr

from branchwork.data_structure.branch import BRANCHES, Branch
from branchwork.data_structure.plan import MAX_TEXT
from branchwork.data_structure.questions import InboxMessage, Response
from branchwork.data_structure.result import Result, result_of
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.attribution import Undone, taken_out
from branchwork.data_structure.run.events import ENDED
from branchwork.data_structure.run.fold import apply, fold
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import encodable, one_line
from branchwork.errors import JournalError, UsageError, missing_extra
from branchwork.journal.base import Busy, Journal, RunSummary
from branchwork.journal.scrubbing import scrubbed
from branchwork.journal.sqlite import SqliteJournal

# Long enough to outwait another process that is only looking.
_PATIENCE = 0.3
# Only a few events can follow an undo before the run is resumed, so one that is further back no longer counts.
_EVENTS_AFTER_UNDO = 50


class Records:
    """The runs in the journal at `url`, or else under `home`. Use it from one thread at a time."""

    def __init__(self, home: Path, url: SecretStr | None = None) -> None:
        self.home = home
        self.journal = _postgres(url) if url else SqliteJournal(home)
        self._undone: dict[tuple[str, float], Undone | None] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.journal.close()

    def hold_run(self, run: str) -> AbstractContextManager[None]:
        refusal = f"run {run} is being driven by another process; see `branchwork show {run}`"
        return self.journal.hold(f"run-{run}", refusal, _PATIENCE)

    @contextmanager
    def hold_workspace(self, workspace: Path) -> Iterator[None]:
        """A cluster run has no one process to hold the lock, so it holds its workspace by being `running`."""
        workspace = workspace.resolve()
        refusal = f"another run is already working in {workspace}; wait for it, or `branchwork pause` it"
        with self.journal.hold(f"workspace-{hashlib.sha256(bytes(workspace)).hexdigest()[:24]}", refusal, _PATIENCE):
            if self._is_with_workers(workspace):
                raise Busy(refusal)
            yield

    def _is_with_workers(self, workspace: Path) -> bool:
        if (worktrees := self.home.resolve() / BRANCHES) in workspace.parents:
            return any(map(self._on_workers, self.journal.runs(prefix=workspace.relative_to(worktrees).parts[0])))
        return any(self._on_workers(run) and not self.branch_of(run.id) for run in self.journal.runs(str(workspace)))

    def branch_of(self, run: str) -> Branch | None:
        """A run on a branch is listed with the user's checkout, but does not work there."""
        first = next(self.events(run), None)
        return first.branch if isinstance(first, ev.RunStarted) else None

    def is_driven(self, run: str) -> bool:
        """Whether a process holds the run, or Temporal's workers have it."""
        if any(self._on_workers(each) for each in self.journal.runs(prefix=run, limit=1)):
            return True
        with suppress(Busy), self.journal.hold(f"run-{run}", "", patience=0.02):
            return False
        return True

    def _on_workers(self, run: RunSummary) -> bool:
        return run.status == "running" and bool(self.journal.settings(run.id).get("temporal"))

    def runs(self, workspace: Path | None = None, limit: int = 1_000) -> list[RunSummary]:
        """Newest first. One that says it is running, but that no process holds, is `interrupted`."""
        found = self.journal.runs(str(workspace.resolve()) if workspace else None, limit=limit)
        found = [self._interrupted(run.id) if self._abandoned(run.id, run.status) else run for run in found]
        return [replace(run, undone=undone) if (undone := self._taken_out(run)) else run for run in found]

    def _taken_out(self, run: RunSummary) -> Undone | None:
        if run.status == "running":
            return None
        if (version := (run.id, run.updated)) not in self._undone:
            self._undone[version] = None
            with suppress(JournalError):  # One damaged run must not take the list with it.
                if "undo_started" in self.journal.last_types(run.id, _EVENTS_AFTER_UNDO):
                    self._undone[version] = taken_out(self.state(run.id))[0]
        return self._undone[version]

    def find(self, run: str | None, workspace: Path = Path()) -> str:
        """The id of a run, given the id or its start. With none given, the workspace's latest run."""
        if run is not None and not run.strip():
            raise UsageError("the run's id is empty: give one, or leave it out for the workspace's latest run")
        if run is None:
            if latest := self.journal.runs(str(workspace.resolve()), limit=1):
                return latest[0].id
            advice = "`branchwork runs --all` lists the others"
            if lost := next((each for each in self.journal.runs(limit=50) if not os.path.isdir(each.workspace)), None):
                advice += f". If this folder was {lost.workspace}, name the run as well as -C: its latest is {lost.id}"
            raise UsageError(f"there is no run in {workspace.resolve()} yet; {advice}")
        matches = self.journal.runs(prefix=encodable(run), limit=2)
        if len(matches) != 1:
            fault = "several runs' ids start with" if matches else "there is no run"
            raise UsageError(f"{fault} {one_line(run, 40)!r}; `branchwork runs --all` lists them")
        return matches[0].id

    def events(self, run: str, after: int = 0) -> Iterator[ev.Event]:
        return self.journal.read(run, after)

    def state(self, run: str) -> RunState:
        with _fitting(run):
            return fold(run, self.events(run))

    def catch_up(self, state: RunState, on_event: Callable[[ev.Event, RunState], None] | None = None) -> list[ev.Event]:
        """Apply the events that have come since the state was read, and return them."""
        events = list(self.events(state.id, state.seq))
        for event in events:
            with _fitting(state.id):
                apply(state, event)
            if on_event:
                on_event(event, state)
        return events

    def last_letter(self, run: str) -> int:
        return max((number for number, _ in self.journal.inbox(run)), default=0)

    def result(self, state: RunState) -> Result:
        if state.status != "running":
            return result_of(self._with_branch_as_it_is(state))
        if self.is_driven(state.id):
            return result_of(state)
        self.catch_up(state)  # Its driver may have finished since the state was read.
        return result_of(self._with_branch_as_it_is(state), driven=False)

    def _with_branch_as_it_is(self, state: RunState) -> RunState:
        """A run that is not at work has not seen a rebase. `state` and the journal stay as they are."""
        if not state.start.branch:
            return state
        from branchwork.workspace.branches.rewritten import moved_to
        from branchwork.workspace.branches.worktree import Worktree

        if (tip := Worktree(state.start.branch).tip()) not in ("", state.branch.tip):
            state = self.state(state.id)
            for event in moved_to(state, tip):
                apply(state, event.model_copy(update={"seq": state.seq, "time": state.time}))
        return state

    def steer(self, run: str, message: str) -> bool:
        """Leave a message for PlanRefine. Returns whether a driver will read it now, rather than on resume."""
        self.require_open(run)
        if not message.strip() or len(message) > MAX_TEXT:
            raise UsageError(f"a steering message has 1 to {MAX_TEXT:,} characters")
        self._post_words(run, InboxMessage(kind="steer", text=message.strip()))
        self.require_open(run)  # If it ended meanwhile, the sender must hear that the message was not read.
        return self.is_driven(run)

    def respond(self, run: str, question: str, response: Response) -> bool:
        """Answer an open question. Returns whether a driver will read it now, rather than on resume."""
        if question not in self.state(run).questions:
            raise UsageError(f"run {run} is not waiting for that response any more", code="settled")
        if len(response.text) > MAX_TEXT:
            raise UsageError(f"a response has at most {MAX_TEXT:,} characters: put the rest in a file, and name that")
        self._post_words(run, InboxMessage(kind="response", question=question, response=response))
        return self.is_driven(run)

    def responses(self, run: str) -> dict[str, Response]:
        """Those in the inbox that stand, by question."""
        latest = {each.question: each.response for _, each in self.journal.inbox(run) if each.kind == "response"}
        return {question: response for question, response in latest.items() if response}

    def withdraw_responses(self, run: str) -> None:
        """For a resume that has failed: whoever was shown its error must not find their response acted on later."""
        for question in self.responses(run).keys() & self.state(run).questions.keys():
            self.journal.post(run, InboxMessage(kind="response", question=question))

    def pause(self, run: str) -> None:
        """Ask the driver to pause once the calls in flight are back."""
        self.require_open(run)
        if not self.is_driven(run):
            raise UsageError(f"run {run} is not running, so there is nothing to pause")
        self.journal.post(run, InboxMessage(kind="pause"))

    def _post_words(self, run: str, letter: InboxMessage) -> None:
        """The run's key is stored nowhere, so the one to keep out of the inbox is the one a resume would find."""
        from branchwork.config.sources import load_settings

        keys = set()
        for trust in (False, True):
            with suppress(UsageError):
                keys |= load_settings({"workspace": self.summary(run).workspace}, trust=trust).settings.secrets
        self.journal.post(run, scrubbed(letter, *keys))

    def summary(self, run: str) -> RunSummary:
        for summary in self.journal.runs(prefix=encodable(run)):
            if summary.id == run:
                return summary
        raise UsageError(f"there is no run {one_line(run, 40)!r}; `branchwork runs --all` lists them")

    def _interrupted(self, run: str) -> RunSummary:
        summary = self.summary(run)  # Its driver may have finished since the list was read.
        return replace(summary, status="interrupted") if summary.status == "running" else summary

    def require_open(self, run: str) -> None:
        status = self.summary(run).status
        if status in ENDED:
            raise UsageError(
                f"run {run} has ended ({status}); `branchwork retry --task ID` gives a subtask a new attempt",
                code="ended",
            )

    def _abandoned(self, run: str, status: str) -> bool:
        return status == "running" and not self.is_driven(run)


def _postgres(url: SecretStr) -> Journal:
    try:
        from branchwork.journal.postgres import PostgresJournal
    except ImportError as error:
        raise missing_extra("cluster", "--journal") from error
    return PostgresJournal(url.get_secret_value())


@contextmanager
def _fitting(run: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, ValueError, UsageError) as error:
        raise JournalError(f"the journal of run {run} is damaged: its events do not fit together ({error})") from error
