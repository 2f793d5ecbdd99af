"""The Responses format, used without state on the server: the journal is the only record of a run."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from branchwork.data_structure.messages import Call, Message
from branchwork.models.faults import classify
from branchwork.models.loose_json import as_dict, as_dicts, as_str, dumps
from branchwork.models.wire.base import Output, Prompt, RawCall, as_text, broken_off, openai_tokens
from branchwork.models.wire.chat import declaration
from branchwork.models.wire.layout import SLOT, laid_out


def build(prompt: Prompt, options: dict[str, Any], origin: str | None) -> dict[str, Any]:
    """The request body. Reasoning items go back only in messages from `origin`."""
    body: dict[str, Any] = {"input": [item for message in prompt.messages for item in _items(message, origin)]}
    if prompt.tools:  # Unlike Chat Completions, this format is strict unless told otherwise.
        body["tools"] = [{"type": "function", **declaration(function), "strict": False} for function in prompt.tools]
    if prompt.force:
        body["tool_choice"] = {"type": "function", "name": prompt.force}
    if prompt.json_schema:
        shape = {"type": "json_schema", **prompt.json_schema, "strict": False}
        body["text"] = as_dict(options.get("text")) | {"format": shape}
    return {"store": False, "include": ["reasoning.encrypted_content"]} | _translated(options) | body


def parse(data: Any) -> Output:
    """Raises Fault when the body holds an error or no output."""
    body = as_dict(data)
    if body.get("error") or not isinstance(body.get("output"), list):
        raise classify(200, body.get("error") or data)
    if body.get("status") in ("failed", "cancelled", "queued", "in_progress"):
        raise classify(200, f"the response's status is {body['status']}")
    items, usage = as_dicts(body["output"]), as_dict(body.get("usage"))
    contents = [item.get("content") for item in items if item.get("type") == "message"]
    refusal = "".join(as_str(part.get("refusal")) for content in contents for part in as_dicts(content))
    filtered = refusal or as_dict(body.get("incomplete_details")).get("reason") == "content_filter"
    layout = [part for item in items if (part := _kept(item))]
    return Output(
        content="\n\n".join(filter(None, map(as_text, contents))) or refusal,
        calls=tuple(
            RawCall(as_str(item.get("name")), item.get("arguments"), as_str(item.get("call_id")))
            for item in items
            if item.get("type") == "function_call"
        ),
        extra={"reasoning": layout} if any(SLOT not in part or part.get("phase") for part in layout) else {},
        problem="filtered" if filtered else "cut" if body.get("status") == "incomplete" else None,
        tokens=openai_tokens(usage, "input_tokens", "output_tokens"),
        refusal=refusal,
    )


async def gather(events: AsyncIterator[Any], on_text: Callable[[str], None]) -> Any:
    """A stream as the body that `parse` reads. Raises Fault if it breaks off."""
    items, said = [], ""
    async for item in events:
        event = as_dict(item)
        match event.get("type"):
            case "response.output_text.delta":
                on_text(said := said + as_str(event.get("delta")))
            case "response.output_item.done":
                items.append(event.get("item"))
            case "response.completed" | "response.incomplete" | "response.failed":
                response = as_dict(event.get("response"))
                return response | {"output": response.get("output") or items}
            case kind if kind == "error" or event.get("error"):
                return {"error": event}
    raise broken_off()


def _kept(item: dict[str, Any]) -> dict[str, Any] | None:
    """An item of the output, as a part of the reply's layout."""
    fields = {name: item[name] for name in ("id", "status", "phase") if item.get(name)}
    match item.get("type"):
        case "message" if text := as_text(item.get("content")):
            return fields | {SLOT: len(text)}
        case "function_call":
            return fields | {SLOT: "call"}
        # Nothing is stored, so a reasoning item that is only an id could not be looked up again.
        case "reasoning" if item.get("encrypted_content") or item.get("content"):
            return {name: value for name, value in item.items() if value is not None}
    return None


def _items(message: Message, origin: str | None) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id or "", "output": _content(message)}]
    if message.role != "assistant":
        return [{"role": message.role, "content": _content(message)}]
    return [kept | _filling(kept, part) for kept, part in laid_out(message, origin)]


def _filling(kept: dict[str, Any], part: str | Call | None) -> dict[str, Any]:
    if part is None:
        return {}
    if isinstance(part, Call):
        return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": dumps(part.arguments)}
    if "id" not in kept:
        return {"role": "assistant", "content": part}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content}


def _content(message: Message) -> str | list[dict[str, Any]]:
    pictures = [{"type": "input_image", "image_url": picture.url, "detail": "auto"} for picture in message.pictures]
    return [{"type": "input_text", "text": message.content}, *pictures] if pictures else message.content


def _translated(options: dict[str, Any]) -> dict[str, Any]:
    """Options written for Chat Completions keep their meaning when `auto` moves here. There is no seed."""
    fields = {key: value for key, value in options.items() if key != "seed"}
    for name in ("max_tokens", "max_completion_tokens"):
        if name in fields:
            fields.setdefault("max_output_tokens", fields.pop(name))
    if "reasoning_effort" in fields:
        fields["reasoning"] = {"effort": fields.pop("reasoning_effort")} | as_dict(fields.get("reasoning"))
    return fields
