"""The file tools, as a model sees them. Every word of their docstrings is sent with every request."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from branchwork.config.disk import open_regular
from branchwork.data_structure.messages import Call
from branchwork.data_structure.pictures import LARGEST_PICTURE
from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError
from branchwork.tools.base import PAGE_SIZE, Tool, ToolResult
from branchwork.tools.pictures import as_picture
from branchwork.tools.typed import tool
from branchwork.workspace.files import editing, notebooks
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.reading import open_text, read_page, size_in_words
from branchwork.workspace.files.search import search
from branchwork.workspace.writing import Writing

MOST_FILES = 200
KEEP_SECRETS = ("write_file", "edit_file", "edit_notebook")
"""These turn a mask back into the secret that the file holds."""


def file_tools(workspace: Folder) -> list[Tool]:
    # Subtasks may run at once, and of two edits that read the same file only the later would be kept.
    writing, secrets = threading.Lock(), workspace.secrets

    @contextmanager
    def reading(path: str | None) -> Iterator[Path]:
        secrets.refresh()
        with workspace.explaining(path or "."):
            yield workspace.resolve(workspace.spelling(path or "."))

    @contextmanager
    def changing(path: str) -> Iterator[Path]:
        secrets.refresh()
        with writing, workspace.explaining(path):
            yield workspace.writable(workspace.spelling(path))

    def told(path: str, output: str) -> str:
        """A command will find the file only by its true name."""
        true = workspace.spelling(path)
        return output if true == path else f"{output}\n[its exact name is {true!a}]"

    @tool(side_effects=False)
    def read_file(
        path: str, offset: int | None = None, limit: int | None = None, column: int | None = None
    ) -> ToolResult:
        """Read a text, PDF, docx, xlsx or ipynb file, or look at a picture; offset and limit count lines."""
        if min(offset or 0, limit or 0, column or 0) < 0:
            raise ToolError("offset, limit and column cannot be negative: the first line is offset=1")
        with reading(path) as real:
            with open_regular(real) as file:
                picture = as_picture(file.read(LARGEST_PICTURE + 1))
            if picture:
                return ToolResult(told(path, f"[{path}: {picture.media_type}, {_size(real)}]"), pictures=(picture,))
            with open_text(real) as text:
                page = read_page(text, offset or 1, limit or None, PAGE_SIZE.get(), column or 1)
            return ToolResult(told(path, secrets.hide(page)), paged=True)

    @tool
    def write_file(path: str, content: str, append: bool | None = None) -> str:
        """Create or overwrite a text file, or append to it."""
        with changing(path) as real:
            notes = (editing.append if append else editing.write)(real, content, secrets)
            return told(path, "; ".join([f"{'appended to' if append else 'wrote'} {path} ({_size(real)})", *notes]))

    @tool
    def edit_file(path: str, old: str, new: str, all: bool | None = None) -> str:
        """Replace the one occurrence of old in a file, or with all, every one."""
        with changing(path) as real:
            return told(path, f"edited {path} {editing.replace(real, old, new, bool(all), secrets)}")

    @tool
    def edit_notebook(
        path: str,
        cell: int,
        source: str | None = None,
        action: notebooks.Action = "replace",
        kind: notebooks.Kind | None = None,
    ) -> str:
        """Change one cell of an ipynb file, counted from 1."""
        with changing(path) as real:
            editing.edit_cell(real, cell, action, source, kind, secrets)
            return told(
                path, f"edited {path} at cell {cell}{'' if action == 'replace' else '; later cells have moved'}"
            )

    @tool(side_effects=False)
    def list_files(path: str | None = None) -> str:
        """List the files under a folder."""
        with reading(path) as real:
            if not real.is_dir():
                return f"{path} ({_size(real)})"
            folder = workspace.relative(real)
            ignored = one_line(", ".join(workspace.files_in(folder, ["ignored"])), 300) if folder else ""
            note = f"[ignored by git, so not listed: {ignored}]" if ignored else ""
            return "\n".join(filter(None, [workspace.listing(MOST_FILES, folder), note])) or "no files"

    @tool(side_effects=False)
    def search_files(
        pattern: str, path: str | None = None, glob: str | None = None, context: int | None = None
    ) -> ToolResult:
        """Find the lines that match a regex, in files that match glob, with context lines around each."""
        with reading(path) as real:
            return ToolResult(search(workspace, pattern, real, glob, context or 0, PAGE_SIZE.get()), paged=True)

    return [read_file, write_file, edit_file, edit_notebook, list_files, search_files]


def writing_of(tool: Tool, call: Call, folder: Folder) -> Writing:
    """What is known beforehand of the files that a call will write."""
    path, replaces = call.arguments.get("path"), None
    if tool.source == "built-in" and isinstance(path, str):
        with suppress(ToolError, ValueError):  # The tool itself will refuse it.
            replaces = folder.relative(folder.writable(folder.spelling(path)))
    return Writing("tool", replaces, only=[replaces] if replaces else None)


def _size(path: Path) -> str:
    return size_in_words(path.stat().st_size)
