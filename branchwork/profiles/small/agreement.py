"""Where the user's checks cannot vouch for it, a small model's result counts only once two scripts have given it."""

import asyncio
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from branchwork.agents.context import Context
from branchwork.data_structure.conversation import Finding, Turn
from branchwork.data_structure.tree import ROOT
from branchwork.errors import ToolError
from branchwork.profiles.prompted.executing import Fault
from branchwork.workspace.folder import Folder

_READ_AT_ONCE = 1 << 20
_LARGEST_KEPT = 20_000


async def unconfirmed(context: Context, turns: Sequence[Turn], files: Sequence[str]) -> Fault | None:
    """Work that altered the user's files is never done twice."""
    state = context.log.state
    if not files or context.settings.allow_net:
        return None
    changes = await context.workspace.changes_since(state.snapshots_before.get(ROOT))
    if changes is None or changes.deleted or changes.changed:
        return None
    try:
        content, written = await asyncio.to_thread(_fingerprints, context.workspace.folder, files)
        kept = {name: _text(context.workspace.folder, name) for name in files if state.tree.root.work_checks}
    except (ToolError, OSError, ValueError):
        return None
    earlier = [turn.finding for turn in turns if turn.finding]
    # A script that wrote nothing leaves the last result in place, and confirms nothing.
    if all(each.written != written for each in earlier) and any(each.content == content for each in earlier):
        return None
    words = "No check proves this, so a second script must give the same result."
    return Fault(words, Finding(content=content, written=written, kept=kept))


def put_back(context: Context, turns: Sequence[Turn]) -> bool:
    """Restore the last result that passed the user's checks, if there was one, since no later try has bettered it."""
    kept = next((turn.finding.kept for turn in reversed(turns) if turn.finding and turn.finding.kept), {})
    with suppress(ToolError, OSError):
        for name, text in kept.items():
            context.workspace.folder.writable(name).write_bytes(text.encode())
            context.workspace.touch()
        return bool(kept)
    return False


def _text(folder: Folder, name: str) -> str:
    """Raises ValueError for a file that the journal cannot keep."""
    if (path := folder.resolve(name)).stat().st_size > _LARGEST_KEPT:
        raise ValueError(name)
    return path.read_bytes().decode()


def _fingerprints(folder: Folder, files: Sequence[str]) -> tuple[str, str]:
    """Of what they say, and of when they were written."""
    words, times = hashlib.sha256(), hashlib.sha256()
    for path in map(folder.resolve, files):
        times.update(str(path.stat().st_mtime_ns).encode())
        for part in _meaning(path):
            words.update(part)
    return words.hexdigest()[:8], times.hexdigest()[:8]


def _meaning(path: Path) -> Iterator[bytes]:
    """Line breaks count, but not spaces or blank lines. In JSON only the value does."""
    if path.suffix == ".json" and path.stat().st_size <= _READ_AT_ONCE:
        with suppress(ValueError, RecursionError):
            yield json.dumps(json.loads(path.read_bytes(), parse_int=float), sort_keys=True).encode()
            return
    with path.open("rb") as file:
        while line := file.readline(_READ_AT_ONCE):
            if words := line.split():
                yield b"".join([*words, b"\n"])
