"""YAML and JSON as PyYAML's nodes, which remember their lines and keep their text as typed."""

import json
import re
from contextlib import suppress
from typing import Any

from branchwork.data_structure.text import encodable

MAX_NESTING = 64
MAX_NODES = 200_000
MAX_CHARACTERS = 16_000_000
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels; flatten it"
TOO_LARGE = f"over the limit of {MAX_NODES:,} keys and values or {MAX_CHARACTERS:,} characters, aliases counted in full"
QUOTE = "put the text in single quotes"
CUT = f"YAML reads # as a comment; {QUOTE}, or, if it is one, put two spaces before the # and one after it"

# As in `start it with # and`, and `the # of rows`, where the sign is a word of the sentence.
_OPEN_END = re.compile(r"\b(an?|the|with|by|of|and|or|each|every)$|['(]$|\s'[^']*$", re.IGNORECASE)
_NUMBER = re.compile(r" (\d|of\b)")
_STRING = r'("(?:[^"\\\n]++|\\.)*+"?)'


class Fault(Exception):
    """What is wrong on a line, and the likely fix. Messages never quote a value, which may be a secret."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"{line}: {message}")


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


def compose(text: str, *, json_expected: bool) -> Any:
    """The root node of a document. That of an empty one is an empty mapping."""
    import yaml

    # The Markdown fence around text that was copied from a chat is blanked, so that line numbers still hold.
    text = re.sub(r"(?s)\A(\s*+)```[\w ]*(\n.*)```\s*\Z", r"\1\2", text)
    try:
        text = _from_json(text) if re.match(r"\s*(\{|\[|//|/\*)", text) else text
    except RecursionError:
        raise Fault(1, TOO_DEEP) from None
    except json.JSONDecodeError as error:
        if json_expected:
            raise Fault(error.lineno, f"not valid JSON ({error.msg}, column {error.colno})") from None
    loader, lines = getattr(yaml, "CSafeLoader", yaml.SafeLoader), text.split("\n")
    try:
        _screen(yaml.parse(text, loader), lines)
        roots = [root for root in yaml.compose_all(text, loader) if not root.tag.endswith(":null")]
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise Fault(line, f"character U+{error.character:04X} is not text; remove it") from None
    except yaml.MarkedYAMLError as error:
        raise _lookalike(lines) or _yaml_fault(error, lines) from None
    if roots and isinstance(roots[0], yaml.ScalarNode) and (fault := _lookalike(lines)):
        raise fault
    if len(roots) > 1:
        raise Fault(line_of(roots[1]), "a second document starts here; remove the --- line above it")
    return roots[0] if roots else yaml.compose("{}")


def typed(node: Any) -> Any:
    """A scalar as JSON or YAML types it, kept to what JSON can carry: a date stays text."""
    import yaml

    with suppress(ValueError, LookupError):
        value = node.value
        if not node.style and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", value):
            value = json.loads(value)
        elif node.tag.endswith((":null", ":bool", ":int", ":float")) and len(value) < 100:
            value = yaml.SafeLoader("").construct_object(node)
        json.dumps(value, allow_nan=False)
        return value
    return node.value


def _from_json(text: str) -> str:
    """JSON, which may have an editor's comments and trailing commas, as YAML with the same lines."""
    for extra in (r"//.*|/\*(?s:.*?)(?:\*/|\Z)", r",(?=\s*+[]}])|[^\S\n ]"):
        text = re.sub(f"{_STRING}|{extra}", lambda found: found[1] or re.sub(".", " ", found[0]), text)
    if text.strip():
        json.loads(text, strict=False, parse_int=str)
    # YAML's word `null` can be text, which JSON's never is.
    return re.sub(f"{_STRING}|null", lambda found: _escaped(found[1]) if found[1] else "!!null ''", text)


def _escaped(string: str) -> str:
    """YAML refuses the surrogate pairs in which JSON escapes an emoji, and some characters that JSON leaves bare."""
    text = encodable(json.loads(string, strict=False))
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _screen(events: Any, lines: list[str]) -> None:
    """Refuse what is too large to compose, and text that YAML would drop: the ! of `! grep x`, the #12 of `bug #12`."""
    depth = count = 0
    for event in events:
        kind, end = type(event).__name__, event.end_mark
        # The composer recurses in C, where running out of stack is a crash.
        if (depth := depth + kind.endswith("StartEvent") - kind.endswith("EndEvent")) > MAX_NESTING + 2:
            raise Fault(line_of(event), TOO_DEEP)
        if (count := count + hasattr(event, "anchor")) > MAX_NODES:
            raise Fault(line_of(event), TOO_LARGE)
        if not re.fullmatch(r"|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)", getattr(event, "tag", "") or ""):
            raise Fault(line_of(event), f"YAML reads a leading ! as a tag; {QUOTE}")
        if kind == "ScalarEvent" and event.anchor and not event.value and not event.style:
            raise Fault(line_of(event), f"YAML reads a leading & as an anchor; {QUOTE}")
        plain = kind == "ScalarEvent" and event.value and not event.style and end.line < len(lines)
        if plain and re.match(r" #\d", lines[end.line][end.column : end.column + 3]) and not event.value.isdigit():
            raise Fault(end.line + 1, CUT)


def refuse_cut(node: Any, lines: list[str], *, exact: bool) -> None:
    """Refuse unquoted text if the comment after it may be the rest of it. `exact` is for text that a check seeks."""
    end = node.end_mark
    if node.id != "scalar" or node.style or end.line >= len(lines):
        return
    line, below = lines[end.line], "".join(lines[end.line + 1 : end.line + 2])
    if comment := re.match(r"([ \t]+)#(.*)", line[end.column :]):
        gap, words = comment.groups()
        unfinished = _OPEN_END.search(node.value[-20:]) or _NUMBER.match(words) or node.value.count('"') % 2
        if words[:1].strip() or (exact and not node.value) or (gap == " " and (exact or unfinished)):
            raise Fault(end.line + 1, CUT)
    # A wrapped line may start with a #. One with a colon in it is a key that was commented out.
    elif node.value and (wrapped := re.fullmatch(r"( +)#\w[^:]*", below)):
        first = lines[node.start_mark.line]
        if len(wrapped[1]) >= min(node.start_mark.column, len(first) - len(first.lstrip(" -")) + 1):
            raise Fault(end.line + 2, CUT)


def _lookalike(lines: list[str]) -> Fault | None:
    """A key whose colon or space only looks like one. YAML reports that on some later line, in other words."""
    for number, line in enumerate(lines, start=1):
        if found := re.match(r"[ -]*+[A-Za-z_-]++(?::[\xa0\u3000]|：)", line):
            return Fault(number, f"character U+{ord(found[0][-1]):04X} after a key; type an ordinary colon and space")
    return None


def _yaml_fault(error: Any, lines: list[str]) -> Fault:
    # An unclosed quote or bracket, or a key with no colon, is noticed far from where it began.
    began = re.search("quoted scalar|flow (seq|map)|simple key", error.context or "")
    line = min((error.context_mark if began else error.problem_mark).line + 1, len(lines))
    if re.match(r" *(- *)?\t", lines[line - 1]):
        return Fault(line, "a tab in the indent; YAML allows only spaces there")
    if "nesting depth" in error.problem:
        return Fault(line, TOO_DEEP)
    cause = ", ".join(filter(None, (error.context, error.problem)))
    return Fault(line, f"not valid YAML ({cause}); check indents, colons and closing quotes, or {QUOTE}")
