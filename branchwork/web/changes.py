"""What a run or a subtask changed: its diff, and which snapshot holds the files as it left them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from branchwork.data_structure.run.attribution import Attribution
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import visible
from branchwork.journal import undo
from branchwork.web.schemas import Diff, FileDiff
from branchwork.workspace.history import diff


def diff_of(home: Path, state: RunState, task: str, latest: bool, path: str | None = None) -> Diff:
    """In the `latest` state of a run, the diff of work that has not ended goes up to now."""
    if task not in state.snapshots_before:
        return Diff()
    up_to_now = latest and task not in state.snapshots_after
    files, ignored = undo.file_diffs(home, state, task, up_to_now, None if path is None else [path])
    return Diff(files=tuple(_within_limit(files)), notes=(visible(ignored),) if ignored else ())


def _within_limit(files: Iterable[diff.FileDiff]) -> Iterator[FileDiff]:
    room = diff.LONGEST_DIFF
    for file in files:
        room -= len(file.text)
        text = visible(_without_head(file.text)) if room >= 0 else None
        yield FileDiff(path=file.path, kind=file.kind, added=file.added, removed=file.removed, text=text)


def _without_head(text: str) -> str:
    head, mark, hunks = text.partition("\n@@")
    return (f"@@{hunks}" if mark else head.partition("\n")[2] or head).removesuffix("\n")


def snapshot_left_by(state: RunState, task: str, latest: bool) -> str | None:
    """None where the workspace itself is the best record, because the work is under way or no snapshot was taken."""
    attribution = Attribution(state)
    if latest and attribution.in_hand and task not in state.snapshots_after:
        return None
    stops = (span.after for span in reversed(attribution.spans) if span.by in ("run", "unknown"))
    return state.snapshots_after.get(task) or next(stops, state.snapshots_before.get(task))
