"""An ACP agent's program: what it is called, what it reports, and how it fails."""

import os
import shlex
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from branchwork.acp_client.habits import KNOWN, Habits, habits_of, spelled_out
from branchwork.data_structure.messages import Usage
from branchwork.errors import UsageError, missing_extra


class TurnFailed(Exception):
    """The agent took the prompt, and then hung, crashed or stopped short. It may have changed files."""


class Crashed(TurnFailed):
    """Its program has ended."""


@dataclass(frozen=True)
class Action:
    """One of the agent's tool calls. `kind` is the protocol's, and `paths` are the files that it says it touches."""

    text: str
    kind: str
    paths: tuple[str, ...]


class Overseer(Protocol):
    """Whoever a turn is taken for. Whatever it raises ends the turn."""

    def report(self, text: str, detail: str, /) -> None: ...

    def wait(self, text: str, /) -> None:
        """Hears why the turn waits, and for how long."""

    def follow(self, call: str, action: Action, over: bool, /) -> None:
        """Hears of each call as it begins, changes and ends."""

    def spend(self, usage: Usage, /) -> None: ...

    def afford(self, usage: Usage, /) -> None:
        """Raises if what the turn has used so far is over the budget."""

    async def refusal(self, action: Action) -> str | None:
        """Why the agent may not do this, or None if it may."""


class Nobody:
    """The overseer between turns."""

    def report(self, text: str, detail: str) -> None: ...

    def wait(self, text: str) -> None: ...

    def follow(self, call: str, action: Action, over: bool) -> None: ...

    def spend(self, usage: Usage) -> None: ...

    def afford(self, usage: Usage) -> None: ...

    async def refusal(self, action: Action) -> str | None:
        return "there is nothing to do"


@dataclass(frozen=True)
class Program:
    arguments: tuple[str, ...]

    @classmethod
    def find(cls, command: str) -> "Program":
        """No shell reads the command. Its program is looked up now, since it will start in other folders."""
        if find_spec("acp") is None:
            raise missing_extra("acp", "An ACP agent")
        try:
            name, *rest = spelled_out(shlex.split(command, posix=os.name == "posix") or [""])
        except ValueError as error:
            raise UsageError(f"the agent's command cannot be read: {error}") from error
        if not (path := shutil.which(os.path.expanduser(name))):
            habits, names = habits_of([name]), ", ".join(each.name for each in KNOWN)
            advice = (
                f"install it with {habits.how_to_install}" if habits.package else f"give a command, or one of {names}"
            )
            raise UsageError(f"the agent's program {name!r} is not found; {advice}")
        return cls((os.path.abspath(path), *rest))

    @property
    def name(self) -> str:
        return Path(self.arguments[0]).name

    @property
    def habits(self) -> Habits:
        return habits_of(self.arguments)


def installed() -> list[str]:
    """The names of the well-known agents that are on PATH."""
    return [each.name for each in KNOWN if shutil.which(each.command[0])]
