"""What an MCP client may do with the runs of one workspace, under the settings that the server was started with."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from branchwork.config.sources import Loaded, storable
from branchwork.config.stored import digests
from branchwork.data_structure.inputs import UnderReview
from branchwork.data_structure.plan import MAX_MILESTONES, MAX_TEXT, Plan
from branchwork.data_structure.questions import Response
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, encodable, one_line, printable
from branchwork.errors import BranchworkError, ToolError, UsageError
from branchwork.journal.records import Records
from branchwork.launch import resume, start
from branchwork.report.checks_under_way import with_checks_under_way
from branchwork.report.silence import silence
from branchwork.serving.mcp_state import state_of
from branchwork.serving.task_lists import task_list_in
from branchwork.workflow import change_review, ending, runner, skipping
from branchwork.workflow.options import Options

_SETTLE_SECONDS = 2.0
_LONGEST_WAIT = 50.0  # Clients give a call up after 60 seconds.
_POLL_SECONDS = 0.05
# A run keeps its own settings, so by picking a run a client could otherwise pick these.
_POWERS = (
    "agent_folders",
    *("sandbox", "allow_net", "allow_domains", "pass_env", "allow_read", "approve", "web", "allow_hosts", "agent"),
    *("plugins", "prompts", "functions", "mcp", "mcp_servers", "base_url", "providers", "temporal", "task_queue"),
)

RunId = Annotated[str, Field(min_length=1, max_length=64)]
Words = Annotated[str, Field(max_length=MAX_TEXT)]
Goal = Annotated[Words, Field(description="What should be achieved, with all that is needed to do it.")]
Checks = Annotated[
    Sequence[str],
    Field(max_length=MAX_MILESTONES, description="Shell commands that must exit 0 for the run to count as done."),
]
EachChecks = Annotated[
    Sequence[str], Field(max_length=MAX_MILESTONES, description="Shell commands that must exit 0 after every item.")
]
ListFile = Annotated[str, Field(max_length=1_000, description="Its path in the workspace, such as tasks.md.")]
BranchName = Annotated[
    str, Field(max_length=200, description="Work apart, and commit each verified subtask to this git branch.")
]
TaskId = Annotated[str, Field(max_length=200, description="A subtask's id, such as 2.1.")]
Purpose = Annotated[Words, Field(description="What the change is for. By default its commit messages say.")]
Base = Annotated[
    str, Field(max_length=500, description="Test all since HEAD left this ref. By default, the uncommitted work.")
]
Fix = Annotated[bool, Field(description="Go on to mend the faults. Otherwise no file is changed.")]
Wait = Annotated[float, Field(ge=0, le=300, description="Wait this long, up to 50, for the run to end, pause or ask.")]
Change = Annotated[Words, Field(description="What should change, in words.")]
QuestionId = Annotated[str, Field(max_length=200)]
Answer = Annotated[Words, Field(description="The answer. To a review: feedback, or nothing to accept.")]


@dataclass
class _Drive:
    """A run in this process. `begun` is set by its first event, or by its end."""

    task: asyncio.Task[None] = field(init=False)
    begun: asyncio.Event = field(default_factory=asyncio.Event)
    notice: str = ""
    error: str = ""


def cause(error: BaseException) -> str:
    text = str(error) if isinstance(error, BranchworkError | ToolError) else f"{type(error).__name__}: {error}"
    return printable(clip(text, 2_000))


class ServedRuns:
    """Runs get no `Human`: a question pauses the run, which leaves it free for a person to resume and approve.

    A client reads the docstrings and annotations of the methods that are its tools.
    """

    def __init__(self, records: Records, loaded: Loaded, flags: Mapping[str, Any], trust: bool) -> None:
        self._records, self._loaded, self._trust = records, loaded, trust
        self._settings = loaded.settings
        self._flags = {**flags, "workspace": self._settings.workspace, "home": self._settings.home}
        self._digests = digests(self._settings)
        self._drives: dict[str, _Drive] = {}

    async def start_goal(self, goal: Goal, checks: Checks = (), branch: BranchName = "") -> dict[str, Any]:
        """Start work on a goal in the background, and return its run_id. One run works at a time."""
        return await self._start(goal, checks, branch=branch)

    async def start_backlog(
        self, file: ListFile, check_each: EachChecks = (), branch: BranchName = ""
    ) -> dict[str, Any]:
        """Work through the open items of a Markdown task list, past any that fail, and tick those that pass."""
        if self._settings.approve:  # A list can hold checks too.
            raise UsageError("this server has a person approve each command, so only a person can give it a backlog")
        plan = runner.plan_for(task_list_in(self._settings, file), check_each=check_each)
        return await self._start(plan, (), branch=branch)

    async def review(
        self, goal: Purpose = "", base: Base = "", checks: Checks = (), fix: Fix = False
    ) -> dict[str, Any]:
        """Start a hunt for faults in a git branch or in uncommitted work. get_run gives its findings."""
        given = (goal.strip() or None, base or None, fix, self._settings)
        goal, change = await asyncio.to_thread(change_review.goal_and_change, *given)
        return await self._start(goal, checks, change)

    async def get_run(self, run_id: RunId, wait_seconds: Wait = 0) -> dict[str, Any]:
        """Read a run's status, subtasks, milestones, findings, open questions and answer."""
        wait_seconds = min(wait_seconds, _LONGEST_WAIT)
        deadline = time.monotonic() + wait_seconds
        drive = self._drives.get(run_id)
        if drive:
            await asyncio.wait([drive.task], timeout=wait_seconds)
            if not drive.begun.is_set():
                return {"run_id": run_id, "status": "starting", "message": drive.notice}
        state = self._state(run_id)
        while state.status == "running" and not state.waits_for_person and time.monotonic() < deadline:
            if not self._records.is_driven(state.id):
                break
            await asyncio.sleep(4 * _POLL_SECONDS)
            self._records.catch_up(state)
        result = with_checks_under_way(self._records.result(state), state)
        more = {"error": drive.error} if drive and drive.error else {}
        if result.status == "running":
            more["notice"] = (drive and drive.notice) or silence(self._records.home, state)
        return state_of(result) | more

    async def list_runs(self, limit: Annotated[int, Field(ge=1, le=100)] = 20) -> dict[str, Any]:
        """List the runs in this workspace, newest first."""
        return {
            "runs": [
                {
                    "run_id": run.id,
                    "status": run.status,
                    "undone": run.undone,
                    "goal": one_line(run.goal, 200),
                    "started": datetime.fromtimestamp(run.started, UTC).isoformat(timespec="seconds"),
                }
                for run in self._records.runs(self._settings.workspace, limit)
            ]
        }

    async def steer_run(self, run_id: RunId, message: Change) -> dict[str, Any]:
        """Have the plan of an unfinished run changed."""
        state = self._ours(run_id)
        heard = self._records.steer(state.id, message)
        return {"run_id": state.id, "message": "The run will read it now." if heard else "It is kept for resume_run."}

    async def skip_subtask(self, run_id: RunId, task: TaskId) -> dict[str, Any]:
        """Drop a subtask that is not done, so that the run can go on without it. Do so only if the user wants it."""
        state = self._ours(run_id)
        at_work = skipping.skip(self._records, state.id, encodable(task).strip())
        return {"run_id": state.id, "message": f"It is dropped.{'' if at_work else ' resume_run does what is left.'}"}

    async def answer_question(self, run_id: RunId, question_id: QuestionId, text: Answer = "") -> dict[str, Any]:
        """Answer an open question or plan review, and go on. Approvals are for a person."""
        state = self._ours(run_id)
        question = state.questions.get(question_id)
        if question is None:
            raise UsageError(f"run {state.id} has no open question {question_id!r}; get_run lists those that it has")
        if question.kind == "approve":
            raise UsageError(f"approvals are for a person: ask the user to run `branchwork resume {state.id}`")
        if question.kind == "ask" and not text.strip():
            raise UsageError("the answer is empty: give it in `text`")
        response = Response(action="reply", text=encodable(text)) if text.strip() else Response(action="accept")
        self._records.respond(state.id, question_id, response)
        if drive := self._drives.get(state.id):
            await asyncio.wait([drive.task], timeout=_SETTLE_SECONDS)
        if self._records.is_driven(state.id):
            return self._status(state.id) | {"message": "The answer is kept. If the run pauses, call resume_run."}
        return self._status(state.id) if self._state(state.id).ended else await self.resume_run(state.id)

    async def pause_run(self, run_id: RunId) -> dict[str, Any]:
        """Pause a run once its calls in flight are back."""
        run_id = self._state(run_id).id
        self._records.pause(run_id)
        return await self._settled(run_id)

    async def resume_run(self, run_id: RunId) -> dict[str, Any]:
        """Go on with a paused or interrupted run, in the background."""
        state = self._ours(run_id)
        if state.ended:
            raise UsageError(f"run {state.id} has ended ({state.status}); start_goal starts another")
        return await self._launch(state.id, lambda options: resume(state.id, self._flags, options, self._trust))

    async def cancel_run(self, run_id: RunId) -> dict[str, Any]:
        """End a run as failed. Files that it changed stay as they are."""
        if (drive := self._drives.get(run_id)) and not drive.begun.is_set():
            drive.task.cancel()
            await asyncio.wait([drive.task])
            if not self._records.journal.runs(prefix=run_id, limit=1):
                return {"run_id": run_id, "status": "failed", "message": "It was cancelled before it began."}
        run_id = self._state(run_id).id
        ending.cancel(self._records, run_id)
        return await self._settled(run_id)

    async def close(self) -> None:
        tasks = [drive.task for drive in self._drives.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _start(
        self, goal: str | Plan, checks: Sequence[str], change: UnderReview | None = None, branch: str = ""
    ) -> dict[str, Any]:
        if checks and self._settings.approve:
            # Checks count as the user's own, which run unasked.
            raise UsageError("this server has a person approve each command, so it takes no checks; put them in words")
        plan, run_id = runner.plan_for(goal, checks), runner.new_run_id()
        extras = partial(replace, under_review=change, branch=branch or None)
        return await self._launch(run_id, lambda options: start(plan, self._loaded, extras(options), run_id))

    async def _launch(self, run_id: str, go: Callable[[Options], Awaitable[object]]) -> dict[str, Any]:
        """Wait a moment for the run to begin, so that most reasons why it cannot are this call's error."""
        for other, drive in list(self._drives.items()):
            if not drive.task.done() and drive.begun.is_set() and self._state(other).status != "running":
                await asyncio.wait([drive.task])  # It has stopped, and is closing its tools.
        if busy := next((other for other, drive in self._drives.items() if not drive.task.done()), None):
            raise UsageError(f"run {busy} is at work in this workspace; wait for it with get_run, or pause it")
        if changed := [path for path, digest in digests(self._settings).items() if self._digests[path] != digest]:
            raise UsageError(f"{changed[0]} changed after this server began; a person must read it and restart")
        drive = self._drives[run_id] = _Drive()

        def notify(text: str) -> None:
            drive.notice = printable(one_line(text, 500))
            print(drive.notice, file=sys.stderr)

        def on_event(*_: object) -> None:
            drive.notice = ""
            drive.begun.set()

        async def work() -> None:
            try:
                await go(Options(on_event=on_event, notify=notify))
            except Exception as error:
                drive.error = cause(error)
                notify(drive.error)
            finally:
                drive.begun.set()

        drive.task = asyncio.create_task(work())
        try:
            await asyncio.wait_for(drive.begun.wait(), _SETTLE_SECONDS)
        except TimeoutError:
            return {"run_id": run_id, "status": "starting"}
        if drive.error:
            raise UsageError(drive.error)
        return self._status(run_id)

    async def _settled(self, run_id: str) -> dict[str, Any]:
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._records.is_driven(run_id):
            if time.monotonic() > deadline:
                return self._status(run_id) | {"message": "It is stopping; wait for it with get_run."}
            await asyncio.sleep(_POLL_SECONDS)
        return self._status(run_id)

    def _status(self, run_id: str) -> dict[str, Any]:
        return {"run_id": run_id, "status": self._records.result(self._state(run_id)).status}

    def _state(self, run_id: str) -> RunState:
        found = self._records.journal.runs(str(self._settings.workspace.resolve()), encodable(run_id), limit=1)
        if found and found[0].id == run_id:
            return self._records.state(run_id)
        if drive := self._drives.get(run_id):
            fault = "is still starting; wait for it with get_run" if not drive.task.done() else "did not begin"
            raise UsageError(f"run {run_id} {fault}" + (f": {drive.error}" if drive.error else ""))
        raise UsageError(f"there is no run {run_id!r} in this workspace; list_runs lists them")

    def _ours(self, run_id: str) -> RunState:
        """The state of a run that the client may direct."""
        state, own = self._state(run_id), storable(self._loaded)
        programs = [name for name in ("model", "models") if "agent:" in str(state.settings.get(name))]
        if other := [
            name for name in (*_POWERS, *programs) if state.settings.get(name, own.get(name)) != own.get(name)
        ]:
            raise UsageError(
                f"run {run_id} has other settings than this server ({', '.join(other)}), so only a person can direct it"
            )
        return state
