"""What the rest of Branchwork knows of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable
from urllib.parse import urlencode

from branchwork.data_structure.messages import CallMode, Function, Message, Reply, Usage
from branchwork.errors import BranchworkError, ProviderError

ABOUT_HEADER = "x-branchwork-about"
"""Tells a server on loopback, such as a scripted one, which agent asks and about which subtask."""
PROBE = "This request only tests the connection. Do no work, and reply with the word OK."
"""If this is answered while a request keeps failing, the fault is in that request."""


class Outage(ProviderError):
    """The provider cannot serve for now, though the settings are right. Another provider might."""

    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}. {advice}.")
        self.cause = cause
        self.passes = False
        """Whether it is worth waiting for."""


class ContextOverflow(BranchworkError):
    """The request does not fit the model's window. `window` is the size that the endpoint named, if it did."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class ModeChanged(BranchworkError):
    """`auto` has learnt that the call mode does not work, or a fallback has taken over: build the prompt again.

    `usage` is what finding that out cost.
    """

    def __init__(self, message: str, usage: Usage) -> None:
        super().__init__(message)
        self.usage = usage


@dataclass(frozen=True)
class Request:
    """One model call."""

    ability: str
    messages: tuple[Message, ...]
    functions: tuple[Function, ...] = ()
    force: str | None = None
    """The function that must be called, where the endpoint can be told so."""
    executing: bool = False
    """Whether this is work with tools. Without native tools, that uses `text` mode, and all else `schema`."""
    stop: tuple[str, ...] = ()
    sample: int = 0
    """0 at first, and higher on each retry of the same question, so that a fixed seed gives another reply."""
    prefill: str = ""
    """How the reply should start. Used only in `text` mode, and only where the server continues a reply."""
    max_output: int | None = None
    """Tokens past which the reply can only be rambling. Used only where Branchwork sets the output limit itself."""
    on_text: Callable[[str], None] | None = None
    """Gets the reply's text so far, whenever more of it has come. After a retry it starts again."""
    on_lost: Callable[[Usage], None] | None = None
    """Gets the usage of each reply that was lost, or was to a probe: both are billed. It may raise, to stop retries."""
    on_wait: Callable[[str], None] | None = None
    """Gets the cause and the length of each wait for a retry."""
    task: str = ""
    task_name: str = ""

    @property
    def about(self) -> str:
        """The value of `ABOUT_HEADER`."""
        return urlencode({"ability": self.ability, "task": self.task, "task_name": self.task_name}, errors="replace")


@runtime_checkable
class Model(Protocol):
    """One model at one endpoint."""

    @property
    def name(self) -> str: ...

    @property
    def context_window(self) -> int:
        """In tokens. It shrinks when the endpoint reports an overflow."""

    @property
    def window_is_a_guess(self) -> bool: ...

    @property
    def takes_pictures(self) -> bool: ...

    @property
    def takes_prefill(self) -> bool:
        """Whether its server continues a reply that `Request.prefill` has begun."""

    @property
    def lacks_tools(self) -> bool:
        """Whether it was found to have no native tool calls."""

    def mode(self, executing: bool) -> CallMode:
        """The call mode that the next such request will use."""

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        """US dollars, or None if the model has no known price."""

    async def complete(self, request: Request) -> Reply:
        """Raises ProviderError, ContextOverflow or ModeChanged, and nothing else."""
