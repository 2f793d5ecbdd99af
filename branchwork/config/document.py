"""The one reader of YAML and JSON that people write. The target model's schema decides what each value means."""

import difflib
import re
from collections.abc import Iterable, Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from branchwork.config import syntax
from branchwork.config.syntax import QUOTE, Fault, compose, line_of, refuse_cut, typed
from branchwork.config.text_file import MAX_BYTES, normalize, read_text, too_large
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import UsageError

# A milestone as files spell it, whatever the shape of the class.
_TEXT = {"anyOf": [{"type": "string"}, {"type": "null"}]}
_SPELLING = {
    **dict.fromkeys(("description", "run", "file", "contains", "function", "ability", "check"), _TEXT),
    "with": {"type": "object"},
    "keep": {"type": "boolean"},
}
_MILESTONE = {"type": "object", "properties": _SPELLING}
# Under these keys even one word, or none, may be the start of a sentence. Elsewhere it is a name or a path.
_PROSE = ("goal", "name", "criticism", "milestones", "each_subtask", "description", "run", "contains", "for_each")

M = TypeVar("M", bound=BaseModel)
Place = tuple[str | int, ...]


def read_document(path: str | PathLike[str], model: type[M]) -> M:
    """Read a YAML or JSON file into `model`. Any fault is a UsageError of the form `file:line: what; likely fix`."""
    return Document(read_text(Path(path)), model, str(path)).validate(model)


def suggestion(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    folded = {_fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(_fold(word), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def advice(fault: Mapping[str, Any]) -> str:
    """One fault of a ValidationError as `what; likely fix`, without the value: a key can be pasted anywhere."""
    kind, reason = fault["type"], fault["msg"].removeprefix("Value error, ")
    if kind == "missing":
        return "is missing; add it"
    if kind == "string_too_short":
        return "is empty; write its text"
    if kind in ("model_type", "dict_type"):
        return "takes keys and values; write them as key: value"
    if kind.startswith("int_"):
        return "is not a whole number; write digits only, such as 12"
    if kind in ("float_parsing", "float_type", "finite_number"):
        return "is not a number; write digits and a decimal point only, such as 2.5"
    if kind.startswith("bool_"):
        return "is not a yes or a no; write true or false"
    return "is not valid; " + re.sub(r"^(Input|String) should", "it should", reason)


class Document:
    """Plain `data` in the shape of a model, not yet validated, with the line that each part came from."""

    def __init__(self, text: str, model: type[BaseModel], name: str) -> None:
        if len(text) > MAX_BYTES:
            raise too_large(name)
        self.name = name
        self.lines: dict[Place, int] = {(): 1}
        self._schema = _schema(model)
        self._nodes = self._characters = 0
        text = normalize(text)
        self._text_lines = text.split("\n")
        try:
            root = compose(text, json_expected=name.lower().endswith(".json"))
            self.data: dict[str, Any] = self._shape(root, self._schema, ())
        except Fault as fault:
            raise UsageError(printable(f"{name}:{fault}")) from None

    def where(self, place: Place) -> str:
        """`file:line` of a part, or of the nearest part around it that the file has."""
        while place not in self.lines:
            place = place[:-1]
        return f"{self.name}:{self.lines[place]}"

    def validate(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            fault = error.errors(include_url=False)[0]
            place = fault["loc"]
            raise UsageError(printable(f"{self.where(place)}: {_label(place)} {advice(fault)}")) from None

    def _shape(self, node: Any, schema: Any, place: Place) -> Any:
        """Scalars stay text, for pydantic to convert, so that `no` and `1.10` are kept where text is wanted."""
        self.lines.setdefault(place, line_of(node))
        self._spend(node, len(place))
        self._refuse_cut(node, place)
        options = self._options(schema)
        kind = {"mapping": "object", "sequence": "array"}.get(node.id)
        schema = next((option for option in options if option.get("type") == kind), options[0])
        wanted = schema.get("type", kind)
        if wanted == "array":
            items = enumerate(node.value if kind == "array" else [node])
            return [self._shape(item, schema.get("items", {}), (*place, index)) for index, item in items]
        if wanted == kind == "object":
            return self._mapping(node, schema, place)
        if not place or (kind and wanted == "object"):
            raise Fault(line_of(node), f"{_label(place)} takes keys and values; write key: value, with a space")
        if kind:
            raise Fault(line_of(node), f"{_label(place)} takes one value; {QUOTE}")
        if wanted is None or _absent(node, options):
            return typed(node)
        choices = (choice for choice in schema.get("enum", ()) if _fold(str(choice)) == _fold(node.value))
        return next(choices, node.value)

    def _mapping(self, node: Any, schema: Any, place: Place) -> dict[str, Any]:
        fields, data = schema.get("properties"), {}
        names = {_fold(name): name for name in fields or ()}
        for identity, (key, value) in self._pairs(node, bool(fields), len(place)).items():
            name = names.get(identity, key.value)
            self.lines[(*place, name)] = line_of(key)
            if not fields:
                data[name] = self._shape(value, schema.get("additionalProperties"), (*place, name))
            elif name not in fields:
                if (*place, name) != ("$schema",):
                    raise Fault(line_of(key), _unknown(name, list(fields)))
            elif not _absent(value, self._options(fields[name])):
                data[name] = self._shape(value, fields[name], (*place, name))
            else:
                self._refuse_cut(value, (*place, name))
        return data

    def _refuse_cut(self, node: Any, place: Place) -> None:
        key = next((part for part in reversed(place) if isinstance(part, str)), None)
        if key in _PROSE or " " in node.value:
            refuse_cut(node, self._text_lines, exact=key == "contains")

    def _pairs(self, node: Any, folded: bool, depth: int) -> dict[str, tuple[Any, Any]]:
        """A mapping's entries, with those of its `<<` merges. An entry's own key wins over a merged one."""
        if node.id != "mapping":
            raise Fault(line_of(node), "<< merges keys and values; point it at an anchor that has them")
        own: dict[str, tuple[Any, Any]] = {}
        merged: dict[str, tuple[Any, Any]] = {}
        for key, value in node.value:
            self._spend(key, depth)
            if key.id != "scalar":
                raise Fault(line_of(key), f"a key must be a word; {QUOTE}")
            if not key.style and key.value[:1].isspace():
                raise Fault(line_of(key), f"character U+{ord(key.value[0]):04X} in the indent; use ordinary spaces")
            if key.tag.endswith(":merge"):
                for source in value.value if value.id == "sequence" else [value]:
                    self._spend(source, depth)
                    merged = self._pairs(source, folded, depth + 1) | merged
            elif (identity := _fold(key.value) if folded else key.value) in own:
                fix = f"(first on line {line_of(own[identity][0])}); remove one, or start a new list item with '- '"
                raise Fault(line_of(key), f"key {_shown(key.value)} is repeated {fix}")
            else:
                own[identity] = key, value
        return merged | own

    def _options(self, schema: Any) -> list[Any]:
        if not isinstance(schema, dict):
            return [{}]
        if "$ref" in schema:
            return self._options(self._schema["$defs"][schema["$ref"].rpartition("/")[2]])
        return [option for each in schema.get("anyOf", ()) for option in self._options(each)] or [schema]

    def _spend(self, node: Any, depth: int) -> None:
        """An alias counts each time it is followed, so a small file cannot expand without end."""
        self._nodes += 1
        self._characters += len(node.value)
        if depth > syntax.MAX_NESTING:
            raise Fault(line_of(node), syntax.TOO_DEEP)
        if self._nodes > syntax.MAX_NODES or self._characters > syntax.MAX_CHARACTERS:
            raise Fault(line_of(node), syntax.TOO_LARGE)


@cache
def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema()
    schema.setdefault("$defs", {})["Milestone"] = _MILESTONE
    return schema


def _absent(node: Any, options: list[Any]) -> bool:
    """Whether a value counts as left out. Where only text can stand, YAML's word `null` is text like any other."""
    only_text = all(option.get("type") == "string" and "enum" not in option for option in options)
    return bool(node.tag.endswith(":null")) and not (node.value and only_text)


def _fold(key: str) -> str:
    return re.sub(r"[-_\s]", "", key).casefold()


def _label(place: Place) -> str:
    names = [_shown(part) for part in place if isinstance(part, str)]
    if not names:
        return "the file"
    return f"an item of {names[-1]}" if isinstance(place[-1], int) else names[-1]


def _shown(key: str) -> str:
    """A key for a message. With its colon mistyped, a key runs on into its value, so it is cut there."""
    start = re.split(r"[:=：]|(?<![\w-])(?=[\w-]*\d)[\w-]{16}", key, maxsplit=1)[0]
    return f"'{one_line(start, 40)}{'' if start == key else '…'}'"


def _unknown(key: str, known: list[str]) -> str:
    if close := suggestion(key[:100], known):
        fix = f"did you mean '{close}'?"
    elif re.search(r"[\s:=：]", key):
        fix = "if this is text, put it in single quotes; a key needs a colon and a space after it"
    else:
        fix = f"use one of {', '.join(known)}" if len(known) <= 12 else "remove it, or check its spelling and indent"
    return f"unknown key {_shown(key)}; {fix}"
