"""Agents that have answered, and whose programs are left running in case there is more to say to them.

Any agent can be prompted again, whereas only some can load a session into a new process.
"""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from branchwork.acp_client.connection import Conversation


@dataclass
class LiveAgent:
    """Closing `stack` ends its program. `knows` stands for where it works and what it has been told."""

    conversation: "Conversation"
    stack: AsyncExitStack
    knows: object = None


class IdleAgents:
    """By the `seq` of the run's conversation. Whoever takes one out must put it back or close it."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._agents: dict[int, LiveAgent] = {}

    def __bool__(self) -> bool:
        return bool(self._agents)

    async def put(self, seq: int, agent: LiveAgent) -> None:
        other, self._agents[seq] = self._agents.get(seq), agent
        if other:
            await self._close(other)

    async def take(self, seq: int, knows: object) -> LiveAgent | None:
        """One that knows something else is of no more use."""
        agent = self._agents.pop(seq, None)
        if agent and agent.knows != knows:
            await self._close(agent)
            return None
        return agent

    async def close(self, but: Collection[int] = ()) -> None:
        over = [self._agents.pop(seq) for seq in self._agents.keys() - but]
        await asyncio.gather(*map(self._close, over))

    async def _close(self, agent: LiveAgent) -> None:
        await agent.stack.aclose()
        for note in agent.conversation.lodging.news():
            self._notify(note)
