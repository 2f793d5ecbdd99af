"""The run's side of a `work` call. The journal, the tools and the models belong to the run's own event loop."""

import asyncio
import hashlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from branchwork.acp_client.program import TurnFailed
from branchwork.agents.context import AgentContext
from branchwork.agents.conversation.metering import Recorded
from branchwork.agents.conversation.tool_calls import needs_approval, run_tool
from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.messages import Call, Reply, Usage
from branchwork.data_structure.questions import Pause, approval
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip
from branchwork.errors import BranchworkError, ProviderError, ToolError
from branchwork.models.base import Request
from branchwork.own_errors import is_own, pause_for
from branchwork.tools.run_tools import ASK_HUMAN, RECALL
from branchwork.workspace.writing import Writing

T = TypeVar("T")

_MOST_REPORTS = 10_000
_REPORT = 20_000


class Session:
    """`pause` is what the work has met that must pause the run, if anything."""

    def __init__(self, context: AgentContext) -> None:
        self.context = context
        self.model = _Model(self)
        self.tools = {name: tool for name, tool in context.tools.items() if tool not in (RECALL, ASK_HUMAN)}
        self.pause: Pause | BranchworkError | None = None
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()
        self._pending: set[Future[Any]] = set()
        self._open, self._reports, self._calls = True, 0, 0

    def close(self) -> None:
        self._open = False
        for pending in list(self._pending):
            pending.cancel()
        self.context.workspace.touch()

    async def soon(self, action: Callable[[], Awaitable[T]]) -> T:
        """Await something on the run's loop, from any loop."""
        return await asyncio.wrap_future(self._submit(action))

    def now(self, action: Callable[[], None]) -> None:
        """Call something in the run's thread, from any thread."""

        async def there() -> None:
            action()

        if threading.current_thread() is self._thread:
            self._require_open()
            action()
        else:
            self._submit(there).result()

    def _submit(self, action: Callable[[], Awaitable[T]]) -> Future[T]:
        async def there() -> T:
            self._require_open()
            try:
                return await action()
            except (Pause, ProviderError) as error:
                self.pause = error
                raise
            except Exception as error:
                if is_own(error) and not isinstance(error, TurnFailed):
                    self.pause = pause_for(error)
                raise

        self._require_open()
        future = asyncio.run_coroutine_threadsafe(there(), self._loop)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def _require_open(self) -> None:
        if not self._open:
            raise asyncio.CancelledError("the attempt is over")

    def require_budget(self) -> None:
        try:
            with self.context.reserve(self.model, 0):
                pass
        except Pause as pause:
            self.pause = pause
            raise

    def progress(self, text: str, detail: str = "") -> None:
        context, task = self.context, self.context.task.id
        context.workspace.touch()
        self._reports += 1
        if self._reports > _MOST_REPORTS:
            context.log.warn(f"subtask {task} reported progress over {_MOST_REPORTS:,} times; the rest is not kept")
        else:
            context.log.record(ev.Progressed(task=task, text=clip(text, _REPORT), detail=clip(detail, _REPORT)))

    def spend(self, usage: Usage) -> None:
        """The report that passes the budget is let through, since it is often the last thing that the work does."""
        try:
            self.require_budget()
        finally:
            self.record(usage)

    def record(self, usage: Usage) -> None:
        self.context.log.record(ev.Spent(task=self.context.task.id, ability=self.context.ability, usage=usage))

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        context, tool, call = self.context, self.tools[name], Call(id="", name=name, arguments=arguments)
        task, text = context.task, call_text(call)
        self._calls += 1
        if needs_approval(context, tool):
            # Work that paused for this question starts anew, and must then find its answer.
            which = f"{task.worker} {task.repairs} {task.failed_attempts} {self._calls} {text}"
            key = hashlib.sha256(which.encode(errors="replace")).hexdigest()[:16]
            if refused := await approval(context.ask_person, task.id, key, text):
                raise ToolError(refused)
        self.progress(text)
        result = await run_tool(context, tool, call)
        self.progress(f"{name} {'returned' if result.ok else 'failed'}", result.output)
        if not result.ok:
            raise ToolError(result.output)
        return result.output


class _Model(Recorded):
    """It can be called from any event loop."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.context, session.context.model)
        self._session = session

    async def complete(self, request: Request) -> Reply:
        return await self._session.soon(partial(self._complete, request))

    async def _complete(self, request: Request) -> Reply:
        context = self._session.context
        async with context.workspace.writing(context.task.id, Writing("model")):
            return await super().complete(request)
