"""The server's side of the wire formats."""

import json
import re
import secrets
from collections.abc import Iterator
from typing import Any

from branchwork.data_structure.messages import Call
from branchwork.models.loose_json import as_dict, as_dicts, as_str
from branchwork.models.modes import json_calls, text
from branchwork.testing.script import Seen, tokens


def messages_in(body: dict[str, Any]) -> list[dict[str, Any]]:
    messages = []
    for item in _items(body):
        role = item.get("role") or ("tool" if item.get("type") == "function_call_output" else "assistant")
        content = item.get("content") or item.get("output")
        content = as_str(content) or "".join(as_str(part.get("text")) for part in as_dicts(content))
        messages.append(item | {"role": role, "content": content})
    return messages


def _items(body: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The Messages format has the system prompt apart, and results inside the user's turns."""
    if body.get("system"):
        yield {"role": "system", "content": body["system"]}
    for item in as_dicts(body.get("messages") or body.get("input")):
        blocks = as_dicts(item.get("content"))
        results = [block | {"role": "tool"} for block in blocks if block.get("type") == "tool_result"]
        yield from results
        if not results or len(results) < len(blocks):
            yield item


def functions_in(body: dict[str, Any], messages: list[dict[str, Any]]) -> list[str]:
    """In text mode, a request names only the functions that have no fenced form."""
    if body.get("tools"):
        return [tool.get("function", tool)["name"] for tool in body["tools"]]
    if shape := _shape(body):
        if _is_choice(shape):
            return [option["properties"]["function"]["enum"][0] for option in shape["schema"]["anyOf"]]
        return [shape["name"]]
    listing = messages[0]["content"].partition(text.JSON_FORM)[2] if messages else ""
    return re.findall(r"^- ([\w.-]+)\(", listing, re.MULTILINE)


def response(seen: Seen, content: str, calls: list[Call]) -> dict[str, Any]:
    """A successful response. Calls take the form that the request's call mode asks for."""
    if calls and not seen.body.get("tools"):
        content, calls = _spelled(calls, _shape(seen.body)), []
    functions = {
        f"call_{secrets.token_hex(6)}": {"name": call.name, "arguments": json.dumps(call.arguments)} for call in calls
    }
    sent = tokens(seen.size)
    received = tokens(len(content) + sum(len(item["name"] + item["arguments"]) for item in functions.values()))
    common = {"id": secrets.token_hex(6), "model": seen.body.get("model", "scripted")}
    if seen.path.partition("?")[0].endswith("/messages"):
        blocks = [
            {"type": "tool_use", "id": key, "name": call.name, "input": call.arguments}
            for key, call in zip(functions, calls, strict=True)
        ]
        return common | {
            "type": "message",
            "role": "assistant",
            "content": blocks or [{"type": "text", "text": content}],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": sent, "output_tokens": received},
        }
    if "input" in seen.body:
        said: dict[str, Any] = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": content}],
        }
        output = [{"type": "function_call", "call_id": key, **item} for key, item in functions.items()] or [said]
        usage = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
        return common | {"object": "response", "status": "completed", "output": output, "usage": usage}
    message: dict[str, Any] = {"role": "assistant", "content": None if calls else content}
    if calls:
        message["tool_calls"] = [{"id": key, "type": "function", "function": item} for key, item in functions.items()]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": sent, "completion_tokens": received, "total_tokens": sent + received}
    return common | {"object": "chat.completion", "created": 0, "choices": [choice], "usage": usage}


def _shape(body: dict[str, Any]) -> dict[str, Any]:
    return as_dict(as_dict(body.get("response_format")).get("json_schema") or as_dict(body.get("text")).get("format"))


def _is_choice(shape: dict[str, Any]) -> bool:
    return shape["name"] == "call" and "anyOf" in shape["schema"]


def _spelled(calls: list[Call], shape: dict[str, Any]) -> str:
    if not shape:
        return "\n".join(map(text.spell, calls))
    if len(calls) > 1:
        return f"[{','.join(map(json_calls.spell, calls))}]"
    return json.dumps(calls[0].arguments) if calls[0].name == shape["name"] else json_calls.spell(calls[0])
