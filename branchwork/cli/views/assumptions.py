"""A run's assumptions: what the goal left open, what was chosen, and what the user said to it."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from branchwork.cli.views.marks import text
from branchwork.data_structure.notes import Assumption
from branchwork.data_structure.subtask import ROOT


def assumption_lines(assumptions: Sequence[Assumption]) -> Iterator[Text]:
    if assumptions:
        yield text("Assumptions:")
    yield from (row for each in assumptions for row in assumption_rows(each))


def assumption_rows(each: Assumption) -> Iterator[Text]:
    labels = [*([] if each.task == ROOT else [f"subtask {each.task}"]), *{each.status} - {"assumed"}]
    label = f" ({', '.join(labels)})" if labels else ""
    yield text(f"  {each.id}{label} {' '.join(each.text.split())}", "dim" if each.correction else "")
    if each.correction:
        yield text(f"      Instead: {' '.join(each.correction.split())}")
