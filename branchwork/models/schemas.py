"""Rewriting a function's JSON Schema in the subset that every endpoint accepts, and fitting arguments back to it.

One odd schema fails a whole request. What is dropped here only loosens the schema: the function still checks the call.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from branchwork.data_structure.memo import by_identity
from branchwork.data_structure.text import one_line, printable
from branchwork.models.loose_json import BadJson, as_dict, loads
from branchwork.models.names import safe_name, unused

DEEPEST = 10
MOST_NODES = 1_000

Schema = dict[str, Any]

_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}
_NULL = {"type": "null"}
_MOST_CHOICES = 200
_REWRITTEN = {"type", "const", "properties", "required", "additionalProperties", "items", "prefixItems"}
_REWRITTEN |= {"anyOf", "oneOf", "allOf", "discriminator", "$ref", "$defs", "definitions", "$schema"}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


class Parameters:
    """`schema` is what the model is shown; `restore` turns its arguments into what the function expects.

    Of a `foreign` schema, which the user did not write, only the commonest keywords are kept.
    """

    def __init__(self, original: Schema, foreign: bool = False) -> None:
        self._root, self._foreign = original, foreign
        self._nodes = 0
        self._reserved = set(_keys(original))
        self._shown_keys: dict[str, str] = {}
        self.schema = self._top()
        self._own_keys = {shown: key for key, shown in self._shown_keys.items()}

    def restore(self, arguments: dict[str, Any]) -> dict[str, Any]:
        restored: dict[str, Any] = self._restore(arguments, [self.schema])
        return restored

    def _top(self) -> Schema:
        """Endpoints want a plain object at the top, so a choice of objects becomes one with all their properties."""
        node, seen = self._flatten(self._root, ("#",))
        properties = dict(as_dict(node.get("properties")))
        for branch in _branches(node):
            for key, value in as_dict(self._flatten(branch, seen)[0].get("properties")).items():
                known = properties.setdefault(key, value)
                if known != value:
                    properties[key] = {"anyOf": [*(_branches(as_dict(known)) or [known]), value]}
        return {"type": "object"} | self._object(node | {"properties": properties}, seen, 0)

    def _flatten(self, value: Any, seen: tuple[str, ...], hops: int = 0) -> tuple[Schema, tuple[str, ...]]:
        """Fold `$ref` and `allOf` into a node. `seen` holds the references above it, which are not entered again."""
        node = as_dict(value)
        self._nodes += 1
        if self._nodes > MOST_NODES or hops > DEEPEST:
            return _outline(node), seen
        parts = [self._flatten(part, seen, hops + 1) for part in as_list(node.get("allOf"))]
        if isinstance(reference := node.get("$ref"), str):
            target = self._follow(reference)
            again = reference in seen
            parts.append((_outline(target), seen) if again else self._flatten(target, (*seen, reference), hops + 1))
        merged: Schema = {}
        for part in (*(part for part, _ in parts), node):
            both: Schema = {}
            if "properties" in merged:
                both["properties"] = as_dict(merged["properties"]) | as_dict(part.get("properties"))
            if "required" in merged:
                both["required"] = as_list(merged["required"]) + as_list(part.get("required"))
            merged |= part | both
        return merged, tuple({*seen, *(reference for _, above in parts for reference in above)})

    def _follow(self, reference: str) -> Schema:
        """Only a place in this schema: a reference to anywhere else is never fetched, and allows any value."""
        start, *steps = unquote(reference).split("/")
        node: Any = self._root if start == "#" else {}
        for step in steps:
            children = {str(n): item for n, item in enumerate(node)} if isinstance(node, list) else as_dict(node)
            node = children.get(step.replace("~1", "/").replace("~0", "~"))
        return as_dict(node)

    def _repair(self, value: Any, seen: tuple[str, ...], depth: int) -> Schema:
        node, seen = self._flatten(value, seen)
        if depth >= DEEPEST:
            node = _outline(node)
        kinds, branches = _kinds(node), _branches(node)
        if branches and not node.get("properties"):
            shared = {key: node[key] for key in ("type", "items") if key in node}
            choices = [self._repair(shared | as_dict(branch), seen, depth + 1) for branch in branches]
        else:
            choices = [self._typed(kind, node, seen, depth) for kind in kinds]
        if node.get("default", ...) is None and choices != [_NULL]:
            choices = [choice for choice in choices if choice != _NULL]
        notes = _notes(node) if self._foreign else self._other_keywords(node, seen, depth)
        if len(choices) > 1:
            return ({} if {} in choices else {"anyOf": choices}) | notes
        return (choices[0] if choices else {}) | notes

    def _other_keywords(self, node: Schema, seen: tuple[str, ...], depth: int) -> Schema:
        """Such as `description` and `minItems`. One that holds a reference is dropped, as it would lead nowhere."""
        others = {key: value for key, value in node.items() if key not in _REWRITTEN}
        if "propertyNames" in others:
            others["propertyNames"] = self._repair(others["propertyNames"], seen, depth + 1)
        return {key: value for key, value in others.items() if "'$ref':" not in repr(value)}

    def _typed(self, kind: str, node: Schema, seen: tuple[str, ...], depth: int) -> Schema:
        schema: Schema = {"type": kind}
        if kind == "object":
            return schema | self._object(node, seen, depth)
        if kind == "array":
            items = node.get("prefixItems") or node.get("items")
            items = {"anyOf": items} if isinstance(items, list) else items
            return schema | {"items": self._repair(items, seen, depth + 1) if items else {}}
        values = [value for value in _values(node) if _kind_of(value) in (kind, kind.replace("number", "integer"))]
        if kind != "null" and 0 < len(values) <= _MOST_CHOICES:
            schema["enum"] = values
        if kind in ("integer", "number"):
            schema |= {key: node[key] for key in ("minimum", "maximum") if _kind_of(node.get(key)) in (kind, "integer")}
        return schema

    def _object(self, node: Schema, seen: tuple[str, ...], depth: int) -> Schema:
        given = as_dict(node.get("properties"))
        schema: Schema = {"properties": {self._shown(key): self._repair(given[key], seen, depth + 1) for key in given}}
        for key in given:
            if not key.isascii():
                schema["properties"][self._shown(key)].setdefault("description", printable(one_line(key, 100)))
        if required := [self._shown(key) for key in given if key in as_list(node.get("required"))]:
            schema["required"] = required
        # Where a schema becomes a grammar, an object is closed unless it says otherwise.
        if (rest := node.get("additionalProperties")) or (depth and not given):
            schema["additionalProperties"] = (self._repair(rest, seen, depth + 1) if as_dict(rest) else {}) or True
        return schema

    def _shown(self, key: str) -> str:
        if key not in self._shown_keys:
            safe = safe_name(key, "argument")
            self._shown_keys[key] = key if safe == key else unused(safe, self._reserved)
            self._reserved.add(self._shown_keys[key])
        return self._shown_keys[key]

    def _restore(self, value: Any, schemas: list[Any]) -> Any:
        """Only keys that the schema names are changed: those of a free-form object are the model's own data."""
        shapes = list(alternatives(schemas))
        if isinstance(value, str):
            value = _decoded(value, {shape.get("type", "string") for shape in shapes if "anyOf" not in shape})
        if shapes and isinstance(value, list):
            return [self._restore(item, [shape.get("items") for shape in shapes]) for item in value]
        if not shapes or not isinstance(value, dict):
            return value
        restored = {}
        for key, item in value.items():
            known = [shape["properties"][key] for shape in shapes if key in shape.get("properties", ())]
            if not known:
                restored[key] = self._restore(item, [shape.get("additionalProperties") for shape in shapes])
            # Models send null for what they mean to leave out.
            elif (
                item is not None
                or not self._foreign
                or any(shape.get("type") == "null" for shape in alternatives(known))
                or any(key in shape.get("required", ()) for shape in shapes)
            ):
                restored[self._own_keys[key]] = self._restore(item, known)
        return restored


repaired = by_identity(Parameters)


def _decoded(text: str, kinds: set[str]) -> Any:
    """Models encode a list or an object twice. Where a string would do, it is left as one."""
    if "string" not in kinds and {"[": "array", "{": "object"}.get(text.lstrip()[:1]) in kinds:
        with suppress(BadJson):
            return loads(text)
    return text


def _keys(schema: Schema) -> Iterator[str]:
    """Every property name in a schema."""
    stack: list[Any] = [schema]
    while stack:
        node = stack.pop()
        yield from as_dict(as_dict(node).get("properties"))
        stack.extend(node.values() if isinstance(node, dict) else as_list(node))


def alternatives(schemas: list[Any]) -> Iterator[Schema]:
    """Repaired schemas, and the choices within them."""
    for schema in schemas:
        if isinstance(schema, dict):
            yield schema
            yield from alternatives(schema.get("anyOf", []))


def _branches(node: Schema) -> list[Any]:
    return as_list(node.get("anyOf") or node.get("oneOf"))[:_MOST_CHOICES]


def _outline(node: Schema) -> Schema:
    return {"type": _kinds(node)}


def _values(node: Schema) -> list[Any]:
    return [node["const"]] if "const" in node else as_list(node.get("enum"))


def _kind_of(value: Any) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return _TYPES.get("null" if value is None else type(value).__name__)


def _kinds(node: Schema) -> list[str]:
    """The types that a node states, or else those that its other keywords imply."""
    stated = [_TYPES.get(str(kind).lower()) for kind in as_list(node.get("type")) or [node.get("type")]]
    if not any(stated):
        stated = ["object"] if "properties" in node else ["array"] if "items" in node else []
        stated += map(_kind_of, _values(node))
    return list(dict.fromkeys(filter(None, stated)))


def _notes(node: Schema) -> Schema:
    notes: Schema = {}
    words = [node["description"]] if isinstance(node.get("description"), str) else []
    # Endpoints reject formats that they do not know, but the model should still hear of them.
    if isinstance(node.get("format"), str):
        words.append(f"({node['format']})")
    if description := printable(one_line(" ".join(words), 500)):
        notes["description"] = description
    if _kind_of(node.get("default")) in ("string", "integer", "number", "boolean") and len(str(node["default"])) < 100:
        notes["default"] = node["default"]
    return notes
