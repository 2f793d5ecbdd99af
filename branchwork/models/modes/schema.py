"""`schema` mode: the reply is one JSON object, constrained by `response_format`."""

from branchwork.data_structure.messages import Function, Message
from branchwork.models.base import Request
from branchwork.models.loose_json import BadJson, dumps, loads
from branchwork.models.modes import json_calls
from branchwork.models.modes.fences import blocks
from branchwork.models.modes.signatures import signature
from branchwork.models.modes.strict_turns import flatten, tidy
from branchwork.models.schemas import Schema, repaired
from branchwork.models.wire.base import Prompt, RawCall


def render(request: Request) -> Prompt:
    lone = _lone(request)

    def spell(message: Message) -> str:
        calls = (dumps(c.arguments) if lone and c.name == lone.name else json_calls.spell(c) for c in message.calls)
        return "\n".join(calls)

    if lone:
        lines = ["Reply with one JSON object, the arguments of:", signature(lone)]
        shape = {"name": lone.name, "schema": repaired(lone.parameters).schema}
    else:
        lines = ['Reply with one JSON object, {"function": NAME, "arguments": {...}}, that calls one of:']
        lines += map(signature, request.functions)
        shape = {"name": "call", "schema": _any_of(request.functions)}
    return Prompt(tidy(flatten(request.messages, spell), "\n".join(lines)), json_schema=shape, stop=request.stop)


def read(content: str, request: Request) -> tuple[str, list[RawCall]]:
    """Some servers ignore the schema, so the object may be in a fence or among words."""
    offered, lone = {function.name for function in request.functions}, _lone(request)
    known = repaired(lone.parameters).schema["properties"] if lone else {}
    start, end = content.find("{"), content.rfind("}")
    if start < 0:
        return content, []
    braces = content[start : end + 1] if end > start else content[start:]
    candidates = [content, *(block.body for block in blocks(content)[:3]), braces]
    for text in dict.fromkeys(text.strip() for text in candidates if text.lstrip().startswith(("{", "["))):
        try:
            value = loads(text)
        except BadJson:
            continue
        bare = lone and isinstance(value, dict) and value.keys() <= known.keys()
        if not bare and (calls := json_calls.in_value(value, offered)):
            return "", calls
        return ("", [RawCall(lone.name, value)]) if lone else (content, [])
    calls = [RawCall(lone.name, braces)] if lone else json_calls.in_text(braces, offered)
    return content, calls


def _lone(request: Request) -> Function | None:
    choices = [function for function in request.functions if function.name == request.force] or request.functions
    return choices[0] if len(choices) == 1 else None


def _any_of(functions: tuple[Function, ...]) -> Schema:
    options = []
    for function in functions:
        arguments = repaired(function.parameters).schema
        properties = {"function": {"type": "string", "enum": [function.name]}, "arguments": arguments}
        options.append({"type": "object", "properties": properties, "required": ["function", "arguments"]})
    return {"type": "object", "anyOf": options}
