"""A run's findings: what is open, with the command that shows it, then the concerns, and what was not examined."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from branchwork.cli.views.marks import STYLES, Marks, indented, line, text
from branchwork.data_structure.result import FindingResult, Result
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, visible
from branchwork.report.findings import by_weight, not_examined, tally

_OUTCOMES = {"open": "failed", "concern": "unproven", "fixed": "checked"}


def finding_lines(result: Result, marks: Marks) -> Iterator[Text]:
    if result.findings or result.reviewed:
        yield text(f"Findings: {tally(result)}", "bold")
    yield from finding_rows(result.findings, marks)
    if left := not_examined(result):
        yield text("Not examined:", "bold")
        yield from (text(indented(each, "  "), "dim") for each in left)


def finding_rows(findings: Sequence[FindingResult], marks: Marks) -> Iterator[Text]:
    for finding in by_weight(findings):
        outcome, where = _OUTCOMES[finding.status], "" if finding.task == ROOT else f"(subtask {finding.task}) "
        label = (f"  {marks[outcome]} {finding.id} ", STYLES[outcome])
        yield Text.assemble(label, (where, "dim"), line(finding.description, 2_000))
        yield from (text(indented(part, "      "), "dim") for part in _details(finding) if part)


def _details(finding: FindingResult) -> Iterator[str]:
    if finding.status != "fixed" and finding.evidence != finding.description:
        yield finding.evidence
    if finding.run:
        yield f"$ {visible(finding.run)}"
    if finding.status == "open":
        yield clip(finding.output.strip(), 1_000)
