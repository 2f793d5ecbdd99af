"""The times that merged files get. Tools such as `make` go by them, and must not take a stale build for a fresh one."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from branchwork.config.disk import open_regular
from branchwork.config.ignore import HISTORY, ignoring
from branchwork.workspace.history.copies.notes import Notes
from branchwork.workspace.history.copies.stamps import Stamps, entries, is_folder
from branchwork.workspace.history.trees import PURE_CACHES, installed_in

_STEP_NS = 1_000
_CLOCK_LAG_NS = 10_000_000
"""A file system's clock is up to this far behind, and what is written next must not look older."""


def times_for(
    written: Mapping[str, int], notes: Notes, real: Path, stamps: Stamps, own: Collection[str]
) -> dict[str, int]:
    """`written` says when each file was written in the copy, and they keep that order. `own` are all that it changed.

    They count as written now, after whatever others have built. But if the workspace has changed meanwhile, what the
    copy built was built without that change, and so counts as written when the copy was made.
    """
    closed = PURE_CACHES.union(HISTORY, (path.as_posix() for path in notes.stand_in.shared))
    now = {path: stamp for path, stamp in entries(real, "", closed) if not is_folder(stamp) and path not in own}
    added = any(path not in stamps for path in now)
    changed = added or any(stamp[:4] != stamps[path][0][:4] for path, stamp in now.items())
    is_ignored, is_installed = ignoring(real), installed_in(notes.stand_in.root)

    def is_built(path: str) -> bool:
        if is_installed(path):
            return False
        # A new file may be a source too, but of nothing that the others built if they added no file.
        return (path not in stamps and not added) or is_ignored(path) or _is_binary(notes.stand_in.root / path)

    rank = {written_ns: place for place, written_ns in enumerate(sorted(set(written.values()), reverse=True))}
    latest = time.time_ns() - _CLOCK_LAG_NS
    return {
        path: (notes.began_ns - _CLOCK_LAG_NS if changed and is_built(path) else latest) - rank[written_ns] * _STEP_NS
        for path, written_ns in written.items()
    }


def _is_binary(file: Path) -> bool:
    with suppress(OSError), open_regular(file) as opened:
        return b"\0" in opened.read(8_000)
    return False
