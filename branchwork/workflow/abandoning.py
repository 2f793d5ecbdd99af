"""Giving up steps in flight. One that has begun what cannot be left half done is waited for instead."""

import asyncio
from collections.abc import Collection
from typing import Any
from weakref import WeakSet

_FINISHING: WeakSet[asyncio.Task[Any]] = WeakSet()


def must_finish() -> None:
    """From here on, this step runs to its end. Call it only where no model, check or person is left to wait for."""
    if step := asyncio.current_task():
        _FINISHING.add(step)


async def abandon(steps: Collection[asyncio.Task[Any]]) -> None:
    """Their errors are dropped: a step that is still due meets the same one again."""
    for step in steps:
        if step not in _FINISHING:
            step.cancel()
    await asyncio.shield(asyncio.gather(*steps, return_exceptions=True))
