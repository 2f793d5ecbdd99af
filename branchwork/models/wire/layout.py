"""Sending a reply back in the order that it came, for the formats where it is a list of parts.

A message's `extra["reasoning"]` is that list. Reasoning stands in it whole. Each text and call, which the message
holds itself, is a slot: its own fields, with SLOT set to the text's length or to "call".
"""

from collections.abc import Iterator
from typing import Any

from branchwork.data_structure.messages import Call, Message
from branchwork.models.loose_json import as_dicts

SLOT = "_slot"


def laid_out(message: Message, origin: str | None) -> Iterator[tuple[dict[str, Any], str | Call | None]]:
    """Each part's kept fields, with the text or call that belongs there, or None for reasoning."""
    layout = as_dicts(message.extra.get("reasoning")) if origin and message.origin == origin else []
    texts = _texts(message.content, [part[SLOT] for part in layout if isinstance(part.get(SLOT), int)])
    calls = iter(message.calls)
    for part in layout:
        if SLOT not in part:
            yield part, None
        elif filling := next(calls, None) if part[SLOT] == "call" else next(texts, None):
            yield {name: value for name, value in part.items() if name != SLOT}, filling
    yield from (({}, text) for text in texts if text)
    yield from (({}, call) for call in calls)


def _texts(content: str, lengths: list[int]) -> Iterator[str]:
    """They were joined by blank lines. If the content has been changed since, it stays in one piece."""
    if sum(lengths) + 2 * (len(lengths) - 1) != len(content):
        lengths = [len(content)]
    for length in lengths:
        yield content[:length]
        content = content[length + 2 :]
