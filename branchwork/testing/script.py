"""What a script is given, and what it may answer."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from branchwork.data_structure.messages import Call
from branchwork.data_structure.notes import CONDENSING
from branchwork.errors import Refused
from branchwork.models.base import PROBE


@dataclass(frozen=True)
class Seen:
    """One request. `body`, `headers` (with names in lower case), `path` and `size` are set only by the server.

    `ability` is that of the agent that asks, and `task` and `task_name` are the id and name of its subtask. With
    `best_of`, the id ends in the attempt's number, as in "1#2".
    """

    functions: list[str]
    messages: list[dict[str, Any]]
    body: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    path: str = ""
    size: int = 0
    ability: str = ""
    task: str = ""
    task_name: str = ""

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.messages)

    @property
    def last(self) -> str:
        return str(self.messages[-1]["content"]) if self.messages else ""

    @property
    def condensing(self) -> bool:
        """Whether it asks to condense the notes, or the steps that a long conversation has no room for."""
        return any(CONDENSING in str(message["content"]) for message in self.messages[:1])


@dataclass(frozen=True)
class Raw:
    """An HTTP response as given, after `delay` seconds; or with `drop`, a closed connection.

    A body that is neither bytes nor a string is sent as JSON.
    """

    status: int = 200
    body: Any = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    drop: bool = False


Scripted = str | Call | Sequence[Call] | Raw
Script = Sequence[Scripted] | Callable[[Seen], Scripted]


def call(name: str, /, **arguments: Any) -> Call:
    """A reply that calls a function."""
    return Call(id="", name=name, arguments=arguments)


class Player:
    """Plays a script, from any thread, and records what it is asked."""

    def __init__(self, script: Script) -> None:
        self.requests: list[Seen] = []
        self._script = script
        self._lock = threading.Lock()

    def answer(self, seen: Seen) -> Raw | tuple[str, list[Call]]:
        if seen.condensing and not callable(self._script):
            return "", []  # A list cannot foresee where this comes, so the text is cut instead.
        reply = self._to_probe(seen) if PROBE in seen.last else self._next(seen)
        if isinstance(reply, Raw):
            return reply
        if isinstance(reply, str):
            return reply, []
        if isinstance(reply, Call):
            return "", [reply]
        if isinstance(reply, Sequence) and all(isinstance(item, Call) for item in reply):
            return "", [item for item in reply if isinstance(item, Call)]
        raise TypeError(f"A scripted reply is a string, a call, a list of calls or Raw, not {reply!r}")

    def _next(self, seen: Seen) -> Scripted:
        with self._lock:
            number = len(self.requests)
            self.requests.append(seen)
        if callable(self._script):
            return self._script(seen)
        if number < len(self._script):
            return self._script[number]
        raise Refused(f"The script has no reply for request {number + 1}.")

    def _to_probe(self, seen: Seen) -> Scripted:
        """A list cannot foresee one, and a function need not expect one."""
        if not callable(self._script):
            raise Refused("The script has no reply for a probe.")
        try:
            return self._script(seen)
        except Refused:
            raise
        except Exception:
            return "OK"


def tokens(characters: int) -> int:
    """About what a real tokenizer would count."""
    return characters // 4 + 1
