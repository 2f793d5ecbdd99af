"""The commands that work on a plan file and run nothing: plan and refine."""

import os
import sys
import tempfile
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from branchwork.cli import output
from branchwork.cli.commands.running import Checks, goal_from
from branchwork.cli.options import Shared, as_typed
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from branchwork.data_structure.plan import Plan


def plan(
    shared: Shared,
    goal: Annotated[str | None, typer.Argument(metavar="[GOAL]", help="What should be done, in quotes.")] = None,
    goal_file: Annotated[str | None, typer.Option("--goal-file", metavar="FILE", help="Read the goal there.")] = None,
    file: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="YAML, or by its ending .json or .md; by default stdout."),
    ] = None,
    check: Checks = None,
) -> None:
    """Write a plan file for a goal, and run nothing."""
    import shlex

    from branchwork.cli.offer import load_with_offer
    from branchwork.cli.progress import drafted
    from branchwork.cli.views.transcript import Transcript
    from branchwork.config.plan_file import dump_plan
    from branchwork.workflow.drafting import draft, plan_of
    from branchwork.workflow.runner import plan_for

    wanted, loaded = (
        plan_for(_words("the goal", goal, goal_file), [*map(as_typed, check or ())]),
        load_with_offer(shared),
    )
    if file is not None:
        _require_writable(file)
    tree = drafted(lambda options: draft(wanted, loaded, options))
    if file is None:
        output.out(dump_plan(plan_of(tree)).rstrip("\n"))
    else:
        _save(plan_of(tree), file)
        advice = "Read its milestones: in a run they count as yours, and no model can correct them."
        command = f"To run it: branchwork run --plan {shlex.quote(file)}"
        output.note("\n".join([*Transcript().unlisted(tree), f"Wrote {file}. {advice}", command]))


def refine(
    shared: Shared,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A plan file.")],
    feedback: Annotated[str | None, typer.Argument(metavar="[FEEDBACK]", help="What should change, in quotes.")] = None,
    goal_file: Annotated[
        str | None, typer.Option("--goal-file", metavar="FILE", help="Read what should change there.")
    ] = None,
    other: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, and leave the plan file as it is.")
    ] = None,
) -> None:
    """Have a model edit a plan file, and show the difference."""
    from branchwork.cli.offer import load_with_offer
    from branchwork.cli.person.tree_diff import tree_diff
    from branchwork.cli.progress import drafted
    from branchwork.config.plan_file import read_plan
    from branchwork.config.plan_markdown import edited_markdown
    from branchwork.data_structure.result import task_results
    from branchwork.data_structure.task_list import Backlog
    from branchwork.workflow.drafting import plan_of, redraft

    wish = _words("what should change", feedback, goal_file)
    original, loaded = read_plan(file), load_with_offer(shared)
    target = file if other is None else other
    _require_writable(target)
    before, after = drafted(lambda options: redraft(original, wish, loaded, options))
    changed = plan_of(before) != plan_of(after)
    # Writing drops the file's comments, so an unchanged plan is left alone.
    if changed or other is not None:
        stays_a_list = target == file or _is_markdown(target)
        text = edited_markdown(original, before, after) if isinstance(original, Backlog) and stays_a_list else None
        if text and os.path.isfile(file) and b"\r\n" in Path(file).read_bytes():
            text = text.replace("\n", "\r\n")
        _save(plan_of(after), target, text)
        output.note(f"Wrote {target}.")
    if changed:
        output.styled(sys.stdout, [tree_diff(task_results(before), task_results(after))])
    else:
        output.out("Nothing changed in the plan.")


def _words(what: str, typed: str | None, file: str | None) -> str:
    if (typed is None) == (file is None):
        raise UsageError(f"give {what} either in quotes or with --goal-file FILE")
    return goal_from(typed, file)


def _is_markdown(file: str) -> bool:
    from branchwork.config.markdown.reading import is_markdown

    return is_markdown(file, "")


def _require_writable(file: str) -> None:
    """Found out before a model call is paid for. A plan is written beside its file, and then takes its place."""
    try:
        if os.path.isdir(file or "."):
            raise OSError("it is a folder")
        if os.path.exists(file) and not os.access(file, os.W_OK):
            raise OSError("it is read-only")
        if os.path.isfile(file) or not os.path.exists(file):
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(file))).close()
    except OSError as error:
        reason = error.strerror or error
        raise UsageError(f"{file}: cannot be written ({reason}); name a file in a folder you can write to") from error


def _keep_a_copy(file: str) -> None:
    """The file may hold a person's comments, and so may an earlier copy, which is therefore never replaced."""
    import shutil

    if os.path.isfile(file) and os.path.getsize(file):
        names = (f"{file}.bak" if number == 1 else f"{file}.{number}.bak" for number in count(1))
        try:
            copy = shutil.copy(file, next(name for name in names if not os.path.lexists(name)))
        except OSError as error:
            raise UsageError(f"{file} exists and cannot be copied ({error.strerror}); name another file") from error
        output.note(f"Kept the earlier {file} as {copy}.")


def _save(plan: "Plan", file: str, markdown: str | None = None) -> None:
    from branchwork.config.plan_file import dump_plan, write_plan, write_text
    from branchwork.config.plan_markdown import dump_markdown

    try:
        _keep_a_copy(file)
        if markdown is not None or _is_markdown(file):
            write_text(dump_markdown(plan) if markdown is None else markdown, file)
        else:
            write_plan(plan, file)
    except UsageError as error:
        output.out(dump_plan(plan).rstrip("\n"))
        raise UsageError(f"{error} (the plan is on stdout instead)") from error
