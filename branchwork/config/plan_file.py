"""Reading and writing plan files."""

import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from branchwork.config.disk import replacing
from branchwork.config.document import Document, Place, suggestion
from branchwork.config.markdown.reading import is_markdown, parse_markdown
from branchwork.config.text_file import MAX_BYTES, normalize, read_text, too_large
from branchwork.data_structure.limits import DEEPEST, MOST_SUBTASKS
from branchwork.data_structure.plan import Milestone, Plan, SubtaskSpec
from branchwork.data_structure.text import encodable, one_line, printable, visible
from branchwork.errors import UsageError


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """Read a plan in YAML, JSON or Markdown. Each name in `needs` comes out as its subtask spells it."""
    text = read_text(Path(path))
    return parse_markdown(text, str(path)) if is_markdown(str(path), text) else parse_plan(text, str(path))


def parse_plan(text: str, name: str) -> Plan:
    """As `read_plan`, for YAML or JSON text; `name` stands for the file in errors."""
    document = Document(text, Plan, name)
    check_size(document)
    check_contains(document, normalize(text).split("\n"))
    plan = document.validate(Plan)
    return plan.model_copy(update={"subtasks": _resolved(plan.subtasks, ("subtasks",), document)})


def dump_plan(plan: Plan) -> str:
    """The plan as YAML that a person would write, with defaults left out."""
    return as_yaml(tidy(plan))


def as_yaml(fields: dict[str, Any]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless=False)

        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(dumper: Dumper, value: str) -> yaml.Node:
        # Only in double quotes can a character be escaped, and YAML takes some invisible ones for line ends.
        style = '"' if visible(value) != value else "|" if "\n" in value else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)

    def names(dumper: Dumper, value: tuple[str, ...]) -> yaml.Node:
        return dumper.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=True)

    Dumper.add_representer(str, text)
    Dumper.add_representer(tuple, names)
    return yaml.dump(fields, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=MAX_BYTES)


def write_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write YAML, or JSON if the name ends in .json. The old file stays whole until the new one is."""
    as_json = Path(path).suffix.lower() == ".json"
    write_text(json.dumps(tidy(plan), ensure_ascii=False, indent=2) + "\n" if as_json else dump_plan(plan), path)


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    data = encodable(text).encode()
    if len(data) > MAX_BYTES:
        raise too_large(str(path))
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # A pipe or a terminal cannot be replaced.
        else:
            os.stat(Path(path).parent)  # A missing folder is likely a typing mistake, so it is not made.
            mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else None
            with replacing(Path(os.path.realpath(path)), mode) as file:
                file.write(data)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{path}: cannot be written ({reason}); name a file in a folder you can write to") from None


def tidy(task: Plan | SubtaskSpec) -> dict[str, Any]:
    lists = {
        "milestones": [_tidy_milestone(milestone) for milestone in task.milestones],
        "each_subtask": [_tidy_milestone(each) for each in task.each_subtask] if isinstance(task, Plan) else [],
        "subtasks": [tidy(subtask) for subtask in task.subtasks],
    }
    fields = task.model_dump(exclude_defaults=True, exclude={*lists, "task_list"})
    return fields | {name: items for name, items in lists.items() if items}


def _tidy_milestone(milestone: Milestone) -> str | dict[str, Any]:
    fields = milestone.model_dump(exclude_defaults=True)
    if milestone.description == (milestone.run or milestone.file or milestone.check):
        del fields["description"]
    return fields if milestone.by_code or milestone.keep or milestone.ability else milestone.description


def _places(task: Any, place: Place) -> Iterator[Place]:
    for index, subtask in enumerate(task.get("subtasks", ()) if isinstance(task, dict) else ()):
        yield (*place, "subtasks", index)
        yield from _places(subtask, (*place, "subtasks", index))


def check_size(document: Document) -> None:
    for count, place in enumerate(_places(document.data, ()), start=1):
        if count > MOST_SUBTASKS:
            raise UsageError(f"{document.where(place)}: over the limit of {MOST_SUBTASKS:,} subtasks; split the plan")
        if len(place) > 2 * DEEPEST:
            raise UsageError(f"{document.where(place)}: over the limit of {DEEPEST} levels; move this subtask up")


def check_contains(document: Document, lines: list[str]) -> None:
    """A bare `contains:` would leave a check that any file passes."""
    for place, line in document.lines.items():
        if place[-1:] != ("contains",) or line > len(lines) or not re.match(r"[\s-]*+\w+\s*:\s*(#|$)", lines[line - 1]):
            continue
        milestone: Any = document.data
        for step in place[:-1]:
            milestone = milestone[step]
        if "contains" not in milestone:
            raise UsageError(f"{document.where(place)}: 'contains' is empty; write the text, or remove the line")


def _resolved(siblings: tuple[SubtaskSpec, ...], place: Place, document: Document) -> tuple[SubtaskSpec, ...]:
    positions: dict[str, list[int]] = defaultdict(list)
    for index, task in enumerate(siblings):
        positions[_fold(task.name)].append(index)
    resolved = []
    for index, task in enumerate(siblings):
        needs = []
        for number, need in enumerate(task.needs or ()):
            earlier = [position for position in positions[_fold(need)] if position < index]
            if len(earlier) != 1:
                where = document.where((*place, index, "needs", number))
                fault = _bad_need(need, index, siblings, positions)
                raise UsageError(printable(f"{where}: {_quoted(task.name)} needs {_quoted(need)}, {fault}"))
            needs.append(siblings[earlier[0]].name)
        subtasks = _resolved(task.subtasks, (*place, index, "subtasks"), document)
        resolved.append(task.model_copy(update={"needs": task.needs and tuple(needs), "subtasks": subtasks}))
    return tuple(resolved)


def _bad_need(need: str, index: int, siblings: tuple[SubtaskSpec, ...], positions: dict[str, list[int]]) -> str:
    matches = positions[_fold(need)]
    if matches and matches[0] < index:
        return "which is the name of more than one earlier subtask; rename one of them"
    if index in matches:
        return "which is itself; remove it from needs"
    if matches and _leads_to(matches[0], index, siblings, positions):
        return "which needs it in turn: a cycle; remove one of those needs"
    if matches:
        return "which comes later; move that subtask above this one"
    earlier = [task.name for task in siblings[:index]]
    if not earlier or _fold(need) in ("none", "nothing", "no", "null", ""):
        fix = "write needs: [] if it depends on nothing"
    elif re.search("[,;，、]", need):
        fix = "write several names as a list: needs: [A, B]"
    elif close := suggestion(need[:200], earlier):
        fix = f"did you mean {_quoted(close)}?"
    else:
        fix = f"name one of those, such as {_quoted(earlier[-1])}"
    return f"which is not an earlier subtask of the same parent; {fix}"


def _leads_to(start: int, target: int, siblings: tuple[SubtaskSpec, ...], positions: dict[str, list[int]]) -> bool:
    seen, waiting = {start}, [start]
    while waiting:
        found = {position for need in siblings[waiting.pop()].needs or () for position in positions[_fold(need)]}
        waiting += found - seen
        seen |= found
    return target in seen


def _fold(name: str) -> str:
    return name.strip().casefold()


def _quoted(name: str) -> str:
    return f"'{one_line(name, 60)}'"
