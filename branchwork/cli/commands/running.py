"""The commands that drive a run: run, resume, retry and attach."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from branchwork.cli import exit_codes, output
from branchwork.cli.options import RunId, Shared, as_typed
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from branchwork.data_structure.plan import Plan
    from branchwork.workflow.runner import Retry

Checks = Annotated[
    list[str] | None,
    typer.Option("--check", metavar="CMD", help="A command that must exit 0 for the goal to be done. Repeatable."),
]


def run(
    shared: Shared,
    goal: Annotated[
        str | None, typer.Argument(metavar="[GOAL]", help="What should be done, in quotes; - reads standard input.")
    ] = None,
    plan: Annotated[str | None, typer.Option("--plan", metavar="FILE", help="Run a plan file or task list.")] = None,
    goal_file: Annotated[str | None, typer.Option("--goal-file", metavar="FILE", help="Read the goal there.")] = None,
    after: Annotated[
        str | None, typer.Option("--after", metavar="RUN", help="Follow up that run; last is the workspace's latest.")
    ] = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option("--attach", metavar="FILE", help="A picture or document to go with the goal. Repeatable."),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option("--branch", metavar="NAME", help="Work apart, and commit each verified subtask to that branch."),
    ] = None,
    check: Checks = None,
) -> int:
    """Plan a goal, work through it and check the result.

    With no goal, in a terminal, it asks for one goal after another.
    """
    given = sum(each is not None for each in (goal, plan, goal_file))
    if given > 1:
        raise UsageError("give a goal or --plan FILE, not both, and with --goal-file neither: each holds a whole goal")
    if not given and (shared.json or shared.flags["detach"] or not output.is_interactive()):
        raise UsageError('the goal is missing: write branchwork run "what should be done", or pass --plan FILE')
    from branchwork import detaching, launch
    from branchwork.cli.foreground import drive
    from branchwork.cli.offer import load_with_offer
    from branchwork.cli.person.goals import typed_goals
    from branchwork.config.plan_file import read_plan
    from branchwork.workflow import runner

    def start(wanted: "str | Plan", run_id: str) -> int:
        whole = runner.plan_for(wanted, [*map(as_typed, check or ())])
        loaded = load_with_offer(shared)
        launcher: launch.Launcher = detaching if given and loaded.settings.detach else launch
        extras = partial(replace, after=after, attach=attach or (), branch=branch)
        return drive(shared, lambda options: launcher.start(whole, loaded, extras(options), run_id))

    if given:
        return start(goal_from(goal, goal_file) if plan is None else read_plan(plan), runner.new_run_id())
    code = exit_codes.DONE
    for typed in typed_goals():
        code = start(as_typed(typed), run_id := runner.new_run_id())
        with shared.records() as records:
            if records.journal.runs(prefix=run_id):  # It may have been interrupted before it began.
                after, attach = run_id, None
    return code


def goal_from(words: str | None, file: str | None = None) -> str:
    from branchwork.config.text_file import read_goal

    return read_goal("-" if file is None else file) if words is None or words == "-" else as_typed(words)


def resume(shared: Shared, run: RunId = None) -> int:
    """Go on with a paused or interrupted run.

    It keeps its own settings, apart from the flags given here.
    """
    return _go_on(shared, run, None)


def retry(
    shared: Shared,
    run: RunId = None,
    *,
    task: Annotated[str, typer.Option("--task", metavar="ID", help="The subtask, such as 2.1; 0 is the goal.")],
    note: Annotated[str, typer.Option("--note", metavar="TEXT", help="Advice for the new attempt.")] = "",
    revert: Annotated[bool, typer.Option("--revert", help="First undo its changes. Your own stay.")] = False,
) -> int:
    """Give a subtask of an ended run a new attempt.

    What depends on it is done again too. --model gives the run another model from here on.
    """
    from branchwork.workflow.runner import Retry

    return _go_on(shared, run, Retry(task, as_typed(note), revert))


def attach(shared: Shared, run: RunId = None) -> int:
    """Follow a detached run, and answer its questions.

    Ctrl-C, or closing the terminal, leaves the run at work.
    """
    from branchwork.cli import attaching
    from branchwork.cli.foreground import drive

    with shared.records() as records:
        run_id = records.find(run, shared.workspace)
    return drive(shared, partial(attaching.attach, shared, run_id), only_follows=True)


def _go_on(shared: Shared, run: str | None, retry: "Retry | None") -> int:
    from branchwork import detaching, launch
    from branchwork.cli.foreground import drive
    from branchwork.config.sources import load_settings

    with shared.records() as records:
        state = shared.state_to_change(records, run)
    detach = shared.flags["detach"]
    if detach is None:
        with suppress(UsageError):  # If the fault matters to this run, resuming names it.
            detach = load_settings({"workspace": shared.workspace}, trust=shared.trust).settings.detach
    launcher: launch.Launcher = detaching if detach else launch
    return drive(shared, lambda options: launcher.resume(state.id, shared.flags, options, shared.trust, retry))
