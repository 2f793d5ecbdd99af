"""Putting a conversation into the shape that the strictest chat templates accept."""

from collections.abc import Callable, Iterable

from branchwork.data_structure.messages import Message


def tidy(messages: Iterable[Message], note: str = "") -> list[Message]:
    """One system message, first, with `note` at its end; no empty turn; no two turns in a row by one speaker."""
    turns: list[Message] = []
    for message in messages:
        if not (message.content or message.calls or message.pictures or message.role == "tool"):
            continue
        if message.role == "system" and turns and turns[-1].role != "system":
            message = Message(role="user", content=message.content)  # Its place may matter, so it stays there.
        if turns and turns[-1].role == message.role != "tool" and not turns[-1].calls:
            last = turns.pop()
            joined = {"content": f"{last.content}\n\n{message.content}", "pictures": last.pictures + message.pictures}
            message = message.model_copy(update=joined)
        turns.append(message)
    if note:
        system = [turns.pop(0).content] if turns and turns[0].role == "system" else []
        turns.insert(0, Message(role="system", content="\n\n".join([*system, note])))
    return turns


def flatten(messages: Iterable[Message], spell: Callable[[Message], str]) -> list[Message]:
    """Without native tools, calls are text that `spell` writes, and results are user messages."""
    names: dict[str | None, str] = {}
    turns = []
    for message in messages:
        if message.role == "tool":
            name = names.get(message.call_id, "the call")
            content = f"Result of {name}:\n{message.content}"
            turns.append(Message(role="user", content=content, pictures=message.pictures))
        elif message.role == "assistant":
            names.update((call.id, call.name) for call in message.calls)
            turns.append(Message(role="assistant", content=spell(message) if message.calls else message.content))
        else:
            turns.append(message)
    return turns
