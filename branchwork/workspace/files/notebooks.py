"""Jupyter notebooks, read and changed by cell. Cells are counted from 1."""

import json
import re
from collections.abc import Iterator
from secrets import token_hex
from typing import Any, Literal

from branchwork.config.secrets import Secrets
from branchwork.data_structure.text import clip, encodable, without_escapes
from branchwork.errors import ToolError
from branchwork.workspace.files.losses import refuse_placeholder

Action = Literal["replace", "insert", "delete"]
Kind = Literal["code", "markdown"]
Notebook = dict[str, Any]

_OUTPUT = 2_000


def is_named(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def parse(text: str | bytes) -> Notebook | None:
    """None if it is no notebook, such as one with the marks of a merge conflict."""
    try:
        notebook = json.loads(text)
    except (ValueError, RecursionError):
        return None
    cells = notebook.get("cells") if isinstance(notebook, dict) else None
    return notebook if isinstance(cells, list) and all(isinstance(cell, dict) for cell in cells) else None


def as_text(notebook: Notebook) -> str:
    parts = []
    for number, cell in enumerate(notebook["cells"], 1):
        parts += [f"[cell {number}: {cell.get('cell_type')}]", _joined(cell.get("source"))]
        if output := "\n".join(_outputs(cell.get("outputs"))):
            parts += ["[output]", clip(without_escapes(output), _OUTPUT)]
    return encodable("\n".join(parts or ["[a notebook with no cells]"])) + "\n"


def _outputs(outputs: Any) -> Iterator[str]:
    for output in outputs if isinstance(outputs, list) else ():
        match output:
            case {"ename": name, "evalue": value}:
                yield f"{name}: {value}"
            case {"data": dict(data)}:
                yield _joined(data.get("text/plain"))
                yield from (f"[{kind}, not shown]" for kind in data if kind.startswith("image/"))
            case {"text": text}:
                yield _joined(text).removesuffix("\n")


def _joined(lines: Any) -> str:
    return "".join(map(str, lines)) if isinstance(lines, list) else str(lines or "")


def edited(text: str, number: int, action: Action, source: str | None, kind: Kind | None, secrets: Secrets) -> str:
    """The notebook with one cell changed, laid out as it was, so that a diff shows that cell alone."""
    if (notebook := parse(text)) is None:
        raise ToolError("the file is not a valid notebook: mend its JSON with edit_file")
    cells = notebook["cells"]
    if not 1 <= number <= len(cells) + (action == "insert"):
        raise ToolError(f"there is no cell {number}: the notebook has {len(cells)}, counted from 1")
    if action == "insert":
        has_ids = notebook.get("nbformat_minor", 0) >= 5
        cells.insert(number - 1, {"cell_type": "code", "metadata": {}} | ({"id": token_hex(4)} if has_ids else {}))
    if action == "delete":
        del cells[number - 1]
    elif source is None:
        raise ToolError(f"source is missing: give the cell's whole text to {action} it")
    else:
        old = _joined(cells[number - 1].get("source"))
        source = secrets.restore(source, old if secrets.are_in(old) else as_text(notebook), replaced=old)
        refuse_placeholder(old, source)
        cells[number - 1] = _filled(cells[number - 1], source, kind)
    indent = re.match(r"\{\r?\n([ \t]*)", text)
    escaped = text.isascii() and re.search(r"\\u(?!00[01])", text) is not None
    return json.dumps(notebook, indent=indent[1] if indent else None, ensure_ascii=escaped) + "\n" * text.endswith("\n")


def _filled(cell: dict[str, Any], source: str, kind: Kind | None) -> dict[str, Any]:
    """The outputs go, since they came from other code. Jupyter sorts a cell's keys."""
    cell = cell | {"cell_type": kind or cell.get("cell_type"), "source": source.splitlines(keepends=True)}
    is_code = cell["cell_type"] == "code"
    for key in ("attachments",) if is_code else ("outputs", "execution_count"):
        cell.pop(key, None)
    return dict(sorted((cell | {"outputs": [], "execution_count": None} if is_code else cell).items()))
