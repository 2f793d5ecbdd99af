"""A run's events, for async code."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from typing import Any

from branchwork.data_structure.result import Result
from branchwork.data_structure.run.events import Event
from branchwork.errors import UsageError

Work = Callable[[Callable[[Event], None]], Coroutine[Any, Any, Result]]
"""Drives a run, and tells the function that it is given of each event."""


class Stream(AsyncGenerator[Event, None]):
    """Yields a run's events, and then has its `result`. Closing it early interrupts the run."""

    def __init__(self, work: Work, on_event: Callable[[Event], Awaitable[object]] | None = None) -> None:
        # The generator must not refer back to us, or a stream that is dropped would run on until it is collected.
        self._results: list[Result] = []
        self._events = _events(work, on_event, self._results)

    @property
    def result(self) -> Result:
        if not self._results:
            raise UsageError("a stream has its result only once it has been read to the end")
        return self._results[0]

    async def asend(self, value: None) -> Event:
        return await self._events.asend(value)

    async def athrow(self, *error: Any) -> Event:
        return await self._events.athrow(*error)

    async def aclose(self) -> None:
        await self._events.aclose()


async def _events(
    work: Work, on_event: Callable[[Event], Awaitable[object]] | None, results: list[Result]
) -> AsyncGenerator[Event, None]:
    queue: asyncio.Queue[Event | None] = asyncio.Queue()
    running = asyncio.create_task(work(queue.put_nowait))
    running.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            if on_event:
                await on_event(event)
            yield event
        results.append(running.result())
    finally:
        running.cancel()
        await asyncio.wait([running])
