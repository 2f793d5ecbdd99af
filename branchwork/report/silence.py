"""Why a running run has no news."""

import time
from contextlib import suppress
from pathlib import Path

from branchwork.data_structure.run.state import RunState
from branchwork.journal.notices import notices_of

_LONG_SECONDS = 120


def silence(home: Path, state: RunState) -> str:
    """An outage; a detached run's last notice, if it came after its last event; or how long it has been, if long."""
    if state.outage:
        return state.outage
    with suppress(OSError, IndexError):
        if (path := notices_of(home, state.id)).stat().st_mtime > state.time:
            return path.read_text("utf-8", "replace").strip().splitlines()[-1]
    seconds = 0.0 if state.waits_for_person else time.time() - state.time
    return f"Nothing new for {seconds // 60:,.0f} minutes." if seconds >= _LONG_SECONDS else ""
