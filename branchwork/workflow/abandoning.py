"""Giving up steps in flight. One that has begun what cannot be left half done is waited for instead."""

import asyncio
from collections.abc import Collection, Coroutine
from typing import Any
from weakref import WeakSet

_FINISHING: WeakSet[asyncio.Task[Any]] = WeakSet()


def must_finish() -> None:
    """From here on, this step runs to its end. Call it only where no model, check or person is left to wait for."""
    if step := asyncio.current_task():
        _FINISHING.add(step)


async def finish(work: Coroutine[Any, Any, None]) -> None:
    """Do it as a step that must finish."""
    _FINISHING.add(step := asyncio.create_task(work))
    await abandon([step])
    step.result()


async def abandon(steps: Collection[asyncio.Task[Any]]) -> None:
    """None is left running, however often the caller is cancelled meanwhile.

    Their errors are dropped: a step that is still due meets the same one again.
    """
    over, cancelled = asyncio.gather(*steps, return_exceptions=True), None
    while not over.done():
        for step in steps:
            if step not in _FINISHING:
                step.cancel()
        try:
            await asyncio.shield(over)
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
