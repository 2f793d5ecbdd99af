"""Reading a Markdown file as a plan: its open items are the subtasks, and one with no boxes is a goal."""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from pydantic import ValidationError

from branchwork.config.document import Document
from branchwork.config.markdown.outline import Node, Outline
from branchwork.data_structure.limits import MOST_SUBTASKS
from branchwork.data_structure.plan import MAX_MILESTONES, MAX_TEXT, Milestone, Plan, SubtaskSpec
from branchwork.data_structure.task_list import Backlog, ListItem, TaskList
from branchwork.data_structure.text import clip, encodable, one_line
from branchwork.data_structure.validation import explain
from branchwork.errors import UsageError

T = TypeVar("T", Backlog, SubtaskSpec)

_LEVELS = 3
"""Boxes that are nested deeper are steps of the item that they are in."""
_SECTION = 2_000
_NAME = 100
_MOST_NOTICES = 10

_ID = r"(?:[A-Z]{1,10}-|[A-Z]{1,5})?\d{1,6}(?:\.\d{1,4}){0,5}[a-z]?"
_TASK_HEADING = re.compile(rf"[*_]*(?:Task|Iteration)\s+({_ID})[*_]*\s*(?:[:：.–—-]|$)", re.IGNORECASE)
_LABEL = re.compile(rf"[*_\[#]*(?:Task\s+)?({_ID})[*_\].:)]*(?:\s|$)")
_SIDE_BY_SIDE = re.compile(r"(?<!\S)(?:\[P\]|\(P\))(?!\S)\s*")
_ONE = rf"(?:(?:task|item|step)s?\s+)?[#`*\[]*{_ID}\b[`*\]]*"
_SEVERAL = rf"({_ONE}(?:(?:[\s,&+/*–-]|\([^()\n]{{1,80}}\)|and|to|through)++{_ONE})*)"
_AMOUNT = r"[ \t]++\d[\d.,–-]*+(?:%|[a-z]|[ \t]++(?!and\b|to\b|through\b|is\b)[a-z])"  # "Requires 2 GB" names no item.
_NEEDS = re.compile(
    rf"(?:\b(?:depend(?:s|ent)\s+on|depends|deps|dependenc(?:y|ies)|prerequisites?|blocked\s+by)"
    rf"|(?:^|[(;,.*_-]\s*)(?:needs|requires|after)(?!{_AMOUNT})"
    rf"|\b(?:needs|requires|after)(?=\s+(?:(?-i:[A-Z]{{1,10}}-?\d)|task|item)))[*_:\s-]++{_SEVERAL}",
    re.IGNORECASE | re.MULTILINE,
)
_ABOUT_ITEMS = re.compile(
    rf"\s*+[-*+]?\s*+{_SEVERAL}[\s:]*+(?:\([^()]*\)\s*+)?(?:blocks?\s+{_SEVERAL})?", re.IGNORECASE
)
_STRUCK_OUT = re.compile(rf"(?:{_ID}[.:)]?\s+)?(?:\[\w+\]\s+)*[*_]*~~(?:(?!~~).)+~~\W*?(?P<why>\(.*\))?\W*")
_THE_ONE_BEFORE = re.compile(
    r"\b(?:depends\s+on|blocked\s+by|needs|requires)\s+the\s+(?:above|(?:previous|last)\s+(?:item|task|step|one))\b",
    re.IGNORECASE,
)
_REFERENCE = re.compile(rf"(?:(?P<range>[–-]|\bto|\bthrough)\s*)?(?P<id>{_ID})\b")
_NO_REFERENCE = re.compile(r"\([^()]*\)|\n\s*[-*+]")
_NEW_BLOCK = re.compile(r"\s*+(?:[-*+]\s|\d{1,9}[.)]\s|[>|<]|```|~~~|$)")


def is_markdown(path: str, text: str) -> bool:
    """A file such as TODO or tasks.txt goes by what it holds."""
    if (suffix := os.path.splitext(path)[1].lower()) in (".yaml", ".yml", ".json"):
        return False
    if suffix in (".md", ".markdown", ".mdown", ".mkd", ".mdx"):
        return True
    return not re.search(r"""(?im)^[\s{]*+["']?goal["']?\s*:""", text) and bool(Outline(text).root.boxes())


def parse_markdown(text: str, name: str) -> Plan:
    """`name` is the file's path, as the user gave it."""
    outline = Outline(text)
    if outline.root.boxes():
        return ListReader(outline, name).plan()
    for number, reason in outline.passed_over.items():
        raise UsageError(f"{name}:{number + 1}: this box cannot be read, since {reason}")
    if not text.strip():
        raise UsageError(f"{name}: the file is empty; write a goal, or items such as `- [ ] Add a test`")
    if len(text) > MAX_TEXT:
        raise UsageError(f"{name}: with no boxes it is a goal, and over {MAX_TEXT:,} characters; name it in one")
    return Plan(goal=text)


class ListReader:
    """Once the plan is made, `nodes` has each subtask's place in the file, by id."""

    def __init__(self, outline: Outline, name: str) -> None:
        self._outline, self._name = outline, name
        self.nodes: dict[str, Node] = {}
        self._items: dict[str, ListItem] = {}
        self._labels: dict[str, list[str]] = {}
        top = [box for box in outline.names if box.parent and not box.parent.is_box]
        has_ids = 2 * sum(bool(_label(box)) for box in top) >= len(top)  # "404 page" alone makes no scheme.
        numbered = len({box.number for box in top}) > 1  # Some write 1. before each.
        places = ((box, (numbered and box.number) or str(place)) for place, box in enumerate(top, 1))
        self._positions = {} if has_ids else dict(places)
        """What names the items of a list that has no ids."""
        self._needs: dict[str, list[str]] = {}
        self._notices = {line: f"this box is left out, since {why}" for line, why in outline.passed_over.items()}

    def plan(self) -> Backlog:
        outline, short = self._outline, encodable(os.path.basename(self._name))
        self._number(self._open_items(outline.root), "")
        if not self.nodes:
            raise UsageError("; ".join([f"{self._name}: no box is open, so there is nothing to do", *self._said()]))
        if len(self.nodes) > MOST_SUBTASKS:
            raise UsageError(f"{self._name}: over the limit of {MOST_SUBTASKS:,} open items; split the list")
        for task, node in self.nodes.items():
            self._find_needs(task, node)
        headings = [each for each in outline.root.walk() if not each.is_box]
        for line in (line for each in headings if not _within_task(each) for line in each.own):
            self._find_needs_apart(line)
        for heading in (each for each in headings if _is_task(each) and not each.boxes()):
            self._notices[heading.line] = "this task is left out, since it has no box; write `- [ ]` under it"
        title = next((each.words for each in headings[1:2] if each.level == 1 and not _is_task(each)), "")
        about = [each for each in headings if each.level <= 1 or not (each.boxes() or _within_task(each))]
        fields = self._fields(
            [each for each in headings if not _within_task(each)], Plan, {"milestones", "each_subtask"}
        )
        subtasks = self._specs("")
        task_list = TaskList(
            file=encodable(os.path.realpath(self._name)),
            name=short,
            text="\n".join(outline.lines),
            background=self._text(line for each in about for line in (each.line, *each.own)),
            items=self._items,
            notices=tuple(self._said()),
        )
        goal = f"{one_line(title, 1_000)}\nDo the open items of the task list {short}."
        return self._valid(
            Backlog, outline.root, {**fields, "goal": goal, "subtasks": subtasks, "task_list": task_list}
        )

    def _said(self) -> list[str]:
        said = [f"{encodable(self._name)}:{line + 1}: {words}" for line, words in sorted(self._notices.items())]
        more = [f"and {len(said) - _MOST_NOTICES} more such lines"] if said[_MOST_NOTICES:] else []
        return [*said[:_MOST_NOTICES], *more]

    def _is_open(self, box: Node) -> bool:
        dropped = any(self._is_dropped(each) for each in _upwards(box) if each.is_box)
        return not box.ticked and not dropped and bool(box.words or self._text(box.own))

    def _is_dropped(self, box: Node) -> bool:
        """Kiro marks numbered tasks that it has begun or queued with - and ~, which elsewhere mean dropped."""
        if (mark := (box.mark or "").strip()) in ("-", "~") and not re.match(r"\d+\.", box.words):
            self._notices[box.line] = f"[{mark}] is taken to mean dropped; write [ ] to have it done"
            return True
        if (struck_out := _STRUCK_OUT.fullmatch(box.words[:_SECTION])) and struck_out["why"] and not box.ticked:
            self._notices[box.line] = "it is struck out, so it is taken to be dropped"
        return bool(struck_out)

    def _open_items(self, parent: Node) -> list[Node]:
        """The nearest ones below it. A ticked box may hold open ones."""
        found, waiting = [], parent.children[::-1]
        while waiting:
            node = waiting.pop()
            if any(map(self._is_open, node.boxes())) if _is_task(node) else node.is_box and self._is_open(node):
                found.append(node)
            else:
                waiting += reversed(node.children)
        return found

    def _number(self, nodes: Sequence[Node], above: str) -> None:
        wave = 0
        for place, node in enumerate(nodes):
            task, before = f"{above}{place + 1}", nodes[place - 1]
            together = before.parent is node.parent and all(_SIDE_BY_SIDE.search(n.words) for n in (before, node))
            wave += not together
            has_parts = node.is_box and task.count(".") + 1 < _LEVELS
            boxes = [node] if has_parts else filter(self._is_open, node.boxes())
            self.nodes[task] = node
            self._items[task] = ListItem(boxes=tuple(self._outline.names[box] for box in boxes), wave=wave)
            for label in {_label(node), self._positions.get(node, "")} - {""}:
                self._labels.setdefault(label, []).append(task)
            if has_parts:
                self._number(self._open_items(node), f"{task}.")

    def _find_needs(self, task: str, node: Node) -> None:
        *above, place = task.split(".")
        if place != "1" and _THE_ONE_BEFORE.search(self._body(task)):
            self._need(task, ".".join([*above, str(int(place) - 1)]))
        for phrase in _NEEDS.finditer(self._body(task)):
            for other in self._named(phrase[1], node.line):
                self._need(task, other)

    def _find_needs_apart(self, line: int) -> None:
        """spec-kit lists them in a section of their own: "T003 depends on T001", or "T001 blocks T003"."""
        text = self._text([line])[:_SECTION]
        if not (said := _ABOUT_ITEMS.match(text)):
            return
        needed = _NEEDS.match(text[said.end() :])
        later, earlier = (said[1], needed[1]) if needed else (said[2] or "", said[1])
        for task in self._named(later, line):
            for other in self._named(earlier, line):
                self._need(task, other)

    def _named(self, words: str, line: int) -> Iterator[str]:
        """The open items that these ids name. Of several with one id, the nearest above `line`."""
        last = None
        for reference in _REFERENCE.finditer(_NO_REFERENCE.sub(",", words)):
            others = self._labels.get(reference["id"].upper(), [])
            other = next((each for each in reversed(others) if self.nodes[each].line < line), next(iter(others), None))
            yield from [other] if other else []
            if other and last and reference["range"]:
                lines = range(self.nodes[last].line, self.nodes[other].line)
                yield from (each for each, between in self.nodes.items() if between.line in lines)
            last = other

    def _need(self, task: str, needed: str) -> None:
        """Only siblings can need each other, so a need across levels falls to the items that hold the two."""
        own, other, node = task.split("."), needed.split("."), self.nodes[task]
        if self.nodes[needed].line > node.line:
            name = _label(self.nodes[needed]) or self._positions.get(self.nodes[needed], needed)
            self._notices[node.line] = f"it needs {name}, which comes later; items go in order"
        elif depth := next((at for at, (a, b) in enumerate(zip(own, other, strict=False), 1) if a != b), 0):
            self._needs.setdefault(".".join(own[:depth]), []).append(".".join(other[:depth]))

    def _specs(self, above: str) -> tuple[SubtaskSpec, ...]:
        specs: list[SubtaskSpec] = []
        while node := self.nodes.get(task := f"{above}{len(specs) + 1}"):
            fields = self._fields([node], SubtaskSpec, set(SubtaskSpec.model_fields) - {"name", "goal", "subtasks"})
            said = [self._sentence(box) for box in map(self._outline.find, self._items[task].boxes) if box]
            given = {"name": self._name_of(node), "goal": self._goal(task), "subtasks": self._specs(f"{task}.")}
            spec = self._valid(SubtaskSpec, node, fields | given)
            wanted = (" ".join(need.split()) for need in spec.needs or ())
            named = [need for need in wanted if self._is_awaited(node, need, specs)]
            room = max(1, MAX_MILESTONES - len(spec.milestones))
            own = [Milestone(description=each) for each in (*said[: room - 1], "\n".join(said[room - 1 :])) if each]
            needs = tuple(dict.fromkeys([*self._needs.get(task, ()), *named]))
            specs.append(spec.model_copy(update={"milestones": (*own, *spec.milestones), "needs": needs}))
        return tuple(specs)

    def _is_awaited(self, node: Node, need: str, earlier: Sequence[SubtaskSpec]) -> bool:
        """One that is ticked by now is needed no longer."""
        if any(each.name.casefold() == need.strip().casefold() for each in earlier):
            return True
        closed = (box for box in self._outline.names if not self._is_open(box))
        if any(self._name_of(box).casefold() == need.strip().casefold() for box in closed):
            return False
        raise UsageError(f"{self._where(node)}: it needs {one_line(need, 60)!r}, which is no item before it")

    def _name_of(self, node: Node) -> str:
        """A title with details below it is named by the title. A wrapped sentence goes on in lower case."""
        sentence = self._sentence(node)
        goes_on = sentence.removeprefix(node.words).lstrip()[:1].islower() or node.words.endswith((",", ":"))
        words = sentence if goes_on or not node.words else node.words
        return one_line(" ".join((_SIDE_BY_SIDE.sub("", words) or node.words).split()), _NAME)

    def _goal(self, task: str) -> str:
        """Its own text, and then what its section says."""
        sections, node = list[str](), self.nodes[task].parent
        while node and node.parent and "." not in task:
            if node.is_box or node.level > 1:
                sections.insert(0, f"{node.words}\n{clip(self._text(node.own), _SECTION)}".strip())
            node = node.parent
        return self._body(task) + ("\n\nIn the list, this is under: " + "\n".join(sections) if sections else "")

    def _body(self, task: str) -> str:
        node = self.nodes[task]
        parts = [] if f"{task}.1" in self.nodes else list(node.walk())[1:]
        lines = sorted([*node.own, *(line for each in parts for line in (each.line, *each.own))])
        return f"{node.words}\n{self._text(lines)}".strip()

    def _sentence(self, node: Node) -> str:
        """Its first line, and the next ones if it was only wrapped."""
        words = [node.words]
        for offset, number in enumerate(node.own if node.is_box else (), 1):
            if number != node.line + offset or _NEW_BLOCK.match(line := self._outline.lines[number]):
                break
            words.append(line.strip())
        return " ".join(words).strip() or self._text(node.own)

    def _text(self, numbers: Iterable[int]) -> str:
        lines = (self._outline.lines[n].rstrip() for n in numbers if n >= 0 and n not in self._outline.comments)
        text = textwrap.dedent("\n".join(line for line in lines if line.strip() != "---"))
        return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?ms)^ *(`{3,})branchwork$.*?^ *\1$", "", text)).strip("\n")

    def _fields(self, nodes: Sequence[Node], kind: type[Plan | SubtaskSpec], allowed: set[str]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for lines in (lines for node in nodes for lines in node.fields if lines):
            text = textwrap.dedent("\n".join(self._outline.lines[number] for number in lines))
            data = Document("\n" * lines[0] + text, kind, self._name).data
            if not isinstance(data, dict) or data.keys() - (allowed - found.keys()):
                raise UsageError(
                    f"{self._name}:{lines[0]}: this block can set, once each: {', '.join(sorted(allowed))}"
                )
            found |= data
        return found

    def _valid(self, kind: type[T], node: Node, fields: dict[str, Any]) -> T:
        try:
            return kind(**fields)
        except ValidationError as error:
            raise UsageError(f"{self._where(node)}: {explain(error)}") from error

    def _where(self, node: Node) -> str:
        return f"{self._name}:{node.line + 1}" if node.parent else self._name


def _is_task(node: Node) -> bool:
    """A section such as "Task 2: Add login" is one item, and its boxes are its steps."""
    if node.is_box or not _TASK_HEADING.match(node.words):
        return False
    return not any(_TASK_HEADING.match(each.words) for each in node.walk() if each is not node and not each.is_box)


def _within_task(node: Node) -> bool:
    return any(map(_is_task, _upwards(node)))


def _upwards(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _label(node: Node) -> str:
    found = _LABEL.match(node.words) or _TASK_HEADING.match(node.words)
    return found[1].upper() if found else ""
