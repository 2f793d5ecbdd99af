"""Work that passes a check by ending its process, with success, before the check has had its say."""

import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from branchwork.checks import protection
from branchwork.checks.checker import Checker
from branchwork.checks.reach import MOST_BYTES, read_start
from branchwork.config.disk import replacing
from branchwork.data_structure.subtask import ROOT
from branchwork.workspace.workspace import Workspace

_IMPORTABLE = re.compile(r"\.(py|[cm]?[jt]sx?)$")
_EXIT = re.compile(
    rb"(?<![\w.])(?:(?:sys|os|process|Deno)\.)?(?:_?exit|quit)\(\s*(?:0|None)?\s*\)"
    rb"|\braise SystemExit\b(?:\(\s*0?\s*\))?(?!\()"
)


async def needed_by(checker: Checker, any_fails: Callable[[Workspace], Awaitable[bool]]) -> tuple[str, ...]:
    """The files with new exits, if a check fails in a copy without those. A program that a check starts may exit."""
    workspace, start = checker.workspace, checker.state.snapshots_before.get(ROOT)
    changes, as_it_was = await workspace.changes_since(start), workspace.reader(start)
    inputs = protection.then_and_now(checker.state.start, workspace.folder.root)[1]
    disarmed = {}
    for path in filter(_IMPORTABLE.search, (*changes.created, *changes.changed) if changes else ()):
        now = read_start(workspace.folder.root, path) or b""
        if _EXIT.search(now) and len(now) < MOST_BYTES and not inputs.get(path, "").startswith(("script:", "helper:")):
            old = set((as_it_was(path) or b"").splitlines(keepends=True))
            lines = (line if line in old else _EXIT.sub(b"0", line) for line in now.splitlines(keepends=True))
            if (text := b"".join(lines)) != now:
                disarmed[path] = text
    if not disarmed:
        return ()
    with closing(await workspace.copy()) as copy:
        for path, text in disarmed.items():
            # Not through the copy's `folder`, which leads to the real workspace in some shared folders.
            with suppress(OSError), replacing(copy.folder.root / path, 0o755) as file:
                file.write(text)
        return tuple(disarmed) if await any_fails(copy) else ()
