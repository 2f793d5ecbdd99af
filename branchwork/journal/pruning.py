"""Freeing space: ended runs leave the journal, oldest first, with the snapshots that no other run needs."""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from branchwork.config import disk
from branchwork.data_structure.branch import BRANCHES
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.events import ENDED
from branchwork.errors import JournalError
from branchwork.journal.base import Busy, RunSummary, encode
from branchwork.journal.notices import notices_of
from branchwork.journal.records import Records
from branchwork.workspace.branches.unfinished import abandoned, unmark
from branchwork.workspace.history.packs import Stock
from branchwork.workspace.history.snapshots import Snapshots
from branchwork.workspace.history.trees import remove_tree
from branchwork.workspace.worktrees import left_by

_DUE = "pruning"
"""A folder with a note for each run that is being removed. The note goes last, so a kill leaves nothing behind."""


@dataclass(frozen=True)
class Pruned:
    """`freed` and `left` are in bytes. `spared` runs were due to go, but have not ended or are in a busy workspace.

    `unmerged` are the copies that go with the `runs`, with work that never reached the workspace.
    """

    runs: list[RunSummary]
    unmerged: list[Path]
    spared: list[RunSummary]
    freed: int
    left: int


@dataclass(frozen=True)
class _Held:
    """What one run takes up."""

    run: RunSummary
    size: int
    workspaces: list[str]
    snapshots: set[str]
    copies: list[Path]


def space_of(files: Iterable[Path]) -> int:
    total = 0
    for path in files:
        with suppress(FileNotFoundError):
            status = path.lstat()
            total += getattr(status, "st_blocks", 0) * 512 or status.st_size
    return total


def prune(records: Records, days: float | None, most_bytes: int | None, dry_run: bool = False) -> Pruned:
    """Remove the runs that have been idle for more than `days`, and the oldest of the rest until they fit."""
    try:
        with ExitStack() as locks:
            return _prune(records, days, most_bytes, dry_run, locks)
    except OSError as error:
        raise JournalError(f"cannot prune: {error}; check the free space and the rights of {records.home}") from error


def _prune(records: Records, days: float | None, most_bytes: int | None, dry_run: bool, locks: ExitStack) -> Pruned:
    due = _due(records)
    places = {run.workspace for run in _runs(records)}.union(*due.values())
    free = {each for each in places if _lock(records, each, locks)}
    held = [_held(records, run) for run in _runs(records)]
    free |= {each for each in {place for h in held for place in h.workspaces} - places if _lock(records, each, locks)}
    stores = {each: Snapshots(records.home, Path(each)) for each in places.union(*(h.workspaces for h in held))}
    stocks = {each: Stock(store.git) for each, store in stores.items()}

    def may_go(run: RunSummary) -> bool:
        return run.status in ENDED and run.workspace in free

    going, spared, left, full = [], [], 0, False
    for each in sorted(held, key=lambda each: (may_go(each.run), -each.run.updated)):
        stock = stocks[each.workspaces[-1]]
        needed = stock.of(each.snapshots)
        size = each.size + stock.size(needed)
        full |= most_bytes is not None and left + size > most_bytes
        is_due = full or (days is not None and each.run.updated < time.time() - days * 86_400)
        if is_due and may_go(each.run):
            going.append(each)
            continue
        spared += [each.run] * is_due
        stock.keep(needed)
        left += size
    staying = {each.run.id for each in held}
    due = {run: at for run, at in due.items() if run not in staying} | {each.run.id: each.workspaces for each in going}
    cleared = free & {place for at in due.values() for place in at}
    freed = sum(stocks[place].spare for place in cleared) + sum(each.size for each in going)
    freed += _clear_abandoned(records, dry_run)
    if due and not dry_run:
        for each in going:
            with disk.replacing(records.home.resolve() / _DUE / f"{each.run.id}.json") as note:
                note.write(json.dumps(each.workspaces).encode())
        records.journal.forget([each.run.id for each in going])
        for place in cleared:
            stores[place].keep_only(stocks[place])
        for run, at in due.items():
            for folder in (*left_by(records.home, run), records.home / BRANCHES / run):
                remove_tree(folder)
            notices_of(records.home, run).unlink(missing_ok=True)
            if cleared.issuperset(at):
                (records.home / _DUE / f"{run}.json").unlink(missing_ok=True)
    return Pruned(
        [each.run for each in going], [folder for each in going for folder in each.copies], spared, freed, left
    )


def _clear_abandoned(records: Records, dry_run: bool) -> int:
    """Remove the worktrees of runs that were killed before they were stored, and give their size."""
    marked = list(abandoned(records.home / BRANCHES))
    going = [place for place in marked if not records.journal.runs(prefix=place.name, limit=1)]
    size = space_of(path for place in going for path in place.rglob("*"))
    for place in () if dry_run else marked:
        if place in going:
            remove_tree(place)
        unmark(place)
    return size


def _due(records: Records) -> dict[str, Sequence[str]]:
    """The runs that an earlier prune began to remove, each with its workspaces."""
    return {note.stem: json.loads(note.read_bytes()) for note in (records.home / _DUE).glob("*.json")}


def _runs(records: Records) -> list[RunSummary]:
    return records.journal.runs(limit=10**9)


def _lock(records: Records, workspace: str, locks: ExitStack) -> bool:
    with suppress(Busy):
        locks.enter_context(records.hold_workspace(Path(workspace)))
        return True
    return False


def _held(records: Records, run: RunSummary) -> _Held:
    workspaces, snapshots, copies = [], set(), left_by(records.home, run.id)
    size = space_of(path for folder in (*copies, records.home / BRANCHES / run.id) for path in folder.rglob("*"))
    for event in records.events(run.id):
        size += len(encode(event))
        if isinstance(event, ev.RunStarted | ev.WorkspaceMoved):
            workspaces.append(event.workspace)
        snapshots.update(ev.snapshots_in(event))
    return _Held(run, size, workspaces, snapshots, copies)
