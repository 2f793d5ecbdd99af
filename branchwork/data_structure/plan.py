"""A plan as a model or a person writes it, before it has ids or progress."""

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Annotated, Any, Self

from pydantic import (
    AliasChoices,
    ConfigDict,
    Field,
    JsonValue,
    PydanticUserError,
    StringConstraints,
    TypeAdapter,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import to_jsonable_python

from branchwork.data_structure.base import Record
from branchwork.data_structure.limits import MOST_SUBTASKS

MAX_NAME = 200
MAX_TEXT = 100_000
MAX_MILESTONES = 20
ANSWER_FILE = "BRANCHWORK_ANSWER_FILE"
A_LIST = {"type": "array"}

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
# Text comes first, so that a plan file's `no` and `1.10` stay as typed.
Item = Annotated[JsonValue, WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array"}]})]


@dataclass(frozen=True)
class CommandCheck:
    command: str

    def __str__(self) -> str:
        return f"`{self.command}` exits 0"


@dataclass(frozen=True)
class FileCheck:
    path: str
    contains: str | None

    def __str__(self) -> str:
        return f"{self.path} {'exists' if self.contains is None else f'contains {self.contains!r}'}"


@dataclass(frozen=True)
class FunctionCheck:
    name: str

    def __str__(self) -> str:
        return f"the user's Python check {self.name} passes"


@dataclass(frozen=True)
class AddedCheck:
    """Of a kind that a plugin added. Its `arguments` are JSON, so that it can be hashed."""

    name: str
    arguments: str

    def __str__(self) -> str:
        return f"the check {self.name} passes" + (f" with {self.arguments}" if self.arguments != "{}" else "")


Check = CommandCheck | FileCheck | FunctionCheck | AddedCheck
Arguments = Annotated[
    dict[str, JsonValue], Field(validation_alias=AliasChoices("with", "with_"), serialization_alias="with")
]
"""`with` is one of Python's own words, so there the field is `with_`."""


def name_of(function: Callable[..., Any] | str) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return function if isinstance(function, str) else getattr(function, "__name__", type(function).__name__)[:100]


class Milestone(Record):
    """What must hold for a subtask to be done. Code settles it if it has `checks`; otherwise a model judges.

    The fields are its spelling in plan files, function calls and the journal.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True, serialize_by_alias=True)

    description: Text
    run: Text | None = None
    file: Text | None = None
    contains: Annotated[str, StringConstraints(max_length=MAX_TEXT)] | None = None
    keep: bool = False
    """It must go on holding after its subtask ends."""
    ability: Name | None = None
    """Of the agent that judges it, in place of the evaluator."""
    function: SkipJsonSchema[Name | Callable[..., Any] | None] = None
    """A Python check. Only its name is stored."""
    check: Name | None = None
    """A kind that a plugin added."""
    with_: Arguments = {}

    def __hash__(self) -> int:
        return hash((self.description, self.run, self.file, self.check))

    @model_validator(mode="before")
    @classmethod
    def _from_loose_form(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"description": value}
        if callable(value):
            value = {"function": value}
        if not isinstance(value, dict):
            return value
        # Models fill the fields they do not need with "" or null.
        given = {key: item for key, item in value.items() if item not in ("", None)}
        if "description" not in given and (check := given.get("run") or given.get("file") or given.get("check")):
            given["description"] = check
        if "description" not in given and (function := given.get("function")):
            documented = inspect.getdoc(function) if inspect.isroutine(function) else None
            given["description"] = documented or name_of(function)
        if given.get("ability") == "task_evaluation":
            del given["ability"]
        return given

    @model_validator(mode="after")
    def _has_one_way_to_be_settled(self) -> Self:
        if self.contains is not None and self.file is None:
            raise ValueError("'contains' needs 'file', the file to look in")
        if self.with_ and not self.check:
            raise ValueError("'with' needs 'check', the kind of check that takes those arguments")
        if len(json.dumps(self.with_, ensure_ascii=False)) > MAX_TEXT:
            raise ValueError(f"'with' is over {MAX_TEXT:,} characters; put its data in a file, and name that")
        if self.ability and self.by_code:
            raise ValueError("'ability' names the agent that judges it, so code cannot check it; make two milestones")
        return self

    @property
    def id(self) -> str:
        """It follows from what the milestone says, so it outlasts edits to the others."""
        said = [self.description, self.ability, *map(str, self.checks)]
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:8]

    @property
    def checks(self) -> list[Check]:
        checks: list[Check] = [CommandCheck(self.run)] if self.run else []
        checks += [FileCheck(self.file, self.contains)] if self.file else []
        if self.check:
            checks.append(AddedCheck(self.check, json.dumps(self.with_, ensure_ascii=False, sort_keys=True)))
        return [*checks, FunctionCheck(name_of(self.function))] if self.function else checks

    @property
    def runs_code(self) -> bool:
        """Whether checking it may change files, or depend on tests."""
        return bool(self.run or self.function or self.check)

    @property
    def by_code(self) -> bool:
        return bool(self.checks)

    @property
    def reads_answer(self) -> bool:
        return ANSWER_FILE in (self.run or "")

    def describe(self) -> str:
        """It, with how it is checked."""
        how = " and ".join(map(str, self.checks))
        if not how or self.description in (self.run, self.file, self.function, self.check):
            return how or self.description
        return f"{self.description} ({how})"


def milestone_list(value: Any) -> Any:
    """Accept one milestone in place of a list, and hold the list to its limit."""
    if isinstance(value, str | dict | Milestone) or callable(value):
        return [value]
    if isinstance(value, list | tuple) and len(value) > MAX_MILESTONES:
        raise ValueError(f"a subtask has at most {MAX_MILESTONES} milestones")
    return value


@lru_cache
def _fault_in(schema: str) -> str:
    """It is slow, and each item of a `for_each` has the same schema."""
    from jsonschema import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for

    if len(schema) > MAX_TEXT:
        return f"it is over {MAX_TEXT:,} characters"
    try:
        validator_for(json.loads(schema), Draft202012Validator).check_schema(json.loads(schema))
    except SchemaError as error:
        return f"at {error.json_path}, {error.message[:200]}"
    return ""


class Subtask(Record):
    """A subtask to put into a tree. `needs` names earlier siblings; None means all of them.

    `returns` is the JSON Schema of its result, and may be given as a type. With `for_each`, which is a list, a glob or
    an earlier subtask's name, it stands for one child for each item, of which `may_fail` may fail.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Name
    goal: Text
    milestones: tuple[Milestone, ...] = ()
    criticism: Annotated[str, StringConstraints(max_length=MAX_TEXT)] = ""
    ability: str | None = None
    needs: tuple[str, ...] | None = None
    expand: bool = False
    for_each: Text | tuple[Item, ...] | None = None
    may_fail: int = Field(0, ge=0)
    returns: dict[str, Any] | None = None
    subtasks: tuple["Subtask", ...] = ()

    _milestone_list = field_validator("milestones", mode="before")(milestone_list)

    @field_validator("for_each", mode="before")
    @classmethod
    def _as_items(cls, value: Any) -> Any:
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            return None if value == "" else value
        if len(items := list(islice(value, MOST_SUBTASKS))) == MOST_SUBTASKS:
            raise ValueError(f"a run holds at most {MOST_SUBTASKS:,} subtasks; make each item a batch")
        return to_jsonable_python(items, inf_nan_mode="null")

    @field_validator("returns", mode="before")
    @classmethod
    def _as_schema(cls, value: Any) -> Any:
        if value is None:
            return None
        if isinstance(value, str):
            raise ValueError("it is a JSON Schema, such as {type: integer}")
        try:
            schema = value if isinstance(value, dict) else TypeAdapter(value).json_schema()
        except PydanticUserError as error:
            raise ValueError(f"it has no JSON Schema: {str(error).splitlines()[0]}") from error
        if fault := _fault_in(json.dumps(schema, default=str)):
            raise ValueError(f"it is no JSON Schema: {fault}")
        return schema

    @model_validator(mode="after")
    def _items_are_its_only_children(self) -> Self:
        if self.for_each is not None and self.subtasks:
            raise ValueError("'for_each' makes its subtasks, so it cannot be given any; use 'expand' or a second one")
        return self


SubtaskSpec = Subtask
"""Its name inside Branchwork, where a `Subtask` is a node of the tree."""


class Plan(Record):
    """A goal with its subtasks, as a plan file holds it. `milestones` are the root's own.

    Every subtask gets those of `each_subtask` too, whoever plans it and whenever.
    """

    goal: Text
    milestones: tuple[Milestone, ...] = ()
    each_subtask: tuple[Milestone, ...] = ()
    subtasks: tuple[SubtaskSpec, ...] = ()

    _milestone_list = field_validator("milestones", "each_subtask", mode="before")(milestone_list)
