"""What the JSON routes take and give."""

import json
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, model_validator

from branchwork.data_structure.base import Record
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.plan import MAX_MILESTONES, MAX_TEXT
from branchwork.data_structure.questions import PauseReason, Response, Revision
from branchwork.data_structure.result import Result
from branchwork.report.overview import RunOverview
from branchwork.report.wording import Tone

Words = Annotated[str, Field(max_length=MAX_TEXT)]


class _Body(Record):
    model_config = ConfigDict(extra="forbid", defer_build=False)

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, value: Any) -> Any:
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            raise ValueError("the text holds half of a surrogate pair, which UTF-8 cannot carry") from None
        return value


class Budgets(_Body):
    """One that is left out stays as it is."""

    max_tokens: int | None = Field(None, ge=1, le=10**15)
    max_cost: float | None = Field(None, gt=0, allow_inf_nan=False)
    max_time: float | None = Field(None, gt=0, allow_inf_nan=False)


class Choices(Budgets):
    """The only settings that the page may choose."""

    review: bool | None = None
    ask: bool | None = None
    approve: bool | None = None
    parallel: int | None = Field(None, ge=1, le=64)
    best_of: int | None = Field(None, ge=1, le=8)


class StartRequest(Choices):
    """It has a `goal`, or the path of a `plan` file or task list in the server's workspace.

    With `after`, it follows up that run, which must be of that workspace.
    """

    goal: Words = ""
    plan: str | None = Field(None, min_length=1, max_length=4_096)
    after: str | None = Field(None, max_length=100)
    branch: str | None = Field(None, max_length=200)
    checks: tuple[Words, ...] = Field((), max_length=MAX_MILESTONES)
    check_each: tuple[Words, ...] = Field((), max_length=MAX_MILESTONES)


class ReviewRequest(Choices):
    """The change is all since HEAD left `base`, or else the uncommitted work. With no `goal`, its commits tell it."""

    goal: Words = ""
    base: str | None = Field(None, min_length=1, max_length=200)
    checks: tuple[Words, ...] = Field((), max_length=MAX_MILESTONES)
    fix: bool = False


class RetryRequest(Budgets):
    """With `revert`, what the subtask changed is first undone."""

    task: str = Field(max_length=100)
    note: Words = ""
    revert: bool = False


class SkipRequest(_Body):
    task: str = Field(max_length=100)


class UndoRequest(_Body):
    task: str = Field("0", max_length=100)


class Undone(Record):
    """`way_back` is the command that brings the changes back."""

    not_undone: tuple[str, ...]
    way_back: str


class MarkdownRequest(_Body):
    text: str = Field(max_length=200_000)


class SteerRequest(_Body):
    message: Words


class RespondRequest(Response, _Body):
    """A response to the open question with the id in `question`."""

    question: str = Field(max_length=100)
    text: Words = ""


class Fault(Record):
    place: tuple[str | int, ...]
    message: str


class Problem(Record):
    """`code` is the error's kind, such as `busy`. `faults` are there when fields of the request are wrong."""

    error: str
    code: str
    faults: tuple[Fault, ...] = ()


class Launch(Record):
    """A run that this server started or resumed. `notices`, such as a download, are no part of the run's record."""

    run_id: str
    goal: str
    phase: Literal["starting", "working", "stopped"] = "starting"
    notices: tuple[str, ...] = ()
    at_start: str = ""
    """The last notice from before the work began. Later ones pass, as a wait does."""
    coming: dict[str, str] = {}
    """By subtask, the end of a reply, or of a command's output, that is on its way."""
    error: str = ""
    code: str = ""


class RunRow(Record):
    """`waiting` says that it is running, but has asked a person something. `status` may also be `undone`."""

    run_id: str
    goal: str
    status: str
    workspace: str
    started: float
    waiting: bool = False
    label: str = ""
    """Its goal, without most of a long start that it shares with another in the list."""


class Overview(Record):
    """`defaults` are what a run started here gets for each choice that is left out."""

    workspace: str
    defaults: Choices
    runs: tuple[RunRow, ...]
    launches: tuple[Launch, ...]


class EventLine(Record):
    """An event in one line."""

    seq: int
    time: float
    task: str
    type: str
    title: str


class Step(EventLine):
    """An event with what it holds, such as a tool's arguments or output."""

    body: str
    tone: Tone
    usage: Usage | None = None
    """Of a model's reply."""


class Activity(Record):
    """Oldest first. `earlier` counts the steps before these."""

    steps: tuple[Step, ...]
    earlier: int


class WordedRevision(Revision):
    """`changes` are its edits in words."""

    changes: tuple[str, ...]


class RunView(Record):
    """A run just after the event `seq`. `events` lead up to that one and end with it."""

    seq: int
    result: Result
    overview: RunOverview
    not_examined: tuple[str, ...]
    budgets: Budgets
    events: tuple[EventLine, ...]
    paused_for: PauseReason | None = None
    quiet_seconds: float | None = None
    """While the run's clock is going, the time since its last event, which `result.seconds` lacks."""
    reviewing: bool = False
    """True also between two rounds of a review."""
    revisions: tuple[WordedRevision, ...] = ()
    unread_feedback: tuple[str, ...] = ()
    waiting: str = ""
    """A notice that came after the last event. In an outage it says why nothing happens."""
    follows: str | None = None
    """The run that it follows up."""


class PromptMessage(Record):
    role: str
    text: str


class Prompt(Record):
    messages: tuple[PromptMessage, ...]
    note: str


class FileDiff(Record):
    """`text` holds the hunks of a unified diff, or says why there are none. It is null where the reply had no room."""

    path: str
    kind: Literal["created", "changed", "deleted"]
    added: int
    removed: int
    text: str | None


class Diff(Record):
    """It has every file, apart from those that git ignores, which `notes` sum up."""

    files: tuple[FileDiff, ...] = ()
    notes: tuple[str, ...] = ()


class FileText(Record):
    """The start of a file. One that is not text has a `note`. `picture` is a data URL, and `rows` begin a table."""

    path: str
    size: int
    text: str
    note: str
    from_snapshot: bool = False
    picture: str | None = None
    rows: tuple[tuple[str, ...], ...] = ()
    more_rows: bool = False
