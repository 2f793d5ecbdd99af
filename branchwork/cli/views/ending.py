"""A run on one screen: how it stands, what weakens that, what needs a person, what failed, and how to go on."""

from collections.abc import Collection, Iterable, Iterator

from rich.text import Text

from branchwork.cli.views.assumptions import assumption_rows
from branchwork.cli.views.diffstat import file_blocks
from branchwork.cli.views.marks import STYLES, Marks, count, duration, line, spending, text
from branchwork.cli.views.proof import check_lines, requirement_lines, tested_points
from branchwork.cli.views.screen import Block, Item, Screen, fitted
from branchwork.data_structure.result import Result
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import command_line
from branchwork.journal.undo import ChangedLines
from branchwork.report import standing
from branchwork.report.findings import not_examined, tally
from branchwork.report.next_commands import NextCommand, ways_on, ways_to_use
from branchwork.report.overview import Entry, RunOverview, overview

_LONG = 500
_LISTED_APART = ("concerns", "not_examined", "assumptions")


def ending(
    result: Result, marks: Marks, screen: Screen, diff: ChangedLines | None = None, known: Collection[str] = ()
) -> list[Text]:
    """`diff` gives the changed files their figures. The warnings in `known` were given before the work began."""
    view = overview(result)
    blocks = [*_standing(result, view, marks, known), *_proof(result, marks), *_work(result, diff)]
    to_use, to_go_on = _commands(ways_to_use(result), 2.5), _commands(ways_on(result, view), 0)
    lines, cut = fitted([*blocks, to_use, to_go_on], screen)
    if not cut:
        return lines
    rest = _commands([NextCommand("To see all of it", f"branchwork show {result.run_id}")], 0)
    return fitted([*blocks, to_use, rest, to_go_on], screen)[0]


def first_screen(
    result: Result, view: RunOverview, marks: Marks, screen: Screen, quiet: str
) -> tuple[list[Text], list[Block]]:
    """For `show`, which has the proof with the rest. `quiet` says why a running run has no news."""
    head, *blocks = _standing(result, view, marks)
    goal = Block("", [Item([text(f"Goal: {line(result.goal)}")])], 1.5)
    pointed = next((each.task for each in (*view.needs_you, *view.failed, *view.at_work) if each.task != ROOT), "")
    closer = [NextCommand("For one subtask", f"branchwork show {result.run_id} --task {pointed}")] if pointed else []
    return fitted(
        [
            head,
            goal,
            Block("", [Item([text(line(quiet, _LONG), "yellow")])] if quiet else [], 0.2),
            *blocks,
            *_work(result, None),
            _commands(ways_to_use(result), 3),
            _commands([*closer, *ways_on(result, view)], 0),
        ],
        screen,
    )


def warning_line(warning: str) -> Text:
    return text(f"Warning: {warning}", "yellow")


def _standing(result: Result, view: RunOverview, marks: Marks, known: Collection[str] = ()) -> Iterator[Block]:
    basis = standing.basis(result)
    status = text(f"Run {result.run_id}: {view.status}{f' ({basis})' if basis else ''}", f"bold {STYLES[view.status]}")
    yield Block("", [Item([status], whole=True)], 0)
    yield from _weakened(result, view, known)
    yield Block("", [Item([each]) for each in _figures(result, view)], 0.05)
    yield Block("Needs you", [_entry(each, marks["paused"], "yellow") for each in view.needs_you], 0.3)
    commands = {each.id: each.run for each in result.findings}
    yield Block("Failed", [_entry(each, marks["failed"], "red", commands.get(each.id)) for each in view.failed], 0.45)
    yield Block("", [Item([text(f"  {line(each, _LONG)}")]) for each in standing.ways_further(result)], 3)
    yield Block("At work", [_entry(each, marks["doing"], "cyan") for each in view.at_work], 1)
    skipped = ", ".join(each.title for each in view.skipped)
    yield Block("", [Item([text(f"Skipped: {line(skipped, _LONG)}")])] if skipped else [], 2.5)
    yield Block("Assumptions", [Item(list(assumption_rows(each))) for each in result.assumption_details], 1.8)
    concerns = (
        Entry(kind="concerns", title=each.id, detail=each.description)
        for each in result.findings
        if each.status == "concern"
    )
    yield Block("Concerns", [_entry(each, marks["unproven"], "yellow") for each in concerns], 2)
    yield Block("Not examined", [Item([text(f"  {line(each, _LONG)}")]) for each in not_examined(result)], 2.8)


def _weakened(result: Result, view: RunOverview, known: Collection[str]) -> Iterator[Block]:
    doubts = {each.text for each in result.warning_details if each.about_checks}
    above = {line(each, 400) for each in known if each not in doubts}
    entries = [each for each in view.weakened if each.kind not in _LISTED_APART]
    said = [each for each in entries if each.kind != "undone" or result.undone == "partly"]
    new = [each for each in said if line(str(each), 400) not in above]
    yield Block("Warnings", [Item([text(f"  {line(str(each), _LONG)}", "yellow")]) for each in new], 0.4)
    if number := len(said) - len(new):
        words = f"See {count(number, 'warning')} above, or in: branchwork show {result.run_id}"
        yield Block("", [Item([text(words, "yellow")])], 0.4)


def _figures(result: Result, view: RunOverview) -> Iterator[Text]:
    if progress := standing.progress_words(result, view):
        yield text(line(progress, _LONG))
    if not standing.only_reviewed(result):
        yield text(f"Milestones: {standing.milestone_words(view)}")
    if result.findings or result.reviewed:
        yield text(f"Findings: {tally(result)}")
    if result.usage.calls:
        yield text(f"Usage: {spending(result.usage, parts=False)}, {duration(result.seconds)}")


def _proof(result: Result, marks: Marks) -> Iterator[Block]:
    """What failed has its own list."""
    by_code = (each for each in result.milestones if each.run or each.file or each.check)
    checks = [each for each in by_code if each.outcome not in ("open", "failed")]
    yield Block("The goal's checks", [Item(list(check_lines([each], marks, "  "))) for each in checks], 3)
    points = tested_points(result)
    for title, listed in (("The evaluator tested", points), ("Held-out checks", result.holdout)):
        items = [Item(list(requirement_lines([each], marks, False, "  "))) for each in listed]
        yield Block(title, items, 5 if result.status == "failed" and listed is points else 3)


def _work(result: Result, diff: ChangedLines | None) -> Iterator[Block]:
    if result.files is not None and not standing.only_reviewed(result):
        yield from file_blocks(result.files, diff or ChangedLines(), result.undone == "wholly")
    if words := standing.branch_words(result):
        yield Block("", [Item([text(words)])], 1)


def _entry(entry: Entry, mark: str, style: str, command: str | None = None) -> Item:
    where = f" (subtask {entry.task})" if entry.task != ROOT and entry.kind != "subtask" else ""
    detail = f": {line(entry.detail, _LONG)}"
    row = Text.assemble((f"  {mark} {line(entry.title)}{where}", style), detail if entry.detail else "")
    return Item([row, *([text(f"    $ {command_line(command, 110)}", "dim")] if command else [])])


def _commands(commands: Iterable[NextCommand], rank: float) -> Block:
    rows = [Text.assemble((f"{each.purpose + ':':<20} ", "dim"), text(each.command)) for each in commands]
    return Block("", [Item([row], whole=True) for row in rows], rank)
