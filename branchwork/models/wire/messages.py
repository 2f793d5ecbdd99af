"""Anthropic's Messages format."""

import re
from collections.abc import AsyncIterator, Callable
from itertools import groupby
from typing import Any

from branchwork.data_structure.messages import Call, Function, Message
from branchwork.models.faults import classify
from branchwork.models.loose_json import as_count, as_dict, as_dicts, as_str
from branchwork.models.prices import Tokens
from branchwork.models.wire.base import Output, Prompt, RawCall, broken_off
from branchwork.models.wire.chat import declaration
from branchwork.models.wire.layout import SLOT, laid_out

_CACHED = {"cache_control": {"type": "ephemeral"}}
_NOT_IN_AN_ID = re.compile(r"[^a-zA-Z0-9_-]")
_PIECES = ("text", "thinking", "signature", "partial_json")
_CUT = ("max_tokens", "model_context_window_exceeded", "pause_turn", "schema_enforcement_failed")


def build(prompt: Prompt, options: dict[str, Any], origin: str | None) -> dict[str, Any]:
    """The request body. Thinking goes back only in messages from `origin`."""
    turns: list[dict[str, Any]] = []
    body: dict[str, Any] = {"messages": turns}
    for role, group in groupby(prompt.messages, lambda message: message.role.replace("tool", "user")):
        blocks = [block for message in group for block in _blocks(message, origin)]
        if blocks and role == "system":
            body["system"] = blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    # The last mark writes the cache. The one before it finds the last request's entry: from a mark the server looks
    # back only 20 blocks, and a reply with many calls adds more.
    asked = [turn["content"] for turn in turns if turn["role"] == "user"]
    for marked in filter(None, [body.get("system"), *asked[-2:]]):
        marked[-1] |= _CACHED
    if prompt.tools:
        body["tools"] = [_tool(function) for function in prompt.tools]
    # A forced call is refused by a model that is thinking, or keeps it from thinking.
    if prompt.force and as_dict(options.get("thinking")).get("type", "disabled") == "disabled":
        body["tool_choice"] = {"type": "tool", "name": prompt.force}
    if stops := [stop for stop in prompt.stop if stop.strip()]:
        body["stop_sequences"] = stops
    return {key: value for key, value in options.items() if key != "seed"} | body


def parse(data: Any) -> Output:
    """Raises Fault when the body holds an error or no content."""
    body = as_dict(data)
    if body.get("error") or not isinstance(body.get("content"), list):
        raise classify(200, body.get("error") or data)
    texts, calls = [], []
    layout: list[dict[str, Any]] = []
    for block in as_dicts(body["content"]):
        if block.get("type") == "text" and (text := as_str(block.get("text"))):
            texts.append(text)
            layout.append({SLOT: len(text)})
        elif block.get("type") == "tool_use":
            calls.append(RawCall(as_str(block.get("name")), block.get("input"), as_str(block.get("id"))))
            layout.append({SLOT: "call"})
        elif block.get("signature") or block.get("type") == "redacted_thinking":  # Thinking that was cut is unsigned.
            layout.append(block)
    stop, details = body.get("stop_reason"), as_dict(body.get("stop_details"))
    return Output(
        content="\n\n".join(texts),
        calls=tuple(calls),
        extra={"reasoning": layout} if any(SLOT not in part for part in layout) else {},
        problem="filtered" if stop == "refusal" else "cut" if stop in _CUT else None,
        tokens=tokens_in(as_dict(body.get("usage"))),
        refusal=": ".join(filter(None, (as_str(details.get(name)) for name in ("category", "explanation")))),
    )


async def gather(events: AsyncIterator[Any], on_text: Callable[[str], None]) -> Any:
    """A stream as the body that `parse` reads. Raises Fault if it breaks off."""
    blocks: dict[int, dict[str, Any]] = {}
    usage: dict[str, Any] = {}
    stop, details, said = None, None, ""
    async for item in events:
        event = as_dict(item)
        delta, index = as_dict(event.get("delta")), as_count(event.get("index"))
        counts = as_dict(as_dict(event.get("message", event)).get("usage"))
        usage |= {name: count for name, count in counts.items() if count}
        stop, details = delta.get("stop_reason") or stop, delta.get("stop_details") or details
        match event.get("type"):
            case "error":
                return event
            case "content_block_start":
                blocks[index] = as_dict(event.get("content_block"))
            case "content_block_delta":
                block = blocks.setdefault(index, {})
                for name in delta.keys() & _PIECES:
                    block[name] = as_str(block.get(name)) + as_str(delta[name])
                if text := as_str(delta.get("text")):
                    on_text(said := said + text)
            case "message_stop":
                for block in blocks.values():
                    if arguments := block.pop("partial_json", ""):
                        block["input"] = arguments
                return {"content": list(blocks.values()), "stop_reason": stop, "stop_details": details, "usage": usage}
    raise broken_off()


def tokens_in(usage: dict[str, Any]) -> Tokens:
    """Here the count of input leaves out what the cache dealt with."""
    read, written = as_count(usage.get("cache_read_input_tokens")), as_count(usage.get("cache_creation_input_tokens"))
    prompt = as_count(usage.get("input_tokens")) + read + written
    return Tokens(prompt, as_count(usage.get("output_tokens")), read, written)


def _tool(function: Function) -> dict[str, Any]:
    schema = declaration(function)["parameters"]
    return {"name": function.name, "description": function.description, "input_schema": schema}


def _blocks(message: Message, origin: str | None) -> list[dict[str, Any]]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": _id(message.call_id or "")}
        return [result | {"content": content} if (content := _content(message)) else result]
    if message.role != "assistant":
        return _content(message)
    blocks = []
    for kept, part in laid_out(message, origin):
        if isinstance(part, Call):
            blocks.append({"type": "tool_use", "id": _id(part.id), "name": part.name, "input": part.arguments})
        else:
            blocks += [kept] if part is None else _text(part)
    return blocks


def _content(message: Message) -> list[dict[str, Any]]:
    sources = ({"type": "base64", "media_type": each.media_type, "data": each.data} for each in message.pictures)
    return [*_text(message.content), *({"type": "image", "source": source} for source in sources)]


def _text(text: str) -> list[dict[str, Any]]:
    """A blank block is refused."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _id(call_id: str) -> str:
    """Another provider may have made it."""
    return _NOT_IN_AN_ID.sub("_", call_id)
