"""Telling a worktree whose run was killed before it began from one that is being made, or is another journal's.

A mark lies beside its folder until the run is at work. The mark is locked, and the system frees a dead process's lock.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from branchwork.errors import BranchError

_MARK = ".new"


@contextmanager
def marked(place: Path) -> Iterator[None]:
    from filelock import lock_descriptor

    try:
        place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark = place.with_suffix(_MARK).open("ab")
    except OSError as error:
        raise BranchError(f"cannot make a worktree in {place}: {error}") from error
    try:
        with mark:
            lock_descriptor(mark.fileno(), blocking=True)
            yield
    finally:
        unmark(place)


def unmark(place: Path) -> None:
    with suppress(OSError):
        place.with_suffix(_MARK).unlink()


def abandoned(folder: Path) -> Iterator[Path]:
    """The places in this folder that are marked by a process which has died."""
    from filelock import lock_descriptor

    for path in folder.glob(f"*{_MARK}"):
        with suppress(FileNotFoundError), path.open("rb") as mark:
            if lock_descriptor(mark.fileno(), blocking=False):
                yield path.with_suffix("")
