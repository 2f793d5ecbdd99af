"""A turn of an ACP agent within a run: what it may do when it asks, and what is kept of what it does."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from branchwork.acp_client.idle import IdleAgents, LiveAgent
from branchwork.acp_client.lodging import Lodging, lodge
from branchwork.acp_client.program import Action, Crashed, Program
from branchwork.agents.context import RunContext
from branchwork.agents.external.handout import hand_out
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.questions import Pause, approval
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import ToolError
from branchwork.models.backoff import Backoff
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.writing import Writing

_WRITES = ("edit", "delete", "move")
_LOOKS = ("read", "search", "think")
_CLOSED = "These files hold secrets, so they look empty to you and cannot be changed:"


@dataclass(frozen=True)
class Thread:
    """A turn's place in the run's conversation `seq`.

    An agent that knows what came `before` is told only the `follow_up`. `after` is what it knows once it has answered.
    """

    seq: int
    follow_up: str
    before: object
    after: object


@dataclass
class AcpTurn:
    """`workspace` is where the agent works, which may be a copy of the context's."""

    context: RunContext
    task: str
    workspace: Workspace
    writing: Writing = field(init=False, default_factory=lambda: Writing("program"))
    record: Callable[[str, str], None]
    spend: Callable[[Usage], None]
    lodging: Lodging = field(init=False)
    _asked: int = 0

    async def take(self, program: Program, prompt: str, thread: Thread | None = None) -> str:
        """The agent's answer. With a `thread`, its program stays for the next turn of that conversation."""
        idle = self.context.idle_agents
        agent = await idle.take(thread.seq, (self.workspace, thread.before)) if thread else None
        if agent and thread:
            try:
                return await self._say(agent, thread.follow_up, thread)
            except Crashed as crash:
                self.report(f"{program.name} starts a new session, and is told everything again.", str(crash))
        return await self._say(*await self._start(program, prompt), thread)

    async def _start(self, program: Program, prompt: str) -> tuple[LiveAgent, str]:
        """A new session, and the prompt with what the agent must know of its place."""
        from branchwork.acp_client.connection import converse

        context = self.context
        async with AsyncExitStack() as stack:
            self.lodging = stack.enter_context(lodge(program, context.settings, self.workspace))
            handout = hand_out(context.log.state, self.task, self.lodging.temp / "handout")
            conversation = await stack.enter_async_context(converse(self.lodging, handout.variables))
            if conversation.outdated:
                context.log.warn(conversation.outdated)
            if conversation.account:
                self.report(f"{program.name} bills this account: {conversation.account}", "")
            closed = self.lodging.closed and f"{_CLOSED} {self.lodging.closed}"
            prompt = "\n\n".join(filter(None, [prompt, self.lodging.advice, closed, handout.words]))
            return LiveAgent(conversation, stack.pop_all()), prompt

    async def _say(self, agent: LiveAgent, text: str, thread: Thread | None) -> str:
        from branchwork.acp_client.turn import take_turn

        context, self.lodging = self.context, agent.conversation.lodging
        try:
            async with agent.stack:
                backoff = Backoff(context.interrupted)
                answer = await take_turn(agent.conversation, self._moved(text), self, context.settings, backoff)
                if thread:
                    self.lodging.end_turn()
                    kept = LiveAgent(agent.conversation, agent.stack.pop_all(), (self.workspace, thread.after))
                    await context.idle_agents.put(thread.seq, kept)
                return answer
        finally:
            context.workspace.touch()
            for note in self.lodging.news():
                context.log.warn(note)

    def report(self, text: str, detail: str) -> None:
        """The driver lets a step in flight finish, and an agent that goes round in circles never would."""
        self.record(text, detail)
        state = self.context.log.state
        if (limit := state.limits.max_time) is not None and state.seconds >= limit:
            raise _reached(f"{limit:g} seconds", "--max-time")

    def wait(self, text: str) -> None:
        self.context.log.record(ev.Waiting(task=self.task, text=text))

    def afford(self, usage: Usage) -> None:
        self.context.afford(usage)

    async def refusal(self, action: Action) -> str | None:
        try:
            self._check_stays_in_copy(action)
            for path in action.paths if action.kind != "execute" else ():
                self._check(path, writes=action.kind in _WRITES)
        except ToolError as error:
            refused: str | None = str(error)
        else:
            refused = await self._ask(action) if self._needs_approval(action) else None
        if refused:
            self.report(f"Refused {one_line(action.text, 200)}", refused)
        return refused

    def _moved(self, text: str) -> str:
        """With the real workspace's path changed to the agent's folder. Only bubblewrap shows a copy at that path."""
        here, real = str(self.lodging.folder), str(self.context.settings.workspace.resolve())
        return re.sub(rf"(?<![\w.-])(?:{re.escape(here)}|{re.escape(real)})(?![\w-]|\.\w)", lambda _: here, text)

    def _check_stays_in_copy(self, action: Action) -> None:
        """Our file tools would take such a path to mean the copy, but the agent's own do not."""
        is_free = action.kind == "execute" and not self.workspace.sandbox.confines
        named = [action.text] if is_free else action.paths if action.kind in _WRITES else ()
        if any(self._moved(text) != text for text in named):
            raise ToolError(f"that is in the real workspace, and you work in a copy: {self.lodging.folder}")

    def _check(self, path: str, writes: bool) -> None:
        """A file that it names is held to the rules of our own file tools, but it may use its temporary folder."""
        place, folder = Path(os.path.normpath(self.lodging.folder / path)), self.workspace.folder
        confined = self.workspace.sandbox.confines
        if writes and not self.lodging.is_scratch(place):
            folder.writable(path)
        # What it can read elsewhere is for the sandbox to say, if there is one.
        elif place.is_relative_to(self.lodging.folder) or not (self.lodging.is_scratch(place) or confined):
            folder.resolve(path)

    def _needs_approval(self, action: Action) -> bool:
        checked = action.kind in _WRITES and bool(action.paths)
        unconfined = self.workspace.sandbox.kind == "unavailable" and not checked
        return action.kind not in _LOOKS and (self.context.settings.approve or unconfined)

    def follow(self, call: str, action: Action, over: bool) -> None:
        if action.kind not in _LOOKS:
            self.writing.follow(call, action.paths if action.kind in _WRITES else (), over)

    async def _ask(self, action: Action) -> str | None:
        # A turn that paused for this question starts anew, perhaps in another copy, and must then find its answer.
        task, text = self.context.log.state.tree[self.task], action.text.replace(str(self.lodging.folder), ".")
        self._asked += 1
        same = text.replace(str(self.lodging.temp), "")
        which = f"{task.id} {task.repairs} {task.failed_attempts} {task.submitted} {self._asked} {same}"
        which += f" {task.attempt.follow_ups}" if task.attempt and task.attempt.follow_ups else ""
        key = hashlib.sha256(which.encode(errors="replace")).hexdigest()[:16]
        return await approval(self.context.ask_person, task.id, key, clip(text, 100_000))


async def dismiss_idle(agents: IdleAgents, state: RunState) -> None:
    """End the programs whose conversation cannot go on."""
    if agents:
        going_on = [each for task in state.tree.workers() for each in task.conversations.values()]
        # Findings may take up an attempt that has submitted.
        at_rest = (task for task in state.tree.workers() if task.submitted and task.status in ("doing", "done"))
        going_on += [task.last_attempt for task in at_rest if task.last_attempt]
        going_on += [state.refinement.conversation] if state.refinement else []
        await agents.close(but={each.seq for each in going_on})


def _reached(budget: str, flag: str) -> Pause:
    return Pause("budget", f"the budget of {budget} is reached; resume with a higher {flag}")
