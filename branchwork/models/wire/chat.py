"""The Chat Completions format."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from branchwork.data_structure.memo import by_identity
from branchwork.data_structure.messages import Function, Message
from branchwork.data_structure.pictures import pictures_in
from branchwork.models.faults import classify
from branchwork.models.loose_json import as_dict, as_dicts, as_str, dumps
from branchwork.models.schemas import repaired
from branchwork.models.wire.base import Output, Prompt, RawCall, as_text, openai_tokens

_MESSAGE_FIELDS = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")
_CALL_FIELDS = ("id", "type", "index", "function", "name", "arguments")


def build(prompt: Prompt, options: dict[str, Any], origin: str | None) -> dict[str, Any]:
    """The request body. A provider's own fields go back only in messages from `origin`."""
    body: dict[str, Any] = {"messages": [_message(message, origin) for message in _pictures_moved(prompt)]}
    if prompt.prefill:
        body["messages"].append({"role": "assistant", "content": prompt.prefill})
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": declaration(function)} for function in prompt.tools]
    if prompt.force:
        body["tool_choice"] = {"type": "function", "function": {"name": prompt.force}}
    if prompt.json_schema:
        body["response_format"] = {"type": "json_schema", "json_schema": prompt.json_schema}
    if prompt.stop:
        body["stop"] = list(prompt.stop)
    if options.get("stream"):
        body["stream_options"] = options.get("stream_options", {"include_usage": True})
    if "anthropic/claude" in options.get("model", ""):  # OpenRouter's name for it, where it is cached only if asked.
        body["cache_control"] = options.get("cache_control", {"type": "ephemeral"})
    return options | body


@by_identity
def declaration(function: Function) -> dict[str, Any]:
    parameters = repaired(function.parameters).schema
    return {"name": function.name, "description": function.description, "parameters": parameters}


def parse(data: Any) -> Output:
    """Raises Fault when the body holds an error or no choice."""
    body = as_dict(data)
    choices = as_dicts(body.get("choices"))
    if not choices or body.get("error"):
        raise classify(200, body.get("error") or ("the reply had no choices" if "choices" in body else data))
    finish = choices[0].get("finish_reason")
    if choices[0].get("error") or finish == "error":
        raise classify(200, choices[0].get("error") or "the provider failed in the middle of a reply")
    message, usage = as_dict(choices[0].get("message")), as_dict(body.get("usage"))
    refusal = as_str(message.get("refusal"))
    cut = finish in ("length", "max_tokens", "model_length")
    return Output(
        content=as_text(message.get("content")) or refusal,
        calls=tuple(_call(call) for call in as_dicts(message.get("tool_calls") or message.get("function_call"))),
        extra=_unknown(message, _MESSAGE_FIELDS),
        problem="filtered" if refusal or finish == "content_filter" else "cut" if cut else None,
        tokens=openai_tokens(usage, "prompt_tokens", "completion_tokens"),
        cost=_charged(usage),
        refusal=refusal,
    )


def _pictures_moved(prompt: Prompt) -> Iterator[Message]:
    """Here only a user's message may hold pictures, and none may stand between the results of one reply's calls."""
    for role, group in groupby(prompt.messages, lambda message: message.role):
        messages = list(group)
        yield from messages
        if role == "tool" and (pictures := pictures_in(messages)):
            yield Message(role="user", content="The pictures in the results above, in order:", pictures=pictures)


def _charged(usage: dict[str, Any]) -> float | None:
    """OpenRouter's figure, which is the whole cost unless the user brought their own provider's key."""
    cost = usage.get("cost")
    return cost if usage.get("is_byok") is False and isinstance(cost, int | float) and cost >= 0 else None


def _message(message: Message, origin: str | None) -> dict[str, Any]:
    own = origin is not None and message.origin == origin
    item: dict[str, Any] = {"role": message.role, "content": message.content, **(message.extra if own else {})}
    if message.role == "tool":
        item["tool_call_id"] = message.call_id or ""
    elif message.pictures:
        pictures = ({"type": "image_url", "image_url": {"url": picture.url}} for picture in message.pictures)
        item["content"] = [{"type": "text", "text": message.content}, *pictures]
    if message.calls:
        item["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": dumps(call.arguments)}}
            | (call.extra if own else {})
            for call in message.calls
        ]
    return item


def _call(call: dict[str, Any]) -> RawCall:
    function = as_dict(call.get("function")) or call
    name, arguments = as_str(function.get("name")), function.get("arguments")
    return RawCall(name, arguments, as_str(call.get("id")), _unknown(call, _CALL_FIELDS))


def _unknown(item: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in item.items() if key not in known and value is not None}
