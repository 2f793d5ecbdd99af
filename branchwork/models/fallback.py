"""A model with another to take over in an outage."""

import time
from collections.abc import Callable

from branchwork.data_structure.messages import CallMode, Reply, Usage
from branchwork.models.backoff import LONGEST_RETRY_AFTER, Backoff
from branchwork.models.base import ModeChanged, Model, Outage, Request

FALLBACK_SECONDS = 900.0


class WithFallback:
    """It stays with the fallback for a while, since each change of model loses the cache."""

    def __init__(self, first: Model, fallback: Model, backoff: Backoff, notify: Callable[[str], None]) -> None:
        self._first, self._fallback, self._notify = first, fallback, notify
        self._current, self._until = first, 0.0
        self._backoff, self._first_passes = backoff, False
        self._both_down: list[float] = []

    @property
    def name(self) -> str:
        return self._current.name

    @property
    def context_window(self) -> int:
        return self._current.context_window

    @property
    def window_is_a_guess(self) -> bool:
        return self._current.window_is_a_guess

    @property
    def takes_pictures(self) -> bool:
        return self._current.takes_pictures

    @property
    def takes_prefill(self) -> bool:
        return self._current.takes_prefill

    @property
    def lacks_tools(self) -> bool:
        return self._current.lacks_tools

    def mode(self, executing: bool) -> CallMode:
        return self._current.mode(executing)

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self._current.cost(prompt_tokens, completion_tokens)

    async def complete(self, request: Request) -> Reply:
        model = self._current
        try:
            reply = await model.complete(request)
        except Outage as outage:
            if model is self._fallback:
                self._current = self._first
                await self._wait_for_either(outage, request)
                raise ModeChanged(f"{self._first.name} is tried again.", Usage()) from None
            self._first_passes = outage.passes
            if self._current is model:
                self._notify(f"{self._fallback.name} takes over from {model.name} for now. {outage.cause}.")
            self._current, self._until = self._fallback, time.monotonic() + FALLBACK_SECONDS
            # The prompt was made for the other model's window and call mode, and the budget asked at its price.
            raise ModeChanged(f"{self._fallback.name} takes over.", Usage()) from None
        self._both_down.clear()
        if time.monotonic() >= self._until:
            self._current = self._first
        return reply

    async def _wait_for_either(self, outage: Outage, request: Request) -> None:
        """Raises the fallback's outage if neither model is expected back."""
        self._both_down.append(now := time.monotonic())
        if not (outage.passes or self._first_passes) or now - self._both_down[0] > LONGEST_RETRY_AFTER:
            raise outage
        delay = self._backoff.hold(len(self._both_down), None, None)
        for tell in filter(None, (self._notify, request.on_wait)):
            tell(f"{outage.cause}. Trying {self._first.name} again in {delay:.0f} s.")
        await self._backoff.wait()
