"""Kinds of milestone that plugins add. The journal holds a kind's name and arguments, and each process loads it."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from typing import Any, get_type_hints, overload

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from branchwork.checks.functions import CheckContext, instructions, passes, require_outcome
from branchwork.data_structure.plan import name_of
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.functions.schema import compact_schema

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_REASONS = {
    "missing_keyword_only_argument": "is required",
    "unexpected_keyword_argument": "is unknown",
    "string_type": "should be text, so put it in quotes",
}


class CheckKind:
    """It can still be called as the function that it was made from."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        update_wrapper(self, function, updated=())
        self.function, self.name = function, name
        written = function.func if isinstance(function, partial) else function
        self.description = one_line(inspect.getdoc(written) or name, 300)
        try:
            self._arguments = _validator(function, name)
            self.schema = compact_schema(self._arguments.json_schema())
        except (NameError, PydanticUserError) as error:
            reason = str(error).splitlines()[0]
            raise UsageError(f"the check {name}: its annotations cannot be written as JSON Schema: {reason}") from error

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def reads_result(self) -> bool:
        """As far as its own code shows."""
        reads = {step.argval for step in instructions(self.function) if step.opname == "LOAD_ATTR"}
        return bool(reads & {"result", "value"})

    def describe(self) -> str:
        return f'- {self.name}: {self.description} Its "with": {json.dumps(self.schema, ensure_ascii=False)}'

    def fault_in(self, arguments: Mapping[str, Any], for_each: bool = False) -> str:
        """What is wrong with them, or "". With `for_each`, a text that is still to be filled in may be of any type."""
        try:
            self._arguments.validate_python(dict(arguments))
        except ValidationError as error:
            faults = [
                f"{one_line('.'.join(map(str, each['loc'])), 60)!r} "
                + _REASONS.get(each["type"], f"is not valid ({each['msg']})")
                for each in error.errors()
                if not (for_each and _is_template(each["input"]) and each["type"] not in _REASONS)
            ]
            takes = ", ".join(self.schema.get("properties", ())) or "no arguments"
            return f"in 'with' of the check {self.name}, {'; '.join(faults[:5])}; it takes {takes}" if faults else ""
        return ""

    async def passes(self, arguments: Mapping[str, Any], context: CheckContext, seconds: float) -> tuple[bool, str]:
        """Raises TimeoutError."""
        if fault := self.fault_in(arguments):
            return False, f"It could not be run: {fault}"
        return await passes(partial(self.function, **self._arguments.validate_python(arguments)), context, seconds)


Kinds = Mapping[str, CheckKind]


@overload
def check(function: Callable[..., Any], /, *, name: str | None = None) -> CheckKind: ...
@overload
def check(*, name: str | None = None) -> Callable[[Callable[..., Any]], CheckKind]: ...
def check(
    function: Callable[..., Any] | None = None, /, *, name: str | None = None
) -> CheckKind | Callable[[Callable[..., Any]], CheckKind]:
    """Make a kind of milestone of `f(context, **arguments)`, sync or async.

    A milestone names it with `check`, and gives its arguments in `with`. The planner is told its docstring and
    annotations.
    """
    if function is None:
        return lambda function: check(function, name=name)
    if isinstance(function, CheckKind):
        return check(function.function, name=name or function.name)
    if not callable(function):
        raise UsageError(f"a check is made from a function, not {function!r}; to name one, use check(name=...)")
    if not _NAME.fullmatch(name := name or name_of(function)):
        raise UsageError(f"{name!r} cannot name a check; use check(name=...) with letters, digits and _")
    require_outcome(function, name)
    return CheckKind(function, name)


def _is_template(value: object) -> bool:
    return isinstance(value, str) and "{item" in value


def _validator(function: Callable[..., Any], name: str) -> TypeAdapter[dict[str, Any]]:
    """For the parameters after the context. What a partial has bound is the program's choice, and may be a secret."""
    bound, written = (function.keywords, function.func) if isinstance(function, partial) else ({}, function)
    parameters = list(inspect.signature(function).parameters.values())
    first, rest = next(iter(parameters), None), parameters[1:]
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.VAR_POSITIONAL)
    if not first or first.kind > first.VAR_POSITIONAL or any(each.kind in positional for each in rest):
        raise UsageError(f"the check {name} must take a context, and then only arguments that can be given by name")
    named = [
        each if each.kind == each.VAR_KEYWORD else each.replace(kind=each.KEYWORD_ONLY)
        for each in rest
        if each.name not in bound
    ]

    # pydantic validates a function's arguments only by calling it, so it is given one that hands them back.
    def arguments(**given: Any) -> dict[str, Any]:
        return {key: value for key, value in given.items() if key not in bound}

    arguments.__annotations__ = {each.name: each.annotation for each in named if each.annotation is not each.empty}
    scope = vars(inspect.getmodule(written) or inspect) | getattr(inspect.unwrap(written), "__globals__", {})
    arguments.__annotations__ = get_type_hints(arguments, scope, include_extras=True)
    arguments.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]  # inspect reads it
    return TypeAdapter(arguments)  # type: ignore[arg-type]  # it takes a function too
