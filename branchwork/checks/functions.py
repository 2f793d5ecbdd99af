"""Checks that are Python functions. The journal holds a function's name, and each process is handed the function."""

import asyncio
import dis
import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from branchwork.data_structure.plan import Milestone, Plan, SubtaskSpec, name_of
from branchwork.errors import UsageError
from branchwork.threads import call_users, failure_of

Functions = Mapping[str, Callable[..., Any]]
P = TypeVar("P", Plan, SubtaskSpec)

_RETURNS = ("RETURN_VALUE", "RETURN_CONST")


@dataclass(frozen=True)
class CheckContext:
    """What a check is given. `workspace` may be a copy, and `result` is what was submitted: "" before any work.

    `value` is the result as a JSON value, if the subtask is typed, and `item` is None outside a `for_each`.
    """

    workspace: Path
    result: str
    value: Any = None
    item: Any = None


def by_name(plan: Plan) -> tuple[Plan, Functions]:
    """The plan with a name in place of each function, and the functions. Those of one name are numbered in order."""
    functions: dict[str, Callable[..., Any]] = {}
    counts: dict[str, int] = {}
    names: dict[int, str] = {}

    def named(milestone: Milestone) -> Milestone:
        if not callable(function := milestone.function):
            return milestone
        if id(function) not in names:
            name = _usable(function)
            counts[name] = counts.get(name, 0) + 1
            names[id(function)] = name if counts[name] == 1 else f"{name} #{counts[name]}"
            functions[names[id(function)]] = function
        return milestone.model_copy(update={"function": names[id(function)]})

    def part(given: P) -> P:
        milestones = tuple(map(named, given.milestones))
        return given.model_copy(update={"milestones": milestones, "subtasks": tuple(map(part, given.subtasks))})

    plan = part(plan)
    return plan.model_copy(update={"each_subtask": tuple(map(named, plan.each_subtask))}), functions


def names_in(milestones: Iterable[Milestone], subtasks: Iterable[SubtaskSpec]) -> Iterator[str]:
    yield from (each.function for each in milestones if isinstance(each.function, str))
    for subtask in subtasks:
        yield from names_in(subtask.milestones, subtask.subtasks)


async def passes(function: Callable[..., Any], context: CheckContext, seconds: float) -> tuple[bool, str]:
    """Raises TimeoutError. A test framework's failures are not all `Exception`s."""
    async with asyncio.timeout(seconds):
        try:
            returned = await call_users(function, context)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) or ((step := asyncio.current_task()) and step.cancelling()):
                raise
            return False, failure_of(error)
    if returned is None and not _returns_a_value(function):
        return True, "It passed."
    said = ""
    if isinstance(returned, tuple) and len(returned) == 2 and isinstance(returned[1], str):
        returned, said = returned
    # NumPy and pandas answer a comparison with a bool of their own.
    if type(returned).__name__ not in ("bool", "bool_"):
        # None, 0, [] and a message each mean "passed" to one author and "failed" to the next.
        return False, f"It returned {reprlib.repr(returned)}, and a check must return True or False, or only assert."
    return (True, said or "It passed.") if returned else (False, said or "It returned False.")


def instructions(function: Callable[..., Any]) -> list[dis.Instruction]:
    """Bytecode, since a function from a REPL or a pipe has no source, and `python -O` leaves asserts out of it."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return instructions(function.func)
    return list(dis.get_instructions(function.__code__)) if hasattr(function, "__code__") else []


def _returns_a_value(function: Callable[..., Any]) -> bool:
    """On any of its paths. One that cannot be read is taken to."""
    pairs = pairwise(steps := instructions(function))
    values = (step if "CONST" in step.opname else last for last, step in pairs if step.opname in _RETURNS)
    return not steps or any("CONST" not in each.opname or each.argval is not None for each in values)


def _usable(function: Callable[..., Any]) -> str:
    name = name_of(function)
    try:
        inspect.signature(function).bind("context")
    except (TypeError, ValueError) as error:
        raise UsageError(f"the check {name} must take one argument, which has .workspace and .result") from error
    require_outcome(function, name)
    return name


def require_outcome(function: Callable[..., Any], name: str) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"the check {name} yields, so its body would never run; return False, or raise, to fail")
    if not _returns_a_value(function) and all(step.opname != "RAISE_VARARGS" for step in instructions(function)):
        raise UsageError(
            f"the check {name} neither returns a value nor asserts, so it may never fail; "
            "return its outcome, or end with `return True` if what it calls does the raising"
        )
