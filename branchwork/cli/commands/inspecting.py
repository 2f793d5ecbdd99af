"""The commands that say how Branchwork is set up: agents, tools and doctor."""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from branchwork.cli import exit_codes, output
from branchwork.cli.options import Shared
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from branchwork.config.settings import Settings
    from branchwork.tools.base import Tool


def agents(shared: Shared) -> None:
    """List the abilities, their agents and where each came from."""
    from branchwork.plugins import load_plugins

    settings = _settings(shared)
    with redirect_stdout(sys.stderr):
        routes = load_plugins(settings, output.note).dispatcher.routes
    if shared.json:
        output.out_json(
            [
                {
                    "ability": ability,
                    "agent": route.name,
                    "source": route.source,
                    "description": route.description,
                    "model": settings.models.get(ability) or route.agent.model,
                    "tools": None if route.agent.tools is None else list(route.agent.tools),
                }
                for ability, route in routes.items()
            ]
        )
    else:
        rows = [(name, route.name, route.source, route.description) for name, route in routes.items()]
        output.table([("ABILITY", "AGENT", "FROM", "DESCRIPTION"), *rows])


def tools(shared: Shared) -> None:
    """List the executor's tools and where each came from."""
    from branchwork.cli.signals import until_stopped

    found = until_stopped(_load_tools(_settings(shared)))
    if shared.json:
        output.out_json(
            [tool.function.model_dump() | {"source": tool.source, "side_effects": tool.side_effects} for tool in found]
        )
    else:
        rows = [
            (tool.name, tool.source, "yes" if tool.side_effects else "no", one_line(tool.function.description, 80))
            for tool in found
        ]
        output.table([("TOOL", "FROM", "SIDE EFFECTS", "DESCRIPTION"), *rows])


def doctor(
    shared: Shared,
    live: Annotated[
        bool, typer.Option("--live", help="Also test streaming and caching, with 3,000 tokens or so.")
    ] = False,
) -> int:
    """Test the settings, journal, sandbox and model."""
    from branchwork.cli.checkup import examine
    from branchwork.cli.signals import until_stopped
    from branchwork.cli.views.checkup import finding_lines

    findings, stdout = [], sys.stdout

    async def gather() -> None:
        async for finding in examine(shared, live):
            findings.append(finding)
            if not shared.json:
                output.styled(stdout, finding_lines(finding))

    until_stopped(gather())
    faults = list(dict.fromkeys(finding.subject for finding in findings if finding.status == "fault"))
    if shared.json:
        output.out_json({"ok": not faults, "findings": [finding._asdict() for finding in findings]})
    else:
        output.out(f"\nTo mend: {', '.join(faults)}." if faults else "\nNo fault was found.")
    return exit_codes.FAILED if faults else exit_codes.DONE


def _settings(shared: Shared) -> "Settings":
    loaded = shared.load()
    for warning in loaded.warnings:
        output.note(warning)
    return loaded.settings


async def _load_tools(settings: "Settings") -> "list[Tool]":
    from branchwork.workflow.options import Options
    from branchwork.workflow.services import open_local_services
    from branchwork.workspace.files.folder import Folder

    with tempfile.TemporaryDirectory(prefix="branchwork-") as scratch:
        try:
            Folder(settings.workspace, settings.home)
        except UsageError:
            # No tool is called, so the list can be had even where a run is refused, such as in the home folder.
            settings = settings.model_copy(update={"workspace": Path(scratch)})
        async with open_local_services(settings, Options(notify=output.note)) as kit:
            return list(kit.tools.values())
