"""The commands that reach a run from another terminal: steer, skip, pause and cancel."""

from typing import Annotated

import typer

from branchwork.cli import output
from branchwork.cli.options import RunId, Shared, as_typed
from branchwork.errors import UsageError


def steer(
    shared: Shared,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[RUN] MESSAGE", help="What should change, in quotes; before it, a run's id if need be."
        ),
    ],
) -> None:
    """Tell a run how its plan should change."""
    if len(words) > 2:
        raise UsageError('put the message in quotes: branchwork steer "what should change"')
    with shared.records() as records:
        run = records.find(words[0] if len(words) == 2 else None, shared.workspace)
        if words == [run]:
            raise UsageError(f'the message is missing: branchwork steer {run} "what should change"')
        heard = records.steer(run, as_typed(words[-1]))
    when = "at its next step" if heard else f"when it goes on: branchwork resume {run}"
    output.note(f"Run {run} will read the message {when}")


def skip(
    shared: Shared,
    run: RunId = None,
    *,
    task: Annotated[str, typer.Option("--task", metavar="ID", help="The subtask, such as 2.1.")],
) -> None:
    """Drop a subtask, so that the run goes on without it."""
    from branchwork.workflow import skipping

    with shared.records() as records:
        run = records.find(run, shared.workspace)
        at_work = skipping.skip(records, run, as_typed(task).strip())
    output.note(f"Run {run} drops subtask {task}.{'' if at_work else f' To go on: branchwork resume {run}'}")


def pause(shared: Shared, run: RunId = None) -> None:
    """Pause a run once its calls in flight are back."""
    with shared.records() as records:
        run = records.find(run, shared.workspace)
        records.pause(run)
    output.note(f"Run {run} will pause once its calls in flight are back. To go on: branchwork resume {run}")


def cancel(shared: Shared, run: RunId = None) -> None:
    """End a run now, as failed. Its files stay."""
    from branchwork.workflow import ending

    with shared.records() as records:
        run = records.find(run, shared.workspace)
        ending.cancel(records, run)
        at_work = records.summary(run).status == "running"
    said = f"Run {run} will be cancelled, unless it is ending already" if at_work else f"Cancelled run {run}"
    output.note(f"{said}. Its files stay as they are; to take its changes back: branchwork undo {run}")
