"""A run's events as an editor shows them: the tree as its plan, tool calls, each subtask's diff, and the ending."""

import asyncio
import re
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import islice
from typing import Any, Literal

import acp
from acp import schema

from branchwork.config.settings import Settings
from branchwork.data_structure.result import Result, walk
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, encodable, one_line
from branchwork.report.checks_under_way import checks_under_way
from branchwork.report.prose import contained
from branchwork.report.wording import details, title, words_for
from branchwork.serving.acp_ending import ending
from branchwork.serving.mcp_runs import cause
from branchwork.workspace.history.snapshots import Snapshots

COMMANDS = {
    "review": ("Hunt for faults in the uncommitted work", "what the change is for"),
    "backlog": ("Work through a Markdown task list", "its file, such as tasks.md"),
    "skip": ("Drop a subtask, and go on without it", "its id, such as 2.1"),
    "resume": ("Go on with the run as it is", ""),
}

_MOST_ENTRIES = 200
_MOST_DIFFS = 50
_SHOWN = 10_000
_LONG_CHECK_SECONDS = 2
_KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "list_files": "search",
    "search_files": "search",
    "write_file": "edit",
    "edit_file": "edit",
    "shell": "execute",
    "python": "execute",
    "fetch_url": "fetch",
}
_STATUSES: dict[str, Literal["in_progress", "completed"]] = {
    "doing": "in_progress",
    "split": "in_progress",
    "done": "completed",
}
_TOLD = (
    *(ev.Checked, ev.AttemptFailed, ev.TaskFailed, ev.Verified, ev.Warned, ev.Progressed),
    *(ev.HuntEnded, ev.SentBack, ev.Noted, ev.Committed, ev.Blocked, ev.Dropped),
)


class Updates:
    """Events come in a plain call, so their updates wait in a queue. `run` is the last run that it has heard of."""

    def __init__(self, editor: acp.Client, session: str, settings: Settings) -> None:
        self.run = ""
        self._editor, self._session, self._settings = editor, session, settings
        self._queue: asyncio.Queue[Any] = asyncio.Queue()
        self._plan: list[schema.PlanEntry] = []
        self._running: dict[str, str] = {}
        self._state: RunState | None = None

    @asynccontextmanager
    async def flowing(self) -> AsyncIterator[None]:
        """The protocol wants every update of a turn sent before its response."""
        sending = asyncio.create_task(self._send())
        watching = asyncio.create_task(self._show_long_checks())
        try:
            yield
            watching.cancel()
            await asyncio.wait([watching])
            while self._running:
                self.settle(self._running.popitem()[1], False)
            await self.sent()
        finally:
            watching.cancel()
            sending.cancel()

    async def sent(self) -> None:
        await self._queue.join()

    def on_event(self, event: ev.Event, state: RunState) -> None:
        self.run, key, task = state.id, f"{state.id}-{event.seq}", state.tree.tasks.get(event.task)
        self._state, put = state, self._queue.put_nowait
        match event:
            case ev.CallStarted():
                self._running[event.task] = key
                put(_call(key, event.summary, _KINDS.get(event.name, "other"), "in_progress"))
            case ev.CallFinished() if event.task in self._running:
                self.settle(self._running.pop(event.task), event.ok, event.output)
            case ev.TaskDone() | ev.TaskFailed() if task and not task.children:
                before, after = state.snapshots_before.get(task.id), state.snapshots_after.get(task.id)
                if before and after and before != after:
                    put(partial(self._diff, key, f"Changes in {title(task)}", before, after))
        if isinstance(event, _TOLD):
            words = words_for(event)
            name = words.title if event.task == ROOT else f"{event.task}: {words.title}"
            put(_call(key, name, "other", "failed" if words.tone == "bad" else "completed", words.body))
        tasks = (each for each in state.tree.walk() if each.id != ROOT and not each.deleted)
        if (plan := [_entry(each) for each in islice(tasks, _MOST_ENTRIES)]) != self._plan:
            self._plan = plan
            put(schema.AgentPlanUpdate(session_update="plan", entries=plan))

    def note(self, text: str) -> None:
        content = schema.TextContentBlock(type="text", text=f"{contained(text)}\n\n")
        self._queue.put_nowait(schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=content))

    def settle(self, key: str, ok: bool, output: str = "") -> None:
        update = schema.ToolCallProgress(
            session_update="tool_call_update",
            tool_call_id=key,
            status="completed" if ok else "failed",
            content=[text_content(output)] if output else None,
        )
        self._queue.put_nowait(update)

    def conclude(self, run: Result) -> None:
        self._queue.put_nowait(commands(paused=run.status == "paused"))
        content = schema.TextContentBlock(type="text", text=ending(run))
        self._queue.put_nowait(schema.AgentMessageChunk(session_update="agent_message_chunk", content=content))

    async def _show_long_checks(self) -> None:
        """Each is a call in progress until it is over. Its verdict follows as any other."""
        shown: dict[tuple[str, str], str] = {}
        self._state = None
        try:
            while True:
                await asyncio.sleep(_LONG_CHECK_SECONDS)
                now = self._checks()
                for over in shown.keys() - now:
                    self.settle(shown.pop(over), True)
                for task, words in now - shown.keys():
                    key = shown[task, words] = f"{self.run}-check-{secrets.token_hex(4)}"
                    name = words if task == ROOT else f"{task}: {words}"
                    self._queue.put_nowait(_call(key, name, "execute", "in_progress"))
        finally:
            for key in shown.values():
                self.settle(key, True)

    def _checks(self) -> set[tuple[str, str]]:
        return set(checks_under_way(self._state).items()) if self._state else set()

    async def _send(self) -> None:
        while True:
            item = await self._queue.get()
            try:
                update = await asyncio.to_thread(item) if callable(item) else item
                await self._editor.session_update(self._session, update)
            except Exception as error:  # The turn waits for this queue, so it must go on.
                print(f"An update did not reach the editor: {cause(error)}", file=sys.stderr)
            finally:
                self._queue.task_done()

    def _diff(self, key: str, name: str, before: str, after: str) -> schema.ToolCallStart:
        root = self._settings.workspace
        texts = list(islice(Snapshots(self._settings.home, root).texts(before, after), _MOST_DIFFS + 1))
        more = f" (the first {_MOST_DIFFS} files)" if len(texts) > _MOST_DIFFS else ""
        call = _call(f"{key}-diff", name + more, "edit", "completed")
        call.content = [
            schema.FileEditToolCallContent(type="diff", path=encodable(str(root / path)), old_text=old, new_text=new)
            for path, old, new in texts[:_MOST_DIFFS]
        ]
        return call


def commands(paused: bool = False) -> schema.AvailableCommandsUpdate:
    offered = [
        schema.AvailableCommand.model_validate(
            {"name": name, "description": what, "input": {"hint": hint} if hint else None}
        )
        for name, (what, hint) in COMMANDS.items()
        if paused or name != "resume"
    ]
    return schema.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=offered)


def text_content(text: str) -> schema.ContentToolCallContent:
    """In a fence, since editors read Markdown."""
    text = clip(text, _SHOWN)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    block = schema.TextContentBlock(type="text", text=f"{fence}\n{text}\n{fence}")
    return schema.ContentToolCallContent(type="content", content=block)


def plan_in_words(run: Result) -> str:
    tasks = ("\n  ".join([title(task), *details(task)]) for task in walk(run.tasks) if not task.deleted)
    return "\n".join([*tasks, *(f"Assumption {each.line()}" for each in run.assumption_details)])


def _call(
    key: str, name: str, kind: schema.ToolKind, status: schema.ToolCallStatus, body: str = ""
) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        session_update="tool_call",
        tool_call_id=key,
        title=one_line(name, 200),
        kind=kind,
        status=status,
        content=[text_content(body)] if body else None,
    )


def _entry(task: Subtask) -> schema.PlanEntry:
    """The protocol's plan is flat, and nothing in it can fail, so the id and the words say the rest."""
    fate = f" ({task.status})" if task.status in ("failed", "skipped") else ""
    return schema.PlanEntry(content=title(task) + fate, priority="medium", status=_STATUSES.get(task.status, "pending"))
