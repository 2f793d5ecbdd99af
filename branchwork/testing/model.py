"""A scripted model in this process."""

import asyncio
import json

from branchwork.config.settings import Price
from branchwork.data_structure.messages import CallMode, Reply, Usage
from branchwork.models import prices
from branchwork.models.base import Request
from branchwork.models.loose_json import dumps
from branchwork.models.reply import read_reply, render
from branchwork.models.wire import chat
from branchwork.models.wire.base import Output, RawCall
from branchwork.testing.script import Player, Raw, Script, Seen, tokens


class ScriptedModel:
    """A `Model` whose prompts and replies pass through the same call modes as a real one's.

    `script` is a list of replies, or a function from a `Seen` to a reply. What it raises reaches the caller.
    """

    name = "scripted"
    window_is_a_guess = takes_pictures = takes_prefill = lacks_tools = False

    def __init__(
        self,
        script: Script,
        *,
        mode: CallMode = "tools",
        context_window: int = 32_000,
        latency: float = 0,
        price: Price | None = None,
    ) -> None:
        self._player = Player(script)
        self.requests = self._player.requests
        self.context_window = context_window
        self._mode, self._latency = mode, latency
        self._pricing = prices.fixed(price) if price else prices.unknown

    def mode(self, executing: bool) -> CallMode:
        return self._mode

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self._pricing(prices.Tokens(prompt_tokens, completion_tokens))

    async def complete(self, request: Request) -> Reply:
        body = chat.build(render(request, self._mode, continues=False), {}, None)
        names = [function.name for function in request.functions]
        seen = Seen(names, body["messages"], ability=request.ability, task=request.task, task_name=request.task_name)
        answer = self._player.answer(seen)
        if isinstance(answer, Raw):
            raise TypeError("A Raw reply is an HTTP response, so it needs a ScriptedServer")
        await asyncio.sleep(self._latency)
        content, calls = answer
        raw = tuple(RawCall(call.name, json.dumps(call.arguments)) for call in calls)
        sent, received = tokens(len(dumps(body))), tokens(len(content) + sum(len(c.name + c.arguments) for c in raw))
        usage = Usage(calls=1, prompt_tokens=sent, completion_tokens=received, cost=self.cost(sent, received))
        return read_reply(Output(content, raw), request, self._mode, usage, model=self.name)
