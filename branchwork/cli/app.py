"""The table of commands, and how each way of ending becomes an exit code."""

import sys
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import typer

from branchwork.cli import exit_codes, output
from branchwork.cli.commands import (
    inspecting,
    planning,
    reading,
    reviewing,
    running,
    serving,
    steering,
    undoing,
    verifying,
)
from branchwork.cli.help import SectionedCommand, SectionedGroup
from branchwork.cli.options import with_shared
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchworkError, CopyError, JournalError, ProviderError, UsageError


class Command(NamedTuple):
    """`settings` gives it the settings' flags and --trust, and `json` gives it --json. To return None is to succeed.

    If it has `listed`, its help has only those settings. The rest are accepted all the same.
    """

    function: Callable[..., int | None]
    settings: bool = False
    json: bool = False
    listed: tuple[str, ...] | None = None


COMMANDS = {
    "Work on a goal": {
        "run": Command(running.run, settings=True, json=True),
        "review": Command(reviewing.review, settings=True, json=True),
        "resume": Command(running.resume, settings=True, json=True),
        "attach": Command(running.attach, settings=True, json=True),
        "retry": Command(running.retry, settings=True, json=True),
    },
    "Shape the plan": {
        "plan": Command(planning.plan, settings=True),
        "refine": Command(planning.refine, settings=True),
        "steer": Command(steering.steer),
        "skip": Command(steering.skip),
    },
    "Stop and undo": {
        "pause": Command(steering.pause),
        "cancel": Command(steering.cancel),
        "diff": Command(undoing.diff),
        "undo": Command(undoing.undo),
        "revert": Command(undoing.revert),
        "prune": Command(undoing.prune),
    },
    "Look at runs": {
        "show": Command(reading.show, json=True),
        "runs": Command(reading.runs, json=True),
        "verify": Command(verifying.verify, settings=True, json=True, listed=verifying.SETTINGS),
        "export": Command(reading.export),
        "report": Command(reading.report),
    },
    "Serve": {
        "serve": Command(serving.serve, settings=True),
        "mcp": Command(serving.mcp, settings=True),
        "acp": Command(serving.acp, settings=True),
        "worker": Command(serving.worker),
    },
    "Check the set-up": {
        "agents": Command(inspecting.agents, settings=True, json=True),
        "tools": Command(inspecting.tools, settings=True, json=True),
        "doctor": Command(inspecting.doctor, settings=True, json=True),
    },
}


def execute(arguments: Sequence[str] | None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    output.prepare()
    if not words and output.is_interactive():
        words = ["run"]
    try:
        code = _app(words).main(words or ["--help"], "branchwork", standalone_mode=False)
    except KeyboardInterrupt:
        return exit_codes.INTERRUPTED
    except Exception as error:
        if "--debug" in words:
            import traceback

            output.note("".join(traceback.format_exception(error)).rstrip())
        message, code = _explain(error)
        output.note(f"branchwork: {message}")
        return code
    return int(code or exit_codes.DONE) if words else exit_codes.BAD_INPUT


def _app(words: Sequence[str]) -> "typer.core.TyperGroup":
    """Only the command that is called gets its options: building them all would slow every start."""
    style = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(cls=SectionedGroup, add_completion=False, rich_markup_mode=None, context_settings=style)
    app.callback()(_overview)
    for section, commands in COMMANDS.items():
        for name, (function, settings, json, listed) in commands.items():
            register = app.command(name, cls=SectionedCommand, help=function.__doc__, rich_help_panel=section)
            register(
                with_shared(function, settings=settings, json=json, listed=listed) if name in words else lambda: None
            )
    return typer.main.get_group(app)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.out(f"branchwork {version('branchwork')}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A task-tree agent for long goals: done means verified, and nothing is lost.

    Options follow the command: branchwork run "Fix the bug" --check pytest

    Alone, in a terminal, it asks for one goal after another.
    """


def _explain(error: Exception) -> tuple[str, int]:
    # Libraries that use task groups wrap whatever passes through them.
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    match error:
        case typer.TyperException():
            context = getattr(error, "ctx", None)
            command = context.command_path if context else "branchwork"
            return f"{one_line(error.format_message(), 500)} (see `{command} --help`)", exit_codes.BAD_INPUT
        case UsageError() | JournalError():
            return str(error), exit_codes.BAD_INPUT
        case ProviderError() | CopyError():
            return str(error), exit_codes.PAUSED
        case BranchworkError():
            return str(error), exit_codes.FAILED
    cause = one_line(f"{type(error).__name__}: {error}", 300)
    return f"unexpected error ({cause}); --debug shows its traceback", exit_codes.FAILED
