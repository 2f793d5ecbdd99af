"""The commands that can come next for a run."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from branchwork.data_structure.result import Result, walk
from branchwork.data_structure.run.events import ENDED
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.report.overview import RunOverview
from branchwork.report.standing import only_reviewed


class NextCommand(NamedTuple):
    purpose: str
    command: str


def ways_on(result: Result, view: RunOverview) -> Iterator[NextCommand]:
    """What gets a run that waits or has failed going again. The likeliest comes last, next to the prompt."""
    run = result.run_id
    if result.status == "running" and result.questions:
        yield NextCommand("To answer", f"branchwork attach {run}")
    elif result.status in ("paused", "interrupted"):
        budget = re.search(r"a higher (--max-\w+)", result.message) if result.status == "paused" else None
        purpose = "To answer and go on" if result.questions else "To go on"
        yield NextCommand(purpose, f"branchwork resume {run}{f' {budget[1]} MORE' if budget else ''}")
    elif result.status == "failed" and only_reviewed(result):
        if view.findings.get("open"):
            yield NextCommand("To have them mended", "review again with --fix")
    elif result.status == "failed":
        task = next((each.task for each in view.failed if each.kind == "subtask"), ROOT)
        if task != ROOT and view.progress.total > 1:
            yield NextCommand("To go on without it", f"branchwork skip {run} --task {task}")
        yield NextCommand("To try again", f'branchwork retry {run} --task {task} --note "advice"')


def ways_to_use(result: Result) -> Iterator[NextCommand]:
    """What can be done with its work, the most wanted first."""
    run, undone = result.run_id, result.undone == "wholly"
    if result.undone:
        yield NextCommand("To bring them back", result.undos[-1].way_back)
    yield from _with_commits(result)
    if result.files and any(names for _, names in result.files):
        yield NextCommand("To see the changes", f"branchwork diff {run}")
        if result.status in ENDED and not undone:
            yield NextCommand("To take them back", f"branchwork undo {run}")
    if result.status == "failed" and any(each.run and each.status == "open" for each in result.findings):
        yield NextCommand("To rerun findings", f"branchwork verify {run}")
        yield NextCommand("To get their tests", f"branchwork verify {run} --export DIR")
    if result.status in ("done", "unverified") and not undone:
        if result.proof:
            yield NextCommand("To rerun the proof", f"branchwork verify {run}")
        yield NextCommand("To follow up", f'branchwork run --after {run}{_elsewhere(result)} "your next goal"')
    done = {task.id for task in walk(result.tasks) if task.status == "done"}
    set_aside = result.branch_details.set_aside if result.branch_details else ()
    for task, ref in {each.task: each.ref for each in set_aside if each.task not in done}.items():
        yield NextCommand(f"Failed work of {task}", f"git{_elsewhere(result)} show {shlex.quote(ref)}")


def _with_commits(result: Result) -> Iterator[NextCommand]:
    if not (branch := result.branch_details) or not branch.commits:
        return
    git, name = f"git{_elsewhere(result)}", shlex.quote(result.branch or "")
    yield NextCommand("To see the commits", f"{git} log --patch --reverse {branch.base[:12]}..{name}")
    if result.status in ENDED and result.undone != "wholly":
        yield NextCommand("To merge them", f"{git} merge {name}")
        title = shlex.quote(one_line(result.goal.strip().partition("\n")[0], 70))
        base = f" --base {shlex.quote(branch.onto)}" if branch.onto else ""
        enter = f"cd {shlex.quote(branch.checkout)} && " if _elsewhere(result) else ""
        request = f"gh pr create --head {name}{base} --title={title} --body-file -"
        summary = f"branchwork report {result.run_id} --summary"
        yield NextCommand("For a pull request", f"{enter}git push -u origin {name} && {summary} | {request}")


def _elsewhere(result: Result) -> str:
    folder = result.branch_details.checkout if result.branch_details else result.workspace
    return "" if os.path.realpath(folder) == os.getcwd() else f" -C {shlex.quote(folder)}"
