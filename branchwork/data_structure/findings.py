"""What evaluators find, and how far the hunt for a subtask's faults has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from branchwork.data_structure.base import Record
from branchwork.data_structure.verdicts import Requirement, Verdict

FindingStatus = Literal["open", "fixed", "concern"]


class Finding(Record):
    """A fault in the work of the subtask `task` or, as a `concern`, a lesser thing. It gets its id as it is stored.

    `run` fails while the fault is there, and `output` is what it printed when it last did. The `owner` is the subtask
    that cannot end while it is open, and `fixes` counts how often it has gone to a worker.
    """

    id: str = ""
    task: str
    owner: str
    description: str
    evidence: str = ""
    run: str | None = None
    output: str = ""
    status: FindingStatus = "open"
    fixes: int = 0


class Part(Record):
    """Changed lines of a file. `first` and `last` are set where other slices have the rest of its changes."""

    path: str
    lines: int
    first: int = 0
    last: int = 0

    def __str__(self) -> str:
        return f"{self.path}, lines {self.first} to {self.last}" if self.first else self.path


Slice = tuple[Part, ...]
"""One evaluator's share of a change."""


class Report(Record):
    """What one evaluator said: a verdict on each thing that it was asked about, and what it found beyond that.

    One of its `findings` that has an id is an earlier one, as it now stands.
    """

    verdicts: tuple[Verdict, ...]
    findings: tuple[Finding, ...] = ()
    not_examined: str = ""


class Examination(Record):
    """What one evaluator had to look at, the points that it tested, and what it says that it left out."""

    task: str
    round: int
    parts: Slice
    points: tuple[str, ...]
    not_examined: str = ""


@dataclass(frozen=True, slots=True)
class Hunt:
    """It lasts while findings go back and forth, and starts anew with a new attempt or a repair."""

    rounds: int = 0
    snapshot: str | None = None
    """Of the files that the latest round was about."""
    since: str | None = None
    """The same for the round before that."""
    milestones: tuple[str, ...] = ()
    """The ids of those that the latest round was asked about."""
    result: str = ""
    """What had been submitted then."""
    slices: tuple[Slice, ...] = ()
    reports: Mapping[int, Report] = field(default_factory=dict)
    """By slice, of the latest round."""
    examined: tuple[Examination, ...] = ()
    proofs: tuple[Requirement, ...] = ()
    concerns_sent: bool = False
    weighed: frozenset[str | None] = frozenset()
    """The commands of lapsed proofs that an evaluator has been shown."""

    stage: Literal["due", "hunting", "ended", "none"] = "due"
    """For the work as it now is. With `none`, at most its milestones are judged."""
    confirmed: bool = False
    """Whether the commands of findings and proofs have run on it."""
    lapsed: tuple[Requirement, ...] = ()
    """The proofs, its own or its subtasks', that failed then."""
    objection: str = ""

    @property
    def waiting(self) -> list[int]:
        """The slices whose evaluators have yet to report."""
        return [place for place in range(len(self.slices)) if self.stage == "hunting" and place not in self.reports]

    def conversation_for(self, place: int) -> str:
        return f"judge/{place + 1}" if len(self.slices) > 1 else ""

    def again(self) -> "Hunt":
        """For work that has changed."""
        return replace(self, stage="due", confirmed=False, lapsed=(), objection="")

    def afresh(self) -> "Hunt":
        return Hunt(concerns_sent=self.concerns_sent)


def slice_in(conversation: str) -> int:
    """The place of the slice that an evaluator's conversation is about."""
    return int(conversation.partition("/")[2] or 1) - 1
