"""A name for the state of a workspace's files, so that a verdict can say which files it is about."""

import asyncio
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from branchwork.config.ignore import walk
from branchwork.data_structure.run.state import RunState
from branchwork.workspace.files.previews import file_names

MOST_ENTRIES = 300_000

_RESTLESS = re.compile(r"(\.log|\.sw[a-p]|(^|/)(nohup\.out|\.DS_Store))$")


async def files_state(state: RunState) -> str:
    """It goes by sizes and times, so it needs no snapshots, and tells a change that was taken back from none.

    Logs, editors' swap files and what git ignores change all the time, and count only if a milestone names them, or the
    goal names an ignored one. The file that takes this process's own output never counts.
    """
    named = [name for name in file_names([state.start.goal]) if not _RESTLESS.search(name) and not os.path.isabs(name)]
    named += (name for task in state.tree.walk() for name in task.files)
    return await asyncio.to_thread(_digest, Path(state.start.workspace), named)


def _digest(root: Path, named: Iterable[str]) -> str:
    listed = (entry.path for entry in islice(walk(root), MOST_ENTRIES) if entry.kind not in ("folder", "ignored"))
    paths = {*(path for path in listed if not _RESTLESS.search(path)), *named}
    digest, own_output = hashlib.sha256(), []
    for stream in (1, 2):
        with suppress(OSError):
            own_output.append(os.fstat(stream))
    for path in sorted(paths):
        with suppress(OSError, ValueError):
            found = os.lstat(f"{root}/{path}")
            if not any(os.path.samestat(found, each) for each in own_output):
                digest.update(ascii((path, found.st_mode, found.st_size, found.st_mtime_ns)).encode())
    return digest.hexdigest()[:16]
