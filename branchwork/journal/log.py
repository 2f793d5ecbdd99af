"""A run in the hands of its driver: its state, and the only way to change it."""

from collections.abc import Callable
from copy import copy
from itertools import islice
from typing import Self

from pydantic import SecretStr

from branchwork.config.secrets import Secrets
from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import apply
from branchwork.data_structure.run.state import RunState
from branchwork.journal.base import Journal, Lease
from branchwork.journal.scrubbing import scrubbed, without

_REFRESH_SECONDS = 2  # Not only our tools read files: so do coding agents and MCP servers.


class Log:
    """`secrets` are kept out of what is stored, and so from the models, whose prompts are made of that.

    Each of `listeners` hears an event once it is stored and applied.
    """

    def __init__(self, state: RunState, journal: Journal, lease: Lease, *keys: SecretStr | None) -> None:
        self.state = state
        self.listeners: list[Callable[[ev.Event, RunState], None]] = []
        self.secrets = Secrets(keys=keys)
        self._journal, self._lease, self._keys = journal, lease, keys
        self._within: tuple[str, int, str] | None = None

    def within(self, task: str, rival: int, conversation: str) -> Self:
        """The same log, for work that goes on beside other work in a subtask. Its events then say which they are of."""
        part = copy(self)
        part._within = (task, rival, conversation) if rival or conversation else None
        return part

    def marked(self, event: ev.Event) -> ev.Event:
        if self._within is None or event.task != self._within[0]:
            return event
        return event.model_copy(update={"rival": self._within[1], "conversation": self._within[2]})

    def record(self, *events: ev.Event) -> None:
        """Store events, all or none, and only then let them change the state."""
        if not events:
            return
        self.secrets.refresh(unless_within=_REFRESH_SECONDS)
        for event in self._journal.append(self._lease, [self._scrubbed(self.marked(each)) for each in events]):
            if event.seq > self.state.seq + 1:  # Workers on other subtasks have stored events meanwhile.
                for missed in islice(self._journal.read(self.state.id, self.state.seq), event.seq - self.state.seq - 1):
                    apply(self.state, missed)
            apply(self.state, event)
            for listener in self.listeners:
                listener(event, self.state)

    def _scrubbed(self, event: ev.Event) -> ev.Event:
        """A check that a person wrote has to run as it was written."""
        by_person = isinstance(event, ev.PlanEdited) and event.author == "person"
        return scrubbed(event, *self._keys) if by_person else without(self.secrets, event)

    def confirm(self) -> None:
        """Raises LeaseLost if the run is in other hands by now."""
        self._journal.confirm(self._lease)

    def warn(self, text: str) -> None:
        warned = without(self.secrets, ev.Warned(text=text))
        if warned.text not in self.state.warnings:
            self.record(warned)

    def event(self, seq: int) -> ev.Event | None:
        return next(self._journal.read(self.state.id, max(0, seq - 1)), None)

    def inbox(self, after: int = 0) -> list[tuple[int, InboxMessage]]:
        return self._journal.inbox(self.state.id, after)
