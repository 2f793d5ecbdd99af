"""The model as an agent gets it: whatever the agent does with it is held to the budget, and counted."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial

from branchwork.agents.context import AgentContext, window_of
from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.memo import by_identity
from branchwork.data_structure.messages import Function, Reply, Usage
from branchwork.data_structure.pictures import PICTURE_TOKENS, pictures_in, without_pictures
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import estimate_tokens
from branchwork.models.base import ModeChanged, Model, Request

ASKED_IN: ContextVar[AgentContext] = ContextVar("ASKED_IN")
"""The context of the request under way, for a model that works in the workspace itself."""


class Metered:
    """`adjust` adds to each request what an agent's `generate` knows nothing of."""

    def __init__(self, context: AgentContext, model: Model, adjust: Callable[[Request], Request] = replace) -> None:
        self._context, self._model, self._adjust = context, model, adjust
        self._show = partial(context.on_text, context.task.id)
        self.name, self.mode, self.cost = self._model.name, self._model.mode, self._model.cost
        self.takes_pictures, self.takes_prefill = model.takes_pictures, model.takes_prefill
        self.lacks_tools, self.window_is_a_guess = model.lacks_tools, model.window_is_a_guess
        self.usage = Usage()
        self.last: Reply | None = None

    @property
    def context_window(self) -> int:
        return window_of(self._model, self._context.settings)

    async def complete(self, request: Request) -> Reply:
        request = replace(self._adjust(request), task=self._context.task.worker, task_name=self._context.task.name)
        if not self._model.takes_pictures or self.mode(request.executing) == "text":
            request = replace(request, messages=without_pictures(request.messages))
        texts = [text for message in request.messages for text in (message.content, *map(call_text, message.calls))]
        tokens = sum(map(estimate_tokens, texts)) + function_tokens(request.functions)
        tokens += PICTURE_TOKENS * len(pictures_in(request.messages))
        request = replace(request, on_text=self._show, on_lost=partial(self._lost, request.ability), on_wait=self._wait)
        asking = ASKED_IN.set(self._context)
        try:
            with self._context.reserve(self._model, tokens):
                self.last = await self._model.complete(request)
        except ModeChanged as change:
            self.usage += change.usage
            raise
        finally:
            ASKED_IN.reset(asking)
            self._show("")
        self.usage += self.last.usage
        return self.last

    def _wait(self, text: str) -> None:
        self._context.log.record(ev.Waiting(task=self._context.task.id, text=text))

    def _lost(self, ability: str, usage: Usage) -> None:
        """The request's own reservation is still held, and now stands for its retry."""
        self._context.log.record(ev.Spent(task=self._context.task.id, ability=ability, usage=usage))
        with self._context.reserve(self._model, 0):
            pass


class Recorded(Metered):
    """For calls whose replies are no part of a conversation: each is recorded as it ends."""

    async def complete(self, request: Request) -> Reply:
        while True:
            try:
                with suppress(ModeChanged):
                    return await super().complete(request)
            finally:
                if self.usage.calls:
                    usage, self.usage = self.usage, Usage()
                    self._context.log.record(ev.Spent(task=self._context.task.id, ability=request.ability, usage=usage))


def function_tokens(functions: Sequence[Function]) -> int:
    return sum(map(_tokens_of, functions))


@by_identity
def _tokens_of(function: Function) -> int:
    return estimate_tokens(json.dumps([function.name, function.description, function.parameters]))
