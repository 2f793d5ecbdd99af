"""The points of a goal, each with the command that shows it."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from branchwork.cli.views.marks import STYLES, Marks, indented, line, text
from branchwork.data_structure.result import MilestoneResult, Result
from branchwork.data_structure.text import clip, command_line, visible
from branchwork.data_structure.verdicts import Requirement


def check_lines(checks: Sequence[MilestoneResult], marks: Marks, indent: str) -> Iterator[Text]:
    for check in checks:
        yield Text.assemble((f"{indent}{marks[check.outcome]} ", STYLES[check.outcome]), line(check.description))
        if check.run and visible(check.run) not in line(check.description):
            yield text(f"{indent}    $ {command_line(check.run, 110)}", "dim")


def tested_points(result: Result) -> list[Requirement]:
    """A lone verdict with no command only repeats the goal, and findings say all that the unmet points do."""
    tested = result.requirements if result.requirements[1:] or any(each.run for each in result.requirements) else ()
    return [each for each in tested if each.met or not result.findings]


def requirement_lines(points: Sequence[Requirement], marks: Marks, whole: bool, indent: str = "") -> Iterator[Text]:
    """Unless `whole`, a command and its output get a line each."""
    for point in points:
        yield Text.assemble((f"{indent}{marks[point.outcome]} ", STYLES[point.outcome]), line(point.description))
        evidence, output = (
            clip(part.strip(), 2_000) if whole else line(part, 110)
            for part in (point.evidence if whole or not point.run else "", point.output.removeprefix("exit 0"))
        )
        command = ""
        if point.run and visible(point.run) != line(point.description):
            command = f"$ {visible(point.run) if whole else command_line(point.run, 110)}"
        yield from (text(indented(part, f"{indent}    "), "dim") for part in (evidence, command, output) if part)
