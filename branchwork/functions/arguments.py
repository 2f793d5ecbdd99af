"""What the arguments of each function must be. A test holds these in agreement with the YAML schemas."""

from typing import Any, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter, field_validator

from branchwork.data_structure.base import Record
from branchwork.data_structure.plan import MAX_TEXT, Milestone, Name, SubtaskSpec, Text, milestone_list
from branchwork.data_structure.validation import leniently

A = TypeVar("A", bound="Arguments")


class Arguments(Record):
    # Models write the id 1.2 as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)


class NotingArguments(Arguments):
    notes: str = ""
    assumptions: tuple[str, ...] = ()

    @field_validator("notes", mode="before")
    @classmethod
    def _a_list_is_lines(cls, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list) else value

    @field_validator("assumptions", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class SplitArguments(NotingArguments):
    thought: str = ""
    target_subtask_id: str | None = None
    subtasks: tuple[SubtaskSpec, ...]


class AddArguments(Arguments):
    target_subtask_id: str
    subtasks: tuple[SubtaskSpec, ...]


class ModifyArguments(Arguments):
    target_subtask_id: str
    name: Name | None = None
    goal: Text | None = None
    milestones: tuple[Milestone, ...] | None = None
    recheck: bool = False

    _milestone_list = field_validator("milestones", mode="before")(milestone_list)

    @field_validator("name", "goal", mode="before")
    @classmethod
    def _empty_is_unchanged(cls, value: Any) -> Any:
        return value or None


class DeleteArguments(Arguments):
    target_subtask_id: str


class RefineSubmitArguments(Arguments):
    message: str = ""
    goal_reached: bool = False
    question: bool | None = None
    blocked: str = ""


class SubmitArguments(NotingArguments):
    success: bool
    result: str
    replan: bool = False
    answer: str = ""


class MilestoneVerdict(Arguments):
    description: str = ""
    evidence: str
    run: str = Field("", max_length=MAX_TEXT)
    met: bool
    finding: str = ""


class VerdictArguments(Arguments):
    verdicts: tuple[MilestoneVerdict, ...]
    concerns: tuple[str, ...] = ()
    not_examined: str = ""

    @field_validator("concerns", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class ChoiceArguments(Arguments):
    reason: str
    attempt: int


ARGUMENTS: dict[str, type[Arguments]] = {
    "SUBTASK_SPLIT": SplitArguments,
    "SUBTASK_ADD": AddArguments,
    "SUBTASK_MODIFY": ModifyArguments,
    "SUBTASK_DELETE": DeleteArguments,
    "REFINE_SUBMIT": RefineSubmitArguments,
    "SUBTASK_SUBMIT": SubmitArguments,
    "MILESTONE_VERDICT": VerdictArguments,
    "ATTEMPT_CHOICE": ChoiceArguments,
}


def read_arguments(kind: type[A], given: dict[str, Any]) -> tuple[A, list[str]]:
    """The arguments, and the names of any unknown fields. Raises ValidationError."""
    return leniently(TypeAdapter(kind), _without_nulls(given))


def _without_nulls(value: Any) -> Any:
    """Models send null for what they mean to leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
