"""What a run asks a person, and what the person says."""

import hashlib
import warnings
from collections.abc import Awaitable, Callable
from typing import Any, Literal

from pydantic import TypeAdapter, field_validator

from branchwork.data_structure.base import Record
from branchwork.data_structure.edits import Edit
from branchwork.data_structure.validation import leniently

PauseReason = Literal[
    "budget", "provider", "person", "requested", "worker", "snapshot", "error", "copy", "branch", "sandbox"
]
RefineReason = Literal["failure", "replan", "person"]
BLOCKED = "blocked-"
"""How the id of a question from PlanRefine starts. A steering message answers it too."""
DROP = "drop-"
"""How the id of an approval starts that lets a person's check go."""


def drop_id(check: object) -> str:
    """The same in every process, so that the person is asked only once."""
    return DROP + hashlib.sha256(ascii(check).encode()).hexdigest()[:16]


class Pause(Exception):
    """A step cannot go on for now. Nothing fails, and `resume` takes the same step again."""

    def __init__(self, reason: PauseReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Unanswered(Pause):
    """There is nobody to answer this question now."""

    def __init__(self, question: "Question", message: str) -> None:
        super().__init__("person", message)
        self.question = question


class Revision(Record):
    """What PlanRefine said and changed before this `round` of review.

    `cause` is the person's feedback, or the evidence that `task` failed. With `answered`, the feedback was a question.
    """

    round: int
    reason: RefineReason
    task: str
    cause: str = ""
    reply: str = ""
    edits: tuple[Edit, ...] = ()
    answered: bool = False


class Question(Record):
    """`review` offers the plan, `ask` is the executor's own question, and `approve` comes before a side effect.

    `error` says why the last response to a review was refused, and `revisions` what PlanRefine has done since then.
    """

    id: str
    kind: Literal["review", "ask", "approve"]
    task: str
    text: str
    error: str = ""
    revisions: tuple[Revision, ...] = ()


class Response(Record):
    """A person's response.

    To a review: `accept`, `reply` with feedback in `text`, `edit` with `edits`, or `undo`. Also `confirm` with
    the ids of `assumptions`, or `correct` with one id and what is right in `text`.
    To an approval: `accept`, or `reject` with an optional reason in `text`. To a question: `reply`.
    """

    action: Literal["accept", "reject", "reply", "edit", "undo", "confirm", "correct"]
    text: str = ""
    edits: tuple[Edit, ...] = ()
    assumptions: tuple[str, ...] = ()

    @field_validator("edits", mode="before")
    @classmethod
    def _name_unknown_fields(cls, given: Any) -> tuple[Edit, ...]:
        """Programs build edits from the parts of a `Result`, which have more fields, so those are no error."""
        edits, unknown = leniently(TypeAdapter(tuple[Edit, ...]), given) if given else ((), [])
        if unknown:
            warnings.warn(
                f"these fields of an edit are unknown, and have no effect: {', '.join(unknown)}", stacklevel=3
            )
        return edits


SEE_THE_MESSAGE = Response(action="reply", text="see the message below")
"""Where a steering message is the answer."""

AskPerson = Callable[[Question], Awaitable[Response]]
"""Raises Pause if there is nobody to ask."""


async def approval(ask: AskPerson, task: str, key: str, action: str) -> str | None:
    """None if the person approves, and otherwise what to tell the model."""
    response = await ask(Question(id=f"approve-{key}", kind="approve", task=task, text=action))
    return None if response.action == "accept" else f"The user refused this, so it was not run. {response.text}".strip()


class InboxMessage(Record):
    """What another process leaves in a run's inbox. A `response` is for the question with the id in `question`.

    An empty one withdraws the last. A worker's `pause` says why, in `reason` and `text`. The `text` of a `skip` is
    a subtask's id.
    """

    kind: Literal["steer", "pause", "cancel", "response", "skip"]
    text: str = ""
    question: str = ""
    response: Response | None = None
    reason: PauseReason = "requested"
