"""Where a run with no terminal writes what is no part of its record, such as each wait in an outage."""

import os
from contextlib import suppress
from pathlib import Path

_TAIL_BYTES = 4_096


def notices_of(home: Path, run: str) -> Path:
    return home / "notices" / f"{run}.log"


def add_notice(home: Path, run: str, line: str) -> None:
    """A notice that cannot be written is no reason to stop a run."""
    path = notices_of(home, run)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True, mode=0o700)
        with path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")


def last_notice(home: Path, run: str, since: float) -> str:
    """Empty unless it was written after that time."""
    with suppress(OSError), notices_of(home, run).open("rb") as file:
        if (status := os.fstat(file.fileno())).st_mtime > since:
            file.seek(max(0, status.st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace").strip().rpartition("\n")[2]
    return ""
