"""What agents leave for those who come later: notes on what they learned, and the assumptions that they made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from branchwork.data_structure.base import Record

LONGEST_NOTE = 20_000
LONGEST_ASSUMPTION = 1_000

CONDENSING = "You condense an agent's working record, so that it can go on without the original."
"""How a request to condense notes or steps begins."""


class Assumption(Record):
    """Something that the goal left open, and what the planner or worker of the subtask `task` chose."""

    id: str
    task: str
    text: str
    status: Literal["assumed", "confirmed", "corrected"] = "assumed"
    correction: str = ""

    def describe(self) -> str:
        """A correction leads, since it is what holds now."""
        return f"{self.correction} (the user's correction of: {self.text})" if self.correction else self.text

    def line(self) -> str:
        return f"{self.id}{' (confirmed by the user)' if self.status == 'confirmed' else ''}: {self.describe()}"


def assumption_lines(assumptions: Iterable[Assumption]) -> str:
    return "\n".join(each.line() for each in assumptions)


@dataclass(slots=True)
class Notebook:
    """`digest` stands for the first `condensed` of the `notes`. There were `tried` at the last try to condense them.

    A note that was replaced leaves an empty place, so that those counts stay true.
    """

    notes: list[str] = field(default_factory=list)
    digest: str = ""
    condensed: int = 0
    tried: int = 0

    @property
    def current(self) -> list[str]:
        return list(filter(None, [self.digest, *self.notes[self.condensed :]]))
