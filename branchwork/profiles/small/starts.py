"""The first lines of a small model's reply, written for it.

It seldom mends its own mistake, and takes no note of a file that is shown above its code. So it gets many short,
separate tries, each begun with the inputs loaded and their real values in comments.
"""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError
from branchwork.profiles.prompted.executor import SCRIPT
from branchwork.workspace.files.folder import Folder

LONGEST_REWRITE = 1_500

_SHOWN = 150
_MOST_INPUTS = 4
_LARGEST_INPUT = 1_000_000
_FIRST_DEFINITION = re.compile(r"(?:.*\n)*?(?:def|class) \w+")
_TAKES_ARGUMENTS = re.compile(r"sys\.argv|argparse")
# With a zero in front, it is a code and no number.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
# After a function it goes on to invent tests, which would then run on import.
_AFTER_THE_CODE = ("\n#", "\nprint(", "\nassert ", "\nif __name__", "\nclass ")


@dataclass(frozen=True)
class Start:
    """One that can stand `alone` holds all that the model needs, so the prompt shows it no file."""

    prefill: str
    stop: tuple[str, ...] = ()
    alone: bool = False


def for_new_code(name: str, words: str) -> list[Start]:
    """Tries at a short function come out alike unless they begin differently."""
    opening = f"{name}\n{SCRIPT}"
    return [Start(opening), Start(f"{opening}# {_inert(words, 600)}\n")]


def for_mending(folder: Folder, names: Sequence[str]) -> list[Start]:
    """Each file is written again whole. Shown a bug, it often copies it, so it also tries with no sight of it."""
    whole, blind = [], []
    for name in names:
        source = _plain_text(folder, name)
        if source is None or len(source) > LONGEST_REWRITE or "```" in source:
            return []
        head, unwritten = _up_to_last_body(source)
        if head:
            blind.append(Start(f"{name}\n{SCRIPT}{head}", _AFTER_THE_CODE, alone=True))
        if not unwritten:
            # Begun with its own first lines, it cannot put another file's code here.
            first = _FIRST_DEFINITION.match(source)
            whole.append(Start(f"{name}\n{SCRIPT}{first[0] if first else ''}"))
    return whole + blind


def _up_to_last_body(source: str) -> tuple[str, bool]:
    """Where a file ends with a function: the text before that one's code, and whether it has none."""
    try:
        last = ast.parse(source).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return "", False
    if not isinstance(last, ast.FunctionDef) or last.body[0].lineno == last.lineno:
        return "", False
    documented, first = bool(ast.get_docstring(last)), last.body[0]
    code = last.body[documented:]
    stub = documented and all(isinstance(each, ast.Pass | ast.Raise) or ast.unparse(each) == "..." for each in code)
    # With no line break at its end: the break and the next indent are one token.
    return "\n".join(source.split("\n")[: first.end_lineno if documented else first.lineno - 1]), stub


def for_script(
    folder: Folder, choices: Sequence[Sequence[str]], outputs: Sequence[str], steps: Sequence[str]
) -> list[Start]:
    """A script for each choice of inputs that has read them, and one that is left to."""
    # Without these it reaches for pandas.
    named = [*(name for inputs in choices for name in inputs), *outputs]
    opening = SCRIPT + "".join(f"import {kind}\n" for kind in ("csv", "json") if _has(named, kind))
    # Comments are where it reasons.
    method = f"# Work out the result in small steps. Then write it to {_inert(', '.join(outputs), 200)}.\n\n# Step 1:"
    told = "".join(f"# {_inert(step, 400)}\n" for step in steps) + method
    loaded = [_with_inputs(folder, inputs, told, copied=_has(outputs, "csv")) for inputs in choices]
    return [*(Start(opening + code, alone=True) for code in loaded if code), Start(opening + method)]


def _has(names: Sequence[str], kind: str) -> bool:
    return any(name.endswith(f".{kind}") for name in names)


def _with_inputs(folder: Folder, inputs: Sequence[str], told: str, copied: bool) -> str:
    """Code that loads the data, or begins to run a program that takes arguments. With neither, it is empty."""
    texts = {name: text for name in inputs[:_MOST_INPUTS] if (text := _plain_text(folder, name))}
    data = [name for name in texts if not name.endswith(".py")]
    if program := next((name for name in texts if name not in data and _TAKES_ARGUMENTS.search(texts[name])), None):
        run = f"result = subprocess.run([sys.executable, {json.dumps(program)},"
        return f"import subprocess, sys\n\n{told} Run the program.\n{run}"
    lines: list[str] = []
    for name, text in texts.items() if data else ():
        lines += _loading(name, text, len(data) == 1, copied) if name in data else _importing(name, text)
    return "\n".join([*lines, "", told]) if lines else ""


def _loading(name: str, text: str, alone: bool, copied: bool) -> Iterator[str]:
    """Cells that may be `copied` to another table stay as they were typed."""
    kind, opened = PurePath(name).suffix, f"open({json.dumps(name, ensure_ascii=False)})"
    noun = {".json": "data", ".csv": "rows"}.get(kind, "lines")
    stem = re.sub(r"\W", "_", PurePath(name).stem, flags=re.ASCII).lower()
    variable = noun if alone else f"{stem}_{noun}" if stem[:1].isalpha() else f"{noun}_{stem}"
    notes: list[str]
    named: list[str] = []
    try:
        if kind == ".json":
            code, shown, notes = [f"json.load({opened})"], _sample(json.loads(text)), []
        elif kind == ".csv":
            rows = list(csv.DictReader(io.StringIO(text), restval=""))
            conversions, mixed = _numbers(rows, convert=not copied)
            notes, named = _about_mixed(mixed, alone)
            loop = [f"for row in {variable}:", *conversions] if conversions else []
            code, shown = [f"list(csv.DictReader({opened}))", *loop], _sample(rows)
        else:
            lines = text.splitlines()
            code, shown, notes = [f"{opened}.read().splitlines()"], _sample(lines), _fields(lines[:20])
    except (ValueError, RecursionError, csv.Error):
        return
    yield f"{variable} = {code[0]}"
    yield from code[1:]
    yield from (f"# {_inert(note, 2 * _SHOWN)}" for note in (f"{variable} == {shown}", *notes))
    yield from named


def _numbers(rows: list[dict[str, Any]], convert: bool) -> tuple[list[str], dict[str, list[str]]]:
    """Code that converts the columns of numbers, as is done in `rows` too, and the other values of the mixed ones."""
    code, mixed = [], {}
    for column in [name for name in rows[0] if name and name.isprintable() and "`" not in name][:8] if rows else []:
        odd = [row[column] for row in rows if not _NUMBER.fullmatch(row[column])]
        cell = f"row[{json.dumps(column, ensure_ascii=False)}]"
        if not odd and convert:
            kind = float if any("." in row[column] for row in rows) else int
            code.append(f"    {cell} = {kind.__name__}({cell})")
            for row in rows:
                row[column] = kind(row[column])
        elif odd and len(odd) < len(rows) / 2:
            mixed[cell] = list(dict.fromkeys(odd))
    return code, mixed


def _about_mixed(mixed: dict[str, list[str]], alone: bool) -> tuple[list[str], list[str]]:
    """Notes, or code. Of the values in a comment it handles only the first, but a variable it uses whole."""
    for cell, odd in mixed.items():
        if alone and len(mixed) == 1 and len(repr(odd)) <= _SHOWN and "`" not in repr(odd):
            return [], [f"not_numbers = {odd!r}  # Any other {cell} is a number as text."]
    return [f"{cell} is a number as text, or one of {_sample(odd)}" for cell, odd in mixed.items()], []


def _sample(value: object) -> str:
    if not isinstance(value, list | dict):
        return repr(value)
    items = [f"{k!r}: {v!r}" for k, v in value.items()] if isinstance(value, dict) else list(map(repr, value[:7]))
    count = max(1, sum(len(", ".join(items[:end])) <= _SHOWN for end in range(1, min(6, len(items)) + 1)))
    inside = ", ".join([*items[:count], *(["..."] if len(items) > count else [])])
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def _fields(lines: Sequence[str]) -> list[str]:
    """The place of each field, where lines look like records: they have several words, and digits in the same one."""
    rows = [line.split() for line in lines if line.strip()]
    width = min(map(len, rows), default=0)
    if width < 2 or not any(all(re.search(r"\d", row[place]) for row in rows) for place in range(width)):
        return []
    places = (f"line.split()[{place}] is like {word!r}" for place, word in enumerate(rows[0][: min(width, 6)]))
    return [f"In each line: {', '.join(places)}"]


def _importing(name: str, source: str) -> list[str]:
    """Only a module that does nothing but define things is safe to import."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return []
    functions = [each.name for each in body if isinstance(each, ast.FunctionDef)]
    inert = all(isinstance(each, ast.FunctionDef | ast.Import | ast.ImportFrom | ast.Assign | ast.If) for each in body)
    module = name.removesuffix(".py")
    return [f"from {module} import {', '.join(functions[:8])}"] if functions and inert and module.isidentifier() else []


def _inert(text: str, limit: int) -> str:
    """Text that can neither leave its comment nor close the block."""
    return one_line(text, limit).replace("```", "'''")


def _plain_text(folder: Folder, name: str) -> str | None:
    """A file that a bare `open` reads correctly. For any other, the model is left to find a way."""
    try:
        path = folder.resolve(name)
        text = path.read_text("utf-8") if path.is_file() and path.stat().st_size <= _LARGEST_INPUT else None
    except (ToolError, OSError, ValueError):
        return None
    return None if text is None or text.startswith("\ufeff") or "\0" in text else text
