"""What a stream has cost so far, in case it breaks off: the provider bills that too."""

from collections.abc import AsyncIterator
from typing import Any

from branchwork.data_structure.text import estimate_tokens
from branchwork.models.loose_json import as_dict
from branchwork.models.prices import Tokens
from branchwork.models.wire import messages


class StreamMeter:
    """`tokens` is None until more than an error has come."""

    def __init__(self) -> None:
        self.tokens: Tokens | None = None

    async def watch(self, events: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for event in events:
            if not as_dict(event).get("error"):
                # Only the Messages format counts the prompt, with its cached part, at the start.
                so_far = self.tokens or Tokens()
                if usage := as_dict(as_dict(as_dict(event).get("message")).get("usage")):
                    so_far = messages.tokens_in(usage)
                self.tokens = so_far._replace(completion=so_far.completion + _new_tokens(event))
            yield event


def _new_tokens(part: Any, in_delta: bool = False) -> int:
    """Every wire format puts an event's new text, thinking and arguments under `delta`."""
    if isinstance(part, dict):
        return sum(_new_tokens(item, in_delta or name == "delta") for name, item in part.items() if name != "type")
    if isinstance(part, list):
        return sum(_new_tokens(item, in_delta) for item in part)
    return estimate_tokens(part) if in_delta and isinstance(part, str) else 0
