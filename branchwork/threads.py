"""Blocking work that a time limit can walk away from, and calls to a user's functions."""

import asyncio
import contextvars
import inspect
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


async def in_background(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but work that was given up on does not keep the program from ending."""
    outcome: Future[T] = Future()

    def run() -> None:
        if not outcome.set_running_or_notify_cancel():
            return
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def call_users(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function that may be sync or async. A sync one runs in a thread, so that the run can still be stopped."""

    def in_a_thread() -> Any:
        try:
            return function(*arguments)
        except (StopIteration, SystemExit, asyncio.CancelledError) as error:  # A future cannot carry these.
            raise RuntimeError(repr(error)) from error

    variables = contextvars.copy_context()
    is_async = inspect.iscoroutinefunction(function)
    value = function(*arguments) if is_async else await in_background(lambda: variables.run(in_a_thread))
    return await value if inspect.isawaitable(value) else value


def failure_of(error: BaseException) -> str:
    """What a user's function raised, and the last few places outside Branchwork that it passed."""
    own = Path(__file__).parent
    frames = [each for each in traceback.extract_tb(error.__traceback__) if own not in Path(each.filename).parents]
    places = (f"  {Path(each.filename).name}, line {each.lineno}: {each.line}" for each in frames[-3:])
    return "\n".join([f"{type(error).__name__}: {str(error)[:2_000]}".removesuffix(": "), *places])
