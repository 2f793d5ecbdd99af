"""Writing a plan as a Markdown task list. What words cannot say, such as a check, goes in a `branchwork` fence."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from branchwork.config.markdown.outline import FIELDS, Node, Outline
from branchwork.config.markdown.reading import ListReader
from branchwork.config.plan_file import as_yaml, tidy
from branchwork.data_structure.plan import Plan, SubtaskSpec
from branchwork.data_structure.task_list import Backlog
from branchwork.data_structure.text import one_line
from branchwork.data_structure.tree import Tree


def dump_markdown(plan: Plan) -> str:
    first, _, rest = plan.goal.partition("\n")
    title = first.lstrip("# ")
    own = {name: value for name, value in tidy(plan).items() if name in ("milestones", "each_subtask")}
    parts = [f"# {title}", _as_prose(rest), _fence(own), "\n".join(_items(plan.subtasks))]
    return "\n\n".join(filter(None, parts)) + "\n"


def edited_markdown(original: Backlog, before: Tree, after: Tree) -> str:
    """The list's own text, in which only the items that an edit has touched are written anew."""
    outline = Outline(original.task_list.text)
    reader = ListReader(outline, original.task_list.name)
    reader.plan()
    lines = [[line] for line in outline.lines]
    added: dict[int, list[str]] = {}

    def add(beside: Node, new: list[str], inside: bool) -> None:
        margin = " " * (beside.level + 2 * inside) if beside.is_box else ""
        last = max(line for line in _lines_of(beside) if outline.lines[line].strip())
        added.setdefault(last, []).append(textwrap.indent("\n".join(new), margin))

    def as_new(task_id: str, beside: Node) -> list[str]:
        spec = after.spec(after[task_id])
        return [_section(spec, beside)] if not beside.is_box else [_item(spec)]

    # Children come first, since one that is added at the end of an item shares its place with the item's new sibling.
    for task in reversed([each for each in after.walk() if each.id in reader.nodes]):
        node, old = reader.nodes[task.id], before[task.id]
        fresh = [each for each in after.children(task) if each.id not in reader.nodes and not each.deleted]
        if task.deleted:
            for line in _lines_of(node):
                lines[line] = []
        elif (task.name, task.goal, task.written) != (old.name, old.goal, old.written):
            said = [each for each in task.written if each.by_code or each not in old.written]
            spec = after.spec(task).model_copy(update={"milestones": tuple(said), "subtasks": ()})
            if task.goal != old.goal:
                head = _item(spec) if node.is_box else _section(spec, node)
                replaced = [node.line, *node.own] if task.children and node.is_box else _lines_of(node)
                for line in replaced:
                    lines[line] = lines[line] if not outline.lines[line].strip() else []
                lines[node.line] = [textwrap.indent(head, " " * node.level * node.is_box)]
            else:
                _reword(lines, node, task.name if task.name != old.name else "", spec)
        if fresh and not task.deleted:
            add(node, [_item(after.spec(each)) for each in fresh], inside=True)
    anchor = reader.nodes["1"]
    for task in after.children(after.root):
        if task.id in reader.nodes:
            anchor = reader.nodes[task.id]
        elif not task.deleted:
            add(anchor, as_new(task.id, anchor), inside=False)
    return "\n".join(line for number, own in enumerate(lines) for line in (*own, *added.get(number, ())))


def _reword(lines: list[list[str]], node: Node, name: str, spec: SubtaskSpec) -> None:
    """Its details stay. Its name, if one is given, and its fence are new."""
    if name:
        lines[node.line] = [lines[node.line][0].replace(node.words, name)]
    for line in (line for fence in node.fields for line in range(fence.start - 1, fence.stop + 1)):
        lines[line] = []
    if fence := _fence(_fields(spec)):
        last = max(line for line in (node.line, *node.own) if "".join(lines[line]).strip())
        lines[last].append(textwrap.indent(fence, " " * (node.level + 2) * node.is_box))


def _lines_of(node: Node) -> list[int]:
    return [line for each in node.walk() for line in (each.line, *each.own)]


def _items(specs: Sequence[SubtaskSpec]) -> Iterator[str]:
    """In a list, an item needs only what it names. Each need is on record, since a planner counts on them."""
    since: list[str] = []
    for spec in specs:
        yield _item(spec if spec.needs is not None else spec.model_copy(update={"needs": tuple(since)}))
        since = [spec.name] if spec.needs is None else [*since, spec.name]


def _item(spec: SubtaskSpec) -> str:
    goal = _as_prose(spec.goal) if spec.goal != spec.name else ""
    body = "\n".join(filter(None, [goal and f"\n{goal}", _fence(_fields(spec)), *_items(spec.subtasks)]))
    return f"- [ ] {_title(spec.name)}\n{textwrap.indent(body, '  ')}".rstrip()


def _section(spec: SubtaskSpec, beside: Node) -> str:
    """A new neighbour of a "Task 2" section must not become one of its steps."""
    label = beside.words.partition(":")[0]
    title = spec.name if spec.name.startswith(label) else f"{label.rstrip('abcdefgh')}a: {spec.name}"
    return f"\n{'#' * beside.level} {_title(title)}\n\n{_fence(_fields(spec))}\n- [ ] {' '.join(spec.goal.split())}"


def _title(name: str) -> str:
    return one_line(name, 200)


def _fields(spec: SubtaskSpec) -> dict[str, Any]:
    return {name: value for name, value in tidy(spec).items() if name not in ("name", "goal", "subtasks") and value}


def _fence(fields: dict[str, Any]) -> str:
    text = as_yaml(fields) if fields else ""
    return text and _fenced(text, FIELDS)


def _as_prose(text: str) -> str:
    """Text that holds boxes, headings or fences of its own would be read as part of the list."""
    return _fenced(text, "text") if re.search(r"(?m)\[.?\]|^\s*(#|```|~~~|<!--|===|---)", text) else text.strip()


def _fenced(text: str, language: str) -> str:
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{ticks}{language}\n{text.strip()}\n{ticks}"
