"""A subtask with `for_each` is a template, from which one child is made for each item."""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from branchwork.data_structure.plan import MAX_NAME, Milestone, SubtaskSpec
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import one_line

# `${item}` is the shell's own.
_PLACEHOLDER = re.compile(r"(?<!\$)\{item((?:\.[\w-]+)*)\}")
_VARIABLE_WITHIN = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def child_for(task: Subtask, item: Any) -> SubtaskSpec:
    """Raises ValueError if the item lacks a key that the template names, or makes a text too long."""
    name, goal = _filled(task.name, item), _filled(task.goal, item)
    return SubtaskSpec(
        name=one_line(name if name != task.name else f"{one_line(name, 100)}: {_text(item)}", MAX_NAME) or task.name,
        goal=goal if goal != task.goal else f"{goal}\nThe item: {_text(item)}",
        milestones=filled_milestones(task.written, item),
        criticism=_filled(task.criticism, item),
        ability=task.ability,
        needs=(),
        expand=task.expand,
        returns=task.returns,
    )


def filled_milestones(milestones: Sequence[Milestone], item: Any) -> tuple[Milestone, ...]:
    filled = []
    for milestone in milestones:
        texts = milestone.model_dump(include={"description", "file", "contains"}, exclude_none=True)
        fields: dict[str, Any] = {key: _filled(text, item) for key, text in texts.items()}
        if blank := [key for key, text in fields.items() if not text.strip()]:
            raise ValueError(f"it leaves a milestone's {blank[0]} empty")  # Which would drop that part of the check.
        if milestone.run:
            fields["run"] = _filled_command(milestone.run, item)
        if milestone.description == milestone.run:
            del fields["description"]
        kept = {name: getattr(milestone, name) for name in ("keep", "function", "ability", "check")}
        filled.append(Milestone(**fields, **kept, with_=_filled_value(milestone.with_, item)))
    return tuple(filled)


def _filled_value(value: Any, item: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled_value(each, item) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled_value(each, item) for each in value]
    return _filled(value, item) if isinstance(value, str) else value


def _filled(template: str, item: Any) -> str:
    return _PLACEHOLDER.sub(lambda found: _part(item, found[1]), template)


def _filled_command(command: str, item: Any) -> str:
    """An item that the shell could read as code goes in a variable, whose value the shell never runs."""
    variables: dict[str, str] = {}

    def fill(found: re.Match[str]) -> str:
        if shlex.quote(text := _part(item, found[1])) == text:
            return text
        name = variables.setdefault(text, f"item{len(variables) + 1}")
        return _VARIABLE_WITHIN[_open_quote(command[: found.start()])] % name

    filled = _PLACEHOLDER.sub(fill, command)
    return "".join(f"{name}={shlex.quote(text)}; " for text, name in variables.items()) + filled


def _open_quote(start: str) -> str:
    """The quote that is open at the end of this text. Quoting begins anew in `$(`."""
    before, opened, inner = start.rpartition("$(")
    within = inner if opened and ")" not in inner and _open_quote(before) != "'" else start
    for quote in _VARIABLE_WITHIN:
        with suppress(ValueError):
            shlex.split(within + quote)
            return quote
    return ""


def _part(item: Any, keys: str) -> str:
    for key in keys.split(".")[1:]:
        if not isinstance(item, dict) or key not in item:
            raise ValueError(f"it has no {key!r}, which {{item{keys}}} needs")
        item = item[key]
    return _text(item)


def _text(item: Any) -> str:
    return item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
