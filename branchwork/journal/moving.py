"""Following a workspace that was moved or renamed since its run began."""

from pathlib import Path

from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.history.snapshots import Snapshots


def follow_move(records: Records, run: str, folder: Path) -> None:
    """If the run's workspace is gone, `folder` is its workspace from now on, and gets its snapshots."""
    if not (old := Path(records.summary(run).workspace)).is_dir():
        if branch := records.branch_of(run):
            raise UsageError(
                f"run {run} is on a branch of {old}, which is gone; move that back, "
                f"or go on from its commits with a new run: --branch {branch.name}"
            )
        new = Folder(folder, records.home).root
        with records.hold_run(run), records.hold_workspace(new):
            Snapshots(records.home, new).adopt(Snapshots(records.home, old))
            records.journal.append(records.journal.lease(run), [ev.WorkspaceMoved(workspace=str(new))])


def state_in(records: Records, run: str, folder: Path | None) -> RunState:
    """For a command that changes files. If the user has named a `folder`, it may change them there and nowhere else."""
    if folder:
        follow_move(records, run, folder)
        if not (own := Path(records.summary(run).workspace)).samefile(Folder(folder, records.home).root):
            raise UsageError(f"run {run} belongs to {own}, which is still there, and not to {folder}; leave out -C")
    return records.state(run)
