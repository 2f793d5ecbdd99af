"""A conversation with a model, in one form for every wire format and call mode."""

from typing import Any, Literal, Self

from pydantic import Field

from branchwork.data_structure.base import Record

CallMode = Literal["tools", "schema", "text"]


class Function(Record):
    """Something a model may call. `parameters` is a JSON Schema of type object."""

    name: str
    description: str
    parameters: dict[str, Any]


class Call(Record):
    """One call in a reply. With `error` set it could not be read: it is never run, and the error is its result."""

    id: str
    name: str
    arguments: dict[str, Any] = {}
    error: str | None = None
    extra: dict[str, Any] = {}


class Picture(Record):
    """`data` is in base64."""

    media_type: str
    data: str = Field(repr=False)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


class Message(Record):
    """One message.

    `extra` holds a provider's own fields, which go back only to the endpoint named by `origin`.
    `arguments` holds what an agent asked for beside each call's own arguments, such as a `thought`.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: tuple[Call, ...] = ()
    call_id: str | None = None
    extra: dict[str, Any] = {}
    origin: str | None = None
    arguments: dict[str, Any] = {}
    pictures: tuple[Picture, ...] = ()


class Usage(Record):
    """What model calls used. `cost` is in US dollars, and None where no price is known.

    `cached_tokens` is the part of `prompt_tokens` that was read from the provider's cache.
    """

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float | None = None
    estimated: bool = False
    cached_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    @property
    def uncached_tokens(self) -> int:
        """What budgets count. A long conversation is mostly read from the cache, at a small part of the price."""
        return self.total_tokens - self.cached_tokens

    def __add__(self, other: Self) -> "Usage":
        unpriced = self.cost is None and other.cost is None
        return Usage(
            calls=self.calls + other.calls,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cost=None if unpriced else (self.cost or 0.0) + (other.cost or 0.0),
            estimated=self.estimated or other.estimated,
            cached_tokens=self.cached_tokens + other.cached_tokens,
        )


class Reply(Record):
    """What one model call gave.

    `problem` says why the reply cannot be used, and then `message` holds no call that may run:
    it was `empty`, was `cut` at the output limit, or was `filtered` by the provider. If the request was `refused`,
    the message says why.
    """

    message: Message
    usage: Usage
    model: str = ""
    mode: CallMode = "tools"
    problem: Literal["empty", "cut", "filtered", "refused"] | None = None
