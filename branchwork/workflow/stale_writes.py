"""A subtask must not rewrite a file from a reading that the user, or another subtask, has put out of date."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from branchwork.data_structure.conversation import Conversation
from branchwork.errors import ToolError
from branchwork.tools.base import Tool, ToolResult
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.history.copies.stamps import Stamp, stamp_of

_FILE_TOOLS = ("read_file", "write_file", "edit_file", "edit_notebook")


class StaleWrites:
    """Where subtasks work one at a time, what an attempt's own commands change is no news to it.

    Where they are `shared`, that cannot be told, and what was read before a crash has to be read again too.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._seen: defaultdict[int, dict[Path, Stamp | None]] = defaultdict(dict)
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    def guarded(self, tools: Mapping[str, Tool], attempt: Conversation, shared: bool) -> dict[str, Tool]:
        def guard(tool: Tool) -> Tool:
            if tool.name in _FILE_TOOLS and tool.source == "built-in":
                return replace(tool, run=partial(self._run, tool, attempt, shared))
            own = tool.side_effects and not shared and attempt.seq in self._seen
            return replace(tool, run=partial(self._run_other, tool, attempt)) if own else tool

        return {name: guard(tool) for name, tool in tools.items()}

    async def _run(self, tool: Tool, attempt: Conversation, shared: bool, arguments: dict[str, Any]) -> ToolResult:
        name = arguments.get("path")
        if not isinstance(name, str):
            return await tool.run(arguments)
        path, seen = self._folder.resolve(name), self._seen[attempt.seq]
        async with self._locks.setdefault(path, asyncio.Lock()):
            now = _stamp(path)
            fresh = seen.get(path) == now
            rewrites = tool.name == "write_file" and not arguments.get("append")
            if rewrites and not fresh and (path in seen or (shared and self._has_read(attempt, path))):
                raise ToolError(f"nothing was written: {name} has changed since you read it. Read it again first")
            result = await tool.run(arguments)
            if not tool.side_effects:
                seen[path] = now
            elif fresh and (shared or path in seen):
                seen[path] = _stamp(path)
            return result

    async def _run_other(self, tool: Tool, attempt: Conversation, arguments: dict[str, Any]) -> ToolResult:
        seen = self._seen[attempt.seq]
        fresh = [path for path, stamp in seen.items() if stamp == _stamp(path)]
        try:
            return await tool.run(arguments)
        finally:
            seen |= {path: _stamp(path) for path in fresh}

    def _has_read(self, attempt: Conversation, path: Path) -> bool:
        calls = (call for turn in attempt.turns for call, _ in zip(turn.message.calls, turn.results, strict=False))
        read = (str(call.arguments.get("path")) for call in calls if call.name == "read_file")
        return any(self._folder.root / name == path for name in read)


def _stamp(path: Path) -> Stamp | None:
    try:
        return stamp_of(path.lstat())
    except OSError:
        return None
