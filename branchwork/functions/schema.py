"""Changing the JSON Schema of a function: trimming it, since every byte is sent with every request, or adding to it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from branchwork.data_structure.messages import Function, Message
from branchwork.errors import UsageError

_MAPS = ("properties", "$defs")
_NESTED = ("items", "additionalProperties")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")


def compact_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop titles and null defaults, and write an optional `X | None` as plain X."""
    short = {key: value for key, value in schema.items() if key != "title"}
    if short.get("additionalProperties") is False:
        del short["additionalProperties"]
    if "default" in short and short["default"] is None:
        del short["default"]
        kinds = [kind for kind in short.get("anyOf", ()) if kind != {"type": "null"}]
        if len(kinds) == 1:
            del short["anyOf"]
            return compact_schema(kinds[0] | short)
    for key, value in short.items():
        if key in _MAPS:
            short[key] = {name: compact_schema(item) for name, item in value.items()}
        elif key in _NESTED and isinstance(value, dict):
            short[key] = compact_schema(value)
        elif key in _LISTS:
            short[key] = [compact_schema(item) for item in value]
    return short


def objects_in(schema: Any) -> Iterator[dict[str, Any]]:
    """The schema and all those within it that have properties, which the caller may change."""
    if isinstance(schema, dict):
        if isinstance(schema.get("properties"), dict):
            yield schema
        for part in schema.values():
            yield from objects_in(part)


def property_names(schema: dict[str, Any]) -> set[str]:
    return {name for part in objects_in(schema) for name in part["properties"]}


def without(function: Function, names: Collection[str]) -> Function:
    """A deep copy, which lacks these optional properties at any depth."""
    function = function.model_copy(deep=True)
    for part in objects_in(function.parameters):
        for name in set(names).difference(part.get("required", ())):
            part["properties"].pop(name, None)
    return function


def with_arguments(function: Function, arguments: Mapping[str, Any]) -> Function:
    """The function with the properties of another schema added to its own."""
    own, extra = function.parameters.get("properties", {}), arguments.get("properties", {})
    required = function.parameters.get("required", [])
    if clash := [name for name in extra if name in required]:
        raise UsageError(f"the extra argument {clash[0]!r} is one that {function.name} needs for itself: rename it")
    # The extra ones come first, so that a thought is written before what it leads to.
    merged = {"properties": {**extra, **own}, "required": [*arguments.get("required", []), *required]}
    return function.model_copy(update={"parameters": function.parameters | merged})


def split_off_arguments(message: Message, arguments: Mapping[str, Any], functions: Sequence[Function]) -> Message:
    """Move the values of those properties to the message. A function with a parameter of that name keeps it too."""
    names = arguments.get("properties", {})
    own = {function.name: function.parameters.get("properties", {}) for function in functions}
    taken = {key: value for call in message.calls for key, value in call.arguments.items() if key in names}
    calls = []
    for call in message.calls:
        kept = {
            key: value for key, value in call.arguments.items() if key not in names or key in own.get(call.name, ())
        }
        calls.append(call.model_copy(update={"arguments": kept}))
    return message.model_copy(update={"calls": tuple(calls), "arguments": taken})
