"""What is known of a milestone, and of the goal."""

from dataclasses import dataclass
from typing import Literal

from branchwork.data_structure.base import Record

Outcome = Literal["checked", "judged", "unproven", "stale", "failed", "open"]


class Requirement(Record):
    """One point that the evaluator tested. `output` is what `run` printed when Branchwork itself ran it."""

    description: str
    met: bool
    evidence: str = ""
    run: str | None = None
    output: str = ""
    unproven: bool = False
    """`run` passes without the work too."""

    @property
    def outcome(self) -> Outcome:
        if self.met and (self.run or self.output):
            return "unproven" if self.unproven else "checked"
        return "judged" if self.met else "failed"


class Verdict(Record):
    """How a milestone stands: `checked` by code, `judged` by a model, `failed`, or still `open`.

    A model's check that passes without the work is `unproven`, and one that later work broke is `stale`.
    It is `advisory` if no capable evaluator could be asked: the model is small, or the endpoint refused.
    """

    outcome: Outcome = "open"
    evidence: str = ""
    requirements: tuple[Requirement, ...] = ()
    advisory: bool = False


OPEN = Verdict()


class Originals(Record):
    """The user's checks, run again with `files` as they were at the start. `failure` is empty if they passed.

    `decisive` are those of the files that are the check's own script or configuration, and that made it pass.
    """

    files: tuple[str, ...]
    failure: str
    decisive: tuple[str, ...] = ()


@dataclass(slots=True)
class Verification:
    """How far the present answer has come, once the goal's own checks have run."""

    answered_by: str | None = None
    """The subtask that gave it, if the summarizer did not."""
    files: str = ""
    """The state of the files that all of this is about."""
    restarts: int = 0
    """How often it has started again because they changed."""
    audited: bool = False
    originals: Originals | None = None
    packages: tuple[str, ...] = ()
    fault: str = ""
    """What the audit found that fails the goal, whatever the evaluator thinks."""
    inherited: tuple[Verdict, ...] = ()
    """What earlier runs' checks say now, in their order."""
    verdict: Verdict | None = None
    """The evaluator's, on a goal that has only checks as milestones. It is `open` if none came."""
    held_out: tuple[Requirement, ...] | None = None
    turned: bool = False
    """Whether a person's check failed before the work. That is looked into only where no evaluator vouches."""
    exits: tuple[str, ...] = ()

    @property
    def weakened(self) -> tuple[str, ...]:
        """What the run changed that its checks may owe their passing to."""
        files = self.originals.files if self.originals and self.originals.failure else ()
        return tuple(dict.fromkeys([*files, *self.exits, *self.packages]))
