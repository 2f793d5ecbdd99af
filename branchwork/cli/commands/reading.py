"""The commands that only read the journal: show, runs, export and report."""

import shutil
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from branchwork.cli import output
from branchwork.cli.options import RunId, Shared
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError


def show(
    shared: Shared,
    run: RunId = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="ID", help="Only that subtask, such as 2.1, and those under it.")
    ] = None,
) -> None:
    """Show how a run stands, and its tree, evidence, usage and answer."""
    from branchwork.data_structure.result import walk

    with shared.records() as records:
        state = records.state(records.find(run, shared.workspace))
        result = records.result(state)
    chosen = next((each for each in walk(result.tasks) if task and each.id == task.strip()), None)
    if task is not None and not chosen and task.strip() != "0":
        raise UsageError(f"run {state.id} has no subtask {one_line(task, 40)!r}; `branchwork show` lists them")
    if shared.json:
        output.out_json((chosen or result).model_dump(mode="json"))
        return
    from branchwork.cli.views.details import details, task_details
    from branchwork.cli.views.marks import marks_for
    from branchwork.cli.views.screen import screen_of
    from branchwork.report.checks_under_way import with_checks_under_way
    from branchwork.report.silence import silence

    marks = marks_for(sys.stdout)
    if chosen:
        output.styled(sys.stdout, task_details(result, chosen, marks))
    else:
        quiet = silence(records.home, state) if result.status == "running" else ""
        result = with_checks_under_way(result, state)
        output.styled(sys.stdout, details(result, marks, screen_of(sys.stdout), quiet=quiet))


def runs(
    shared: Shared,
    everywhere: Annotated[bool, typer.Option("--all", help="List the runs of every workspace.")] = False,
    limit: Annotated[
        int, typer.Option("--limit", metavar="N", min=1, max=10**9, help="The most to list. Default: 50.")
    ] = 50,
) -> None:
    """List the workspace's runs, newest first."""
    with shared.records() as records:
        found = records.runs(None if everywhere else shared.workspace, limit + 1)
    if shared.json:
        output.out_json([asdict(run) for run in found[:limit]])
    elif found:
        from branchwork.report.standing import listed_status

        rows = [("RUN", "STATUS", "STARTED", "TOKENS", *(["WORKSPACE"] if everywhere else []), "GOAL")]
        for run in found[:limit]:
            started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
            where = [one_line(run.workspace, 200)] if everywhere else []
            status = listed_status(run.status, run.undone)
            rows.append((run.id, status, started, f"{run.tokens:,}", *where, one_line(run.goal, 60)))
        if output.is_terminal(sys.stdout):  # A row that wraps is hard to read.
            used = sum(max(map(len, column)) + 2 for column in list(zip(*rows, strict=True))[:-1])
            room = max(20, shutil.get_terminal_size().columns - used)
            rows = [(*row[:-1], one_line(row[-1], room)) for row in rows]
        output.table(rows)
    elif everywhere:
        output.note("There are no runs yet.")
    else:
        output.note(f"There are no runs in {shared.workspace.resolve()}; --all lists those of every workspace.")
    if len(found) > limit:
        output.note(f"These are the newest {limit}; --limit lists more.")


def export(shared: Shared, run: RunId = None) -> None:
    """Print a run's events as JSON Lines."""
    with shared.records() as records:
        for event in records.events(records.find(run, shared.workspace)):
            if not output.out_json(event.model_dump(mode="json"), indent=None):
                break


def report(
    shared: Shared,
    run: RunId = None,
    *,
    file: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="HTML, or Markdown if it ends in .md.")
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print the text of a pull request instead.")] = False,
) -> None:
    """Write a run as one file to share."""
    from branchwork.report.write import summary_of, write_report, write_summary

    if file is None and not summary:
        raise UsageError("say where the report goes, with --output FILE, or ask for --summary")
    with shared.records() as records:
        run = records.find(run, shared.workspace)
        if file is None:
            output.out(summary_of(records, run).rstrip("\n"))
        else:
            (write_summary if summary else write_report)(records, run, Path(file))
            output.note(f"Wrote {file}")
