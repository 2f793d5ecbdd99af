"""The headings and boxes of a Markdown file.

CommonMark says what is a heading, a fence or a comment. Boxes go by lines and indentation instead, since people
indent and space them more freely than it allows.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from branchwork.data_structure.task_list import BoxName
from branchwork.data_structure.text import without_escapes

FIELDS = "branchwork"
"""The language of a fence that holds fields of a plan file."""

_NUMBER = r"(?P<number>\d{1,9}(?:\.\d{1,4}){1,5}|\d{1,9}(?=[.)]))[.)]?"
_LEAD = rf"[\s\u200b\ufeff]*+(?:(?:[-*+•–—]|{_NUMBER}|[a-z][.)](?=\s))\s*+){{0,2}}"
_MARK = r"\\?[\[［](?P<mark>\s{0,4}+[xX×✓✔✅~/-]?\ufe0f?\s{0,4}+)\\?[\]］]"
_BOX = re.compile(rf"{_LEAD}{_MARK}(?!\(\S*\)|:\s*\S+$)(?:\\?\*(?=\s))?\s*+(?P<words>.*)")
_ELSEWHERE = re.compile(r"\s*+(?:(?:>\s*+)++(?:[-*+]|\d+[.)])|#{1,6}|[-*+]\s++[*_~]{1,2})\s*+\[ \]|\s*+[-*+]?\s*+☐")
# After a label, in a table, or with a mark that means one thing in one program and another in the next.
_NEARLY = re.compile(
    r"[^\w`]{0,40}(?:\w[\w.-]{0,20}[^\w`]{1,6})?\[ \]|\s*+\|(?:[^|]*+\|)*?\s*+\[ \]|\s*+[-*+]\s++\[[?!<>*.o]\]\s"
)
_BLOCK = re.compile(r"\s*+(?:[-*+>|]|\d{1,9}[.)]\s|_{3}|<|```|~~~|$)")
_FRONT_MATTER = re.compile(r"---[ \t]*\n\w[\w -]*:.*?\n---[ \t]*(?=\n|\Z)", re.DOTALL)


@dataclass(eq=False)
class Node:
    """A heading, a box or the whole file. `own` are the lines below its first that no other node has.

    `mark` is what a box holds, from `column` on. `fields` are the lines within its `branchwork` fences.
    `number` is what a numbered list has before the box.
    """

    line: int
    words: str
    level: int = 0
    mark: str | None = None
    column: int = 0
    number: str | None = None
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    own: list[int] = field(default_factory=list)
    fields: list[range] = field(default_factory=list)

    @property
    def is_box(self) -> bool:
        return self.mark is not None

    @property
    def ticked(self) -> bool:
        return (self.mark or "").strip() not in ("", "-", "~", "/")

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def boxes(self) -> list["Node"]:
        """It too, if it is one."""
        return [each for each in self.walk() if each.is_box]


class Outline:
    """`passed_over` are the lines that look like an open box and are not read as one, each with the reason."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.root = Node(-1, "")
        self.passed_over: dict[int, str] = {}
        self.comments: set[int] = set()
        self._headings: dict[int, tuple[int, str]] = {}
        self._fences: dict[int, tuple[range, str]] = {}
        self._quoted: set[int] = set()
        self._find_blocks(text)
        self._build()
        self.names = _names(self.root.boxes())
        self._by_place = {(name.words, name.under, name.number): box for box, name in self.names.items()}
        self._by_words = {name.words: box for box, name in self.names.items() if name.unique}

    def find(self, name: BoxName) -> Node | None:
        moved = self._by_words.get(name.words) if name.unique else None
        return self._by_place.get((name.words, name.under, name.number), moved)

    def _find_blocks(self, text: str) -> None:
        from markdown_it import MarkdownIt  # Most runs have no task list, and it would slow their start.

        if front := _FRONT_MATTER.match(text):
            self.comments.update(range(front[0].count("\n") + 1))
            text = "\n" * front[0].count("\n") + text[front.end() :]
        tokens, indented = MarkdownIt("commonmark").disable("inline").parse(text), set[int]()
        for place, token in enumerate(tokens):
            lines = range(*token.map or (0, 0))
            if token.type == "heading_open" and token.level == 0 and not _BOX.match(self.lines[lines[0]]):
                self._headings[lines[0]] = int(token.tag[1]), " ".join(tokens[place + 1].content.split())
            elif token.type == "code_block" and token.level == 0:
                indented.update(lines)
            elif token.type == "fence":
                self._fences[lines[0]] = lines, token.info.strip()
                self._quoted.update(lines)
                if len(lines) - len(token.content.splitlines()) < 2:
                    self._pass_over(lines, f"the fence on line {lines[0] + 1} is never closed")
        self._find_comments()
        # Indentation makes an example, unless the whole list is indented.
        quoted = self._quoted | self.comments | indented
        if any(_BOX.match(line) for number, line in enumerate(self.lines) if number not in quoted):
            self._quoted |= indented
            self._pass_over(sorted(indented), "it is indented as code")

    def _find_comments(self) -> None:
        opened = None
        for number, line in enumerate(self.lines):
            if opened is None and number not in self._quoted and line.lstrip().startswith("<!--"):
                opened = number
            if opened is not None and "-->" in line:
                self.comments.update(range(opened, number + 1))
                opened = None

    def _pass_over(self, numbers: range | list[int], reason: str) -> None:
        for number in numbers:
            if (box := _BOX.match(self.lines[number])) and not box["mark"].strip():
                self.passed_over[number] = reason

    def _build(self) -> None:
        path, fence_end, nearly = [self.root], 0, []
        for number, line in enumerate(self.lines):
            plain = number not in self._quoted and number not in self.comments
            indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
            if plain and number in self._headings:
                level, words = self._headings[number]
                while path[-1].is_box or path[-1].level >= level:
                    path.pop()
                _open(path, Node(number, words, level))
                continue
            box = _BOX.match(line) if plain else None
            # A sentence may go on at the margin.
            runs_on = plain and not box and not _BLOCK.match(line) and bool(self.lines[number - 1].strip())
            if line.strip() and number >= fence_end and not runs_on and number not in self.comments:
                while path[-1].is_box and path[-1].level + (1 if box else 0) >= indent:
                    path.pop()
            if box:
                _open(path, Node(number, box["words"].strip(), indent, box["mark"], box.start("mark"), box["number"]))
                continue
            path[-1].own.append(number)
            if number in self._fences:
                lines, language = self._fences[number]
                fence_end = lines.stop
                path[-1].fields += [lines[1:-1]] if language == FIELDS and number not in self.comments else []
            elif plain and _ELSEWHERE.match(line):
                self.passed_over[number] = "it does not start a list item as `- [ ]`"
            elif plain and _NEARLY.match(without_escapes(line)):
                nearly.append(number)
        # With no box at all, the whole text is a goal, and none of it is left out.
        unread = [*self._boxed_headings(), *(nearly if self.root.boxes() else ())]
        self.passed_over |= dict.fromkeys(unread, "it does not start a list item as `- [ ]`")

    def _boxed_headings(self) -> Iterator[int]:
        return (number for number, (_, words) in self._headings.items() if words.startswith("[ ]"))


def _open(path: list[Node], node: Node) -> None:
    node.parent = path[-1]
    path[-1].children.append(node)
    path.append(node)


def _names(boxes: list[Node]) -> dict[Node, BoxName]:
    said = {box: (_plain(box.words), _plain(box.parent.words) if box.parent else "") for box in boxes}
    uses, seen, names = Counter(words for words, _ in said.values()), Counter[tuple[str, str]](), {}
    for box, (words, under) in said.items():
        names[box] = BoxName(words=words, under=under, number=seen[words, under], unique=uses[words] == 1)
        seen[words, under] += 1
    return names


def _plain(words: str) -> str:
    return " ".join(unicodedata.normalize("NFC", words).split())
