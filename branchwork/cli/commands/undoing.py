"""The commands that work on runs' snapshots: diff, undo, revert and prune."""

import asyncio
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from branchwork.cli import exit_codes, output
from branchwork.cli.options import RunId, Shared
from branchwork.data_structure.text import one_line, visible
from branchwork.errors import BranchworkError, UsageError

if TYPE_CHECKING:
    from branchwork.journal.undo import Confirm
    from branchwork.workspace.history.snapshots import Restored

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Also take back changes that may be yours, without asking.")]

_DIFF_STYLES = {"diff": "bold", "+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red", "": ""}
_LONGEST_CONFLICT = 2_000


def diff(
    shared: Shared,
    run: RunId = None,
    task: Annotated[str, typer.Option("--task", metavar="ID", help="Only what this subtask changed.")] = "0",
) -> None:
    """Show what a run changed in the workspace."""
    from branchwork.cli.views.marks import text
    from branchwork.journal import undo

    with shared.records() as records:
        changes = undo.diff(records.home, records.state(records.find(run, shared.workspace)), task)
    if changes:
        lines = visible(changes).removesuffix("\n").split("\n")
        output.styled(sys.stdout, (text(line, _style(line)) for line in lines))
    else:
        output.note("No file was changed.")


def undo(
    shared: Shared,
    run: RunId = None,
    task: Annotated[str, typer.Option("--task", metavar="ID", help="Only this subtask's changes.")] = "0",
    yes: Yes = False,
) -> int:
    """Take back a run's changes, and keep your own.

    If a later edit clashes with one of the run's, nothing is changed.
    """
    from branchwork.config.secrets import secrets_at
    from branchwork.data_structure.text import clip
    from branchwork.journal import undo
    from branchwork.workflow.branching import undoing_on_branch

    question = "Go on? [y/N], or k to keep these and undo the rest: "
    confirm = _asking("The run's changes cannot be told from your own in:", question, yes, ("k", "keep"))
    with shared.records() as records:
        state = shared.state_to_change(records, run)
        try:
            with undoing_on_branch(records, state):
                return _tell(state.id, undo.undo(records, state, task, confirm))
        except undo.Conflicts as error:
            secrets = secrets_at(Path(state.start.workspace))
            for each in error.conflicts:
                shown = clip(secrets.hide(each.text), _LONGEST_CONFLICT)
                output.out(f"conflict in {one_line(each.path, 500)}: {each.reason}\n{shown}".rstrip())
            raise


def revert(
    shared: Shared,
    run: RunId = None,
    task: Annotated[str | None, typer.Option("--task", metavar="ID", help="Go back to before this subtask.")] = None,
    snapshot: Annotated[
        str | None, typer.Option("--to", metavar="SNAPSHOT", help="Go to the snapshot that an undo or a revert saved.")
    ] = None,
    yes: Yes = False,
) -> int:
    """Put the whole workspace back to before a run.

    Your own later edits go too; `undo` keeps them. The present state is saved first.
    """
    if task is not None and snapshot is not None:
        raise UsageError("give --task or --to, not both")
    if snapshot is not None and not snapshot.strip():
        raise UsageError("--to is empty: give a snapshot that `branchwork show` lists")
    from branchwork.journal import undo
    from branchwork.workflow.branching import undoing_on_branch

    confirm = _asking(
        "These changes are not the run's, and go back too (`undo` would keep them):", "Go on? [y/N] ", yes
    )
    with shared.records() as records:
        state = shared.state_to_change(records, run)
        with undoing_on_branch(records, state):
            return _tell(state.id, undo.revert(records, state, "0" if task is None else task, snapshot, confirm))


def prune(
    shared: Shared,
    days: Annotated[
        float | None, typer.Option("--older-than", metavar="DAYS", min=0, help="Remove runs idle for this long.")
    ] = None,
    size: Annotated[
        str | None, typer.Option("--max-size", metavar="SIZE", help="Remove the oldest until all fit, such as 5GB.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
) -> None:
    """Free space: remove ended runs and their snapshots.

    It covers every workspace, and touches none of their files.
    """
    from pydantic import ByteSize, TypeAdapter, ValidationError

    from branchwork.journal import pruning
    from branchwork.workspace.files.reading import size_in_words

    if days is None and size is None:
        raise UsageError("say what to remove: --older-than DAYS, --max-size SIZE, or both")
    try:
        most_bytes = TypeAdapter(ByteSize | None).validate_python(size)
    except ValidationError:
        raise UsageError(f"--max-size {one_line(size or '', 40)!r} is no size; write it like 500MB or 5GB") from None
    with shared.records() as records:
        pruned = pruning.prune(records, days, most_bytes, dry_run)
    if pruned.runs:
        dates = [time.strftime("%Y-%m-%d", time.localtime(run.updated)) for run in pruned.runs]
        output.table(
            [
                (run.id, date, run.workspace, one_line(run.goal, 60))
                for run, date in zip(pruned.runs, dates, strict=True)
            ]
        )
    for folder in pruned.unmerged:
        output.note(f"{'Would remove' if dry_run else 'Removed'} work that was never merged: {folder}")
    for run in pruned.spared:
        output.note(f"Run {run.id} stays: it has not ended, or its workspace is in use.")
    freed, left = size_in_words(pruned.freed), size_in_words(pruned.left)
    output.note(f"{'Would free' if dry_run else 'Freed'} {freed}. The runs that stay take {left}.")


def _asking(heading: str, question: str, yes: bool, keeping: Collection[str] = ()) -> "Confirm":
    """With nobody to ask, or with one of the answers for `keeping` them, the files are not agreed to."""

    def confirm(paths: Sequence[str]) -> bool:
        from branchwork.cli.person.keyboard import read_line

        if paths:
            output.note("\n  ".join([heading, *(one_line(path, 500) for path in paths)]))
        if yes or not (paths and output.is_attended()):
            return yes
        try:
            answer = asyncio.run(read_line(question, deliberate=True)).lower()
        except EOFError:
            answer = ""
        if answer not in ("y", "yes", *keeping):
            raise BranchworkError("nothing was changed")
        return answer not in keeping

    return confirm


def _tell(run: str, restored: "Restored") -> int:
    from branchwork.data_structure.result import way_back

    verbs = {"created": "brought back", "changed": "restored", "deleted": "removed"}
    done = [f"{verbs[kind]} {name}" for kind, names in asdict(restored.changes).items() for name in names]
    done += [f"brought back {what}" for what in restored.history]
    left = [f"not undone: {name} (no copy of it was kept)" for name in restored.not_kept]
    left += [f"not undone: {what}" for what in restored.staying]
    left += [f"failed: {what}" for what in restored.failed]
    if done or left:
        output.out("\n".join(one_line(line, 600) for line in (*done, *left)))
    output.note(f"To undo this: {way_back(run, restored.saved)}" if done else "No file was changed.")
    if restored.failed:
        output.note("Some files could not be written. Mend the cause, then give the same command again.")
    return exit_codes.FAILED if restored.failed else exit_codes.DONE


def _style(line: str) -> str:
    return next(style for start, style in _DIFF_STYLES.items() if line.startswith(start))
