"""What a front end brings to a run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from branchwork.agents.base import BaseAgent
from branchwork.data_structure.branch import Branch
from branchwork.data_structure.inputs import UnderReview
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.questions import Question, Response
from branchwork.data_structure.result import Result
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.models.base import Model
from branchwork.tools.base import Tool


class Human(Protocol):
    """Whoever reviews plans, answers questions and approves tool calls."""

    async def respond(self, question: Question, run: Result) -> Response | None:
        """None leaves the question open and pauses the run. The call is cancelled if another process answers first."""


def _ignore(*_: object) -> None:
    return None


@dataclass(frozen=True)
class Options:
    """All that is no setting. A resumed run has none of it, unless it is given again."""

    model: Model | None = None
    tools: Sequence[Tool | Callable[..., Any]] = ()
    agents: Sequence[type[BaseAgent] | BaseAgent] = ()
    check_kinds: Sequence[Callable[..., Any]] = ()
    checks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    """The Python checks, by the names that milestones hold."""
    checks_again: Sequence[Milestone] = ()
    """The goal's checks that were passed to `resume`, which cannot add any."""
    human: Human | None = None
    answer_type: Any = None
    on_event: Callable[[ev.Event, RunState], None] = _ignore
    """Called after each event is stored and applied."""
    on_text: Callable[[str, str], None] = _ignore
    """Gets a subtask's id and the text so far of the reply that is coming for it, then "" when that is over."""
    on_output: Callable[[str, str], None] = _ignore
    """The same for the end of the output of a check, or of a command that a model is running."""
    notify: Callable[[str], None] = _ignore
    """Gets one-line notices that are no part of the run's record, such as a download or a retry."""
    gate: Callable[[], Awaitable[None]] | None = None
    """Awaited before steps are started, so that a front end can hold the run."""
    after: str | None = None
    attach: Sequence[Path] = ()
    """The run that a new run follows up, and the files that go with its goal. What they hold is stored with it."""
    branch: str | None = None
    on_branch: Branch | None = None
    """The name of the branch that a new run is to work on, and what `branching.new_branch` has made of that."""
    under_review: UnderReview | None = None
    detach: bool = False
    """Return once Temporal's workers have the run. It means nothing to a run on this machine."""
