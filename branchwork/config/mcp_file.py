"""Reading an `mcpServers` file, which is often shared with other assistants."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from branchwork.config.mcp_guards import is_guard, with_file_guards
from branchwork.config.settings import McpServer
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError

_LARGEST_FILE = 5_000_000
_LARGEST_LOOSE_FILE = 100_000  # One with comments, which only the slow JSON5 parser reads.
_KEYS = {*McpServer.model_fields, "type", "transport", "serverUrl", "httpUrl"}


def ignored_keys(path: Path) -> Iterator[str]:
    """A warning for each server with keys that mean nothing here. Faults are reported when the servers start."""
    with suppress(UsageError):
        # A pipe can be read only once.
        for name, entry in server_entries(path).items() if os.path.isfile(path) else ():
            keys = entry.keys() - _KEYS if isinstance(entry, dict) else ()
            if unknown := ", ".join(sorted(key for key in keys if not is_guard(key, entry[key]))):
                yield f"{path}: MCP server {name!r} has unknown keys, which are ignored: {one_line(unknown, 200)}"


def server_entries(path: Path) -> dict[str, Any]:
    """The servers by name. The rest of the file may be another program's settings."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise UsageError(f"cannot read the MCP file {path}: {error.strerror}") from error
    if len(data) > _LARGEST_FILE:
        raise UsageError(f"{path} is over {_LARGEST_FILE // 10**6} MB; give a file with only the mcpServers object")
    try:
        document = _parse(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {one_line(str(error), 200)}") from error
    entries = document.get("mcpServers", document.get("servers")) if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise UsageError(f'{path} lists no servers; it should read {{"mcpServers": {{"NAME": {{"command": ...}}}}}}')
    try:
        return {
            name: with_file_guards(document, name, entry) if isinstance(entry, dict) else entry
            for name, entry in entries.items()
        }
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Of two lists of disabled tools, the first would be lost."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value and not key.startswith(("//", "_", "#")):
            raise ValueError(f"the key {key!r} is repeated")
        table[key] = value
    return table


def _parse(data: bytes) -> Any:
    try:
        # Given bytes, json finds a BOM or UTF-16 by itself.
        return json.loads(data, object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        # Editors allow comments and trailing commas. json5 would also turn "C:\Users" into "C:Users" without a word.
        if len(data) > _LARGEST_LOOSE_FILE or set(re.findall(r"\\(.)", error.doc)) - set('"\\/bfnrtu'):
            raise
        import json5

        try:
            return json5.loads(error.doc, object_pairs_hook=_once_each)
        except ValueError:
            raise error from None
