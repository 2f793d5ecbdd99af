"""What a call mode and a wire format hand to each other."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from branchwork.data_structure.messages import Function, Message
from branchwork.models.faults import Fault
from branchwork.models.loose_json import as_count, as_dict, as_dicts, as_str, clean
from branchwork.models.prices import Tokens


@dataclass(frozen=True)
class Prompt:
    """A request as its call mode has rendered it. `tools` are the functions to send natively."""

    messages: list[Message]
    tools: tuple[Function, ...] = ()
    force: str | None = None
    json_schema: dict[str, Any] | None = None
    stop: tuple[str, ...] = ()
    prefill: str = ""


@dataclass(frozen=True)
class RawCall:
    """A call as it arrived: `arguments` may be anything."""

    name: str
    arguments: Any
    id: str = ""
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Output:
    """A response in one form for every wire format. A count of 0 means that none was reported."""

    content: str = ""
    calls: tuple[RawCall, ...] = ()
    extra: dict[str, Any] = field(default_factory=dict)
    problem: Literal["cut", "filtered"] | None = None
    tokens: Tokens = field(default_factory=Tokens)
    cost: float | None = None
    """What the provider says that it charged."""
    refusal: str = ""
    """Why the reply was filtered, if the provider says."""


def openai_tokens(usage: dict[str, Any], prompt: str, completion: str) -> Tokens:
    """The counts in either of OpenAI's formats, which differ in the names given here."""
    sent, details = as_count(usage.get(prompt)), as_dict(usage.get(f"{prompt}_details"))
    # Gemini and Grok leave thinking out of the completion's count, but not out of the total.
    rest = as_count(usage.get("total_tokens")) - sent if sent else 0
    read = min(as_count(details.get("cached_tokens")), sent)
    written = min(as_count(details.get("cache_write_tokens")), sent - read)
    return Tokens(sent, max(as_count(usage.get(completion)), rest), read, written)


def broken_off() -> Fault:
    return Fault("transient", "the stream broke off before the reply was whole")


def decode(body: bytes) -> Any:
    """A response body as clean JSON or, failing that, as text."""
    text = body.decode("utf-8-sig", "replace")
    try:
        return clean(json.loads(text, strict=False), lenient=True)
    except (ValueError, RecursionError):
        return text


def as_text(content: Any) -> str:
    """Content is a string or a list of parts, of which only the text is the reply."""
    parts = (part for part in as_dicts(content) if part.get("type", "text") in ("text", "output_text"))
    return as_str(content) or "".join(as_str(part.get("text")) for part in parts)
