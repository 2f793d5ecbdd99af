"""What an agent's `work` method is given. All of this is public."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from branchwork.agents.briefing.sections import values_for
from branchwork.agents.external.work_session import Session
from branchwork.data_structure.messages import Message, Usage
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.tree import Tree
from branchwork.models.base import Request
from branchwork.workspace.workspace import Workspace


@dataclass(frozen=True)
class Task:
    """The subtask to do. `attempt` counts from 1, and `item` is None outside a `for_each`."""

    id: str
    name: str
    goal: str
    milestones: tuple[Milestone, ...]
    attempt: int
    item: Any

    @classmethod
    def of(cls, tree: Tree, task: Subtask) -> Self:
        return cls(task.id, task.name, task.goal, task.milestones, task.attempts, tree.item(task))


class WorkContext:
    """It serves one attempt, from any thread or event loop. After that, using it raises `asyncio.CancelledError`."""

    def __init__(self, session: Session, prompt: str, workspace: Workspace, diff: str = "") -> None:
        context = session.context
        self._session = session
        self.workspace: Path = workspace.folder.root
        """The folder to work in, which may be a copy. It is not the process's current folder."""
        self.goal: str = context.tree.root.goal
        self.prompt = prompt
        """The subtask with its milestones, earlier results and last failure, in words for a model."""
        self.failure: str = context.conversation.briefing.get("failure", "")
        """The evidence against the last attempt, or "" if there was none."""
        self.judging: bool = context.stage == "judge"
        """Whether it is to judge the subtask, and not to do it."""
        self.diff = diff
        """What the subtask has changed, for an agent that judges it."""
        self.tools: Mapping[str, Callable[..., Awaitable[str]]] = {
            name: partial(self._call, name) for name in session.tools
        }
        """Each takes the tool's arguments as keywords, and raises ToolError if it fails."""

    @cached_property
    def results(self) -> dict[str, Any]:
        """The whole results of the subtasks that this one depends on, by name. Typed ones are JSON values."""
        context = self._session.context
        return values_for(context.tree, context.task)

    async def ask(self, prompt: str | Sequence[Message]) -> str:
        """The reply of the agent's model, within the run's budget."""
        messages = [Message(role="user", content=prompt)] if isinstance(prompt, str) else prompt
        reply = await self._session.model.complete(Request(self._session.context.ability, tuple(messages)))
        return reply.message.content

    def progress(self, text: str, detail: str = "") -> None:
        """Say what is happening, in the journal and on the page. The evaluator reads the last of these."""
        self._session.now(partial(self._session.progress, str(text), str(detail)))

    def spend(self, usage: Usage) -> None:
        """Count what another client used. If the budget was used up before this, the work ends and the run pauses."""
        self._session.now(partial(self._session.spend, usage))

    async def _call(self, name: str, /, **arguments: Any) -> str:
        return await self._session.soon(partial(self._session.call, name, arguments))
