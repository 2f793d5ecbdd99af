"""The command that tests a change which someone else made."""

from dataclasses import replace
from typing import Annotated

import typer

from branchwork.cli.commands.running import Checks, goal_from
from branchwork.cli.options import Shared, as_typed
from branchwork.errors import UsageError


def review(
    shared: Shared,
    goal: Annotated[
        str | None, typer.Argument(metavar="[GOAL]", help="What the change is for; by default, its commit messages.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--base", metavar="REF", help="Test all since HEAD left this branch or commit.")
    ] = None,
    goal_file: Annotated[str | None, typer.Option("--goal-file", metavar="FILE", help="Read the goal there.")] = None,
    check: Checks = None,
    fix: Annotated[bool, typer.Option("--fix", help="Go on to mend the faults.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the findings for a pull request.")] = False,
) -> int:
    """Hunt for faults in a branch, or in uncommitted work.

    It changes nothing, and exits 1 if it finds any, each with a command that shows it.
    """
    if goal is not None and goal_file is not None:
        raise UsageError("give a goal or --goal-file, not both")
    if markdown and shared.json:
        raise UsageError("give --markdown or --json, not both")
    from branchwork import detaching, launch
    from branchwork.cli.foreground import drive
    from branchwork.cli.offer import load_with_offer
    from branchwork.workflow import change_review, runner

    loaded = load_with_offer(shared)
    words = None if goal is None and goal_file is None else goal_from(goal, goal_file)
    words, change = change_review.goal_and_change(words, base, fix, loaded.settings)
    plan = runner.plan_for(words, [*map(as_typed, check or ())])
    launcher: launch.Launcher = detaching if shared.flags["detach"] else launch
    return drive(
        shared, lambda options: launcher.start(plan, loaded, replace(options, under_review=change)), markdown=markdown
    )
