"""Keeping a conversation usable when the endpoint refuses its past.

Providers sign a model's reasoning, tie it to all that came before it, or demand it beside each call. So shortening a
conversation, or going on with another model's, can make every later request fail.
"""

import re
from collections.abc import Sequence

from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.messages import Message

_INVALID = re.compile(r"signature|cannot be modified|encrypted.content.*(?:verif|decrypt)|invalid_encrypted")
_MISSING = re.compile(
    r"must be passed back|missing\W+(?:a )?(?:thought_signature|reasoning)|reasoning_content is missing"
    r"|expected `thinking`|without its required|tool.call.id was|(?:call_id|tool_calls\S*id)\W+string too long"
)


class RejectedHistory:
    """The replies that an endpoint would not take back. Those that come later go back whole."""

    def __init__(self) -> None:
        self._stripped: set[int] = set()
        self._retold: set[int] = set()

    def learn(self, said: str, sent: Sequence[Message]) -> bool:
        """Whether an error is about these messages, and less of them can be sent: no reasoning, then no turns."""
        missing = _MISSING.search(said)
        if not (missing or _INVALID.search(said)):
            return False
        replies = [message for message in sent if message.role == "assistant"]
        reasoned = any(reply.extra or any(call.extra for call in reply.calls) for reply in replies if reply.origin)
        (self._stripped if reasoned and not missing else self._retold).update(map(_identity, replies))
        return bool(replies)

    def mended(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        if not (self._stripped or self._retold):
            return messages
        mended, retold_calls = [], {}
        for message in messages:
            if message.role == "assistant" and _identity(message) in self._retold:
                retold_calls = {call.id: call.name for call in message.calls}
                lines = [message.content, *(f"You called {call_text(call)}" for call in message.calls)]
                message = Message(role="user", content="\n".join(["In an earlier step:", *filter(None, lines)]))
            elif message.role == "assistant":
                retold_calls = {}
                if _identity(message) in self._stripped:
                    message = message.model_copy(update={"origin": None})
            elif message.call_id in retold_calls:
                content = f"Result of {retold_calls[message.call_id]}:\n{message.content}"
                message = message.model_copy(update={"role": "user", "content": content, "call_id": None})
            mended.append(message)
        return tuple(mended)


def _identity(reply: Message) -> int:
    return hash((reply.content, *(call.id for call in reply.calls)))
