"""Driving the runs that the page starts or resumes, each on a thread of its own so that none can stall the server."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from branchwork.config.plan_file import read_plan
from branchwork.config.settings import Settings
from branchwork.config.sources import Loaded, load_settings
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.questions import Question, Response
from branchwork.data_structure.result import Result
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import BranchworkError, ToolError, UsageError
from branchwork.journal.notices import add_notice
from branchwork.journal.records import Records
from branchwork.launch import resume, start
from branchwork.web.schemas import Budgets, Choices, Launch, ReviewRequest, RunRow, StartRequest
from branchwork.workflow import change_review, runner
from branchwork.workflow.options import Options
from branchwork.workspace.files.folder import Folder

MOST_AT_ONCE = 16

_KEPT_LAUNCHES = 50
_KEPT_NOTICES = 5
_KEPT_CHARACTERS = 2_000
_STOP_SECONDS = 3

Work = Callable[[Options], Awaitable[Result]]


class _Waiting:
    """A `Human` who never speaks: the page's responses reach the run through its inbox, which cancels this wait."""

    async def respond(self, question: Question, run: Result) -> Response | None:
        await asyncio.Event().wait()
        return None


class _Job(threading.Thread):
    """One start or resume. It first waits for the jobs in `after`, which are letting go of their locks."""

    def __init__(
        self, launch: Launch, home: Path, work: Work, after: list["_Job"], never_began: Callable[[], None]
    ) -> None:
        super().__init__(name=f"branchwork-{launch.run_id}", daemon=True)
        self.launch, self._work, self._after, self._never_began = launch, work, after, never_began
        self._home, self.cancelled = home, threading.Event()

    def run(self) -> None:
        while self._after:
            self._after.pop().join()
        try:
            asyncio.run(self._drive())
        except asyncio.CancelledError:
            self._set(error="it was cancelled before it began")
        except BranchworkError as error:
            self._set(error=printable(str(error)), code=error.code)
        except Exception as error:  # Nobody reads this thread's traceback, so the page must say it.
            self._set(error=printable(one_line(f"unexpected {type(error).__name__}: {error}", 1_000)))
        finally:
            self._set(phase="stopped")

    async def _drive(self) -> None:
        options = Options(
            human=_Waiting(),
            on_event=self._on_event,
            on_text=self._on_text,
            on_output=self._on_text,
            notify=self._notify,
            detach=True,
        )
        work = asyncio.ensure_future(self._work(options))
        while not work.done() and not self.cancelled.is_set():
            await asyncio.wait([work], timeout=0.1)
        work.cancel()
        try:
            await work
        except BaseException:
            if self.launch.phase == "starting":
                self._never_began()
            raise

    def _on_event(self, event: ev.Event, state: RunState) -> None:
        if self.launch.phase == "starting":
            self._set(phase="working", at_start="".join(self.launch.notices[-1:]))
        elif state.status != "running":
            self._set(phase="stopped")

    def _on_text(self, task: str, text: str) -> None:
        coming = self.launch.coming | {task: printable(text[-_KEPT_CHARACTERS:])}
        self._set(coming={each: words for each, words in coming.items() if words})

    def _notify(self, text: str) -> None:
        notice = printable(one_line(text, 1_000))
        self._set(notices=(*self.launch.notices, notice)[-_KEPT_NOTICES:])
        if self.launch.phase == "working":
            add_notice(self._home, self.launch.run_id, notice)

    def _set(self, **changes: Any) -> None:
        self.launch = self.launch.model_copy(update=changes)


class Launcher:
    """`settings` are those that the server's own flags gave at its start."""

    def __init__(self, flags: Mapping[str, Any], trust: bool, settings: Settings) -> None:
        self.settings = settings
        self._flags, self._trust = {**flags, "home": settings.home, "workspace": settings.workspace}, trust
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()

    def launches(self) -> tuple[Launch, ...]:
        with self._lock:
            return tuple(job.launch for job in self._jobs.values())

    def records(self) -> Records:
        """A connection of its own, for work that would hold up the reader."""
        return Records(self.settings.home, self.settings.journal)

    def start(self, request: StartRequest, after: RunRow | None = None) -> Launch:
        if after and not self._is_here(after):
            raise UsageError(
                f"that run worked in {after.workspace}, and this server starts runs only in its own folder"
            )
        if request.plan and request.goal.strip():
            raise UsageError("give a goal or a plan file, not both: each holds a whole goal")
        wanted = self._plan_in(request.plan) if request.plan else request.goal
        plan = runner.plan_for(wanted, request.checks, request.check_each)
        return self._start(plan, self._loaded(request), after=request.after, branch=request.branch)

    def review(self, request: ReviewRequest) -> Launch:
        loaded, words = self._loaded(request), request.goal.strip() or None
        goal, change = change_review.goal_and_change(words, request.base, request.fix, loaded.settings)
        return self._start(runner.plan_for(goal, request.checks), loaded, under_review=change)

    def _plan_in(self, path: str) -> Plan:
        """The page can read only what the file tools could."""
        try:
            return read_plan(Folder(self.settings.workspace, self.settings.home).resolve(path))
        except ToolError as error:
            raise UsageError(f"{one_line(path, 200)} is outside the workspace or may hold secrets") from error

    def _loaded(self, choices: Choices) -> Loaded:
        chosen = choices.model_dump(include=set(Choices.model_fields), exclude_none=True)
        return load_settings(self._flags | chosen, trust=self._trust)

    def _start(self, plan: Plan, loaded: Loaded, **extras: Any) -> Launch:
        run = runner.new_run_id()
        return self._launch(run, plan.goal, lambda given: start(plan, loaded, replace(given, **extras), run))

    def resume(self, run: RunRow, budgets: Budgets, retry: runner.Retry | None = None) -> Launch:
        """For what the page may choose, the server's flags are only defaults: a run keeps its own choices."""
        flags = {name: value for name, value in self._flags.items() if name not in Choices.model_fields}
        flags |= budgets.model_dump(include=set(Budgets.model_fields), exclude_none=True)
        # --trust and --protect were said of the server's folder, and of no other.
        here = self._is_here(run)
        if not here:
            flags.pop("protect", None)
        trust = self._trust and here
        return self._launch(run.run_id, run.goal, lambda given: resume(run.run_id, flags, given, trust, retry))

    def abandon(self, run: str) -> bool:
        """Give up a launch that is still starting, say in a long download. Returns whether there was one."""
        with self._lock:
            job = self._jobs.get(run)
        if job is None or job.launch.phase != "starting":
            return False
        job.cancelled.set()
        return True

    def close(self) -> None:
        """The runs are left interrupted, just as Ctrl-C leaves one in a terminal."""
        with self._lock:
            jobs = list(self._jobs.values())
        for job in jobs:
            job.cancelled.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for job in jobs:
            job.join(max(0, deadline - time.monotonic()))

    def _is_here(self, run: RunRow) -> bool:
        return run.workspace == str(self.settings.workspace.resolve())

    def _withdraw(self, run: str) -> None:
        with self.records() as records:
            if records.journal.runs(prefix=run, limit=1):
                records.withdraw_responses(run)

    def _launch(self, run: str, goal: str, work: Work) -> Launch:
        with self._lock:
            if run in self._jobs and self._jobs[run].launch.phase != "stopped":
                return self._jobs[run].launch
            stopped = [job for job in self._jobs.values() if job.launch.phase == "stopped"]
            if len(self._jobs) - len(stopped) >= MOST_AT_ONCE:
                raise UsageError(f"this server drives at most {MOST_AT_ONCE} runs at once: pause one first")
            if len(self._jobs) >= _KEPT_LAUNCHES:
                del self._jobs[stopped[0].launch.run_id]
            launch = Launch(run_id=run, goal=one_line(goal, 200))
            self._jobs[run] = job = _Job(launch, self.settings.home, work, stopped, lambda: self._withdraw(run))
            job.start()
            return launch
