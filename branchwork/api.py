"""The library's entry points."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from pydantic import PydanticUserError, TypeAdapter

from branchwork import detaching, launch
from branchwork.agents.base import BaseAgent
from branchwork.checks.functions import CheckContext, Functions, by_name
from branchwork.config.settings import Api, Effort
from branchwork.config.sources import journal_of, load_settings
from branchwork.config.text_file import read_goal
from branchwork.data_structure.plan import Plan
from branchwork.data_structure.result import Result
from branchwork.data_structure.run.events import Event
from branchwork.errors import UsageError
from branchwork.journal.moving import follow_move
from branchwork.journal.records import Records
from branchwork.models.base import Model
from branchwork.streaming import Stream
from branchwork.tools.base import Tool
from branchwork.workflow import change_review, runner
from branchwork.workflow.options import Human, Options

StrPath = str | PathLike[str]
Checks = Sequence[str | Callable[[CheckContext], object]]

_log = logging.getLogger("branchwork")


class Keywords(TypedDict, total=False):
    """What `run` and `resume` take: what only a program can bring, and then every setting by its name."""

    tools: Sequence[Tool | Callable[..., Any]]
    agents: Sequence[type[BaseAgent] | BaseAgent]
    check_kinds: Sequence[Callable[..., Any]]
    human: Human
    answer_type: Any
    on_event: Callable[[Event], object]
    trust: bool
    goal_file: StrPath
    after: str
    branch: str
    attach: Sequence[StrPath]

    workspace: StrPath
    home: StrPath
    journal: str
    temporal: str
    task_queue: str
    worker_timeout: float
    model: str | Model
    models: dict[str, str]
    fallback_model: str
    stronger_model: str
    effort: Effort
    providers: dict[str, dict[str, Any]]
    keys: dict[str, str]
    base_url: str
    api_key: str
    api: Api
    api_version: str
    call_mode: Literal["auto", "tools", "schema", "text"]
    profile: Literal["auto", "standard", "small"]
    context_window: int
    extra_body: dict[str, Any]
    prices: dict[str, dict[str, float]]
    request_timeout: float
    idle_timeout: float
    max_retries: int
    seed: int
    max_depth: int
    max_width: int
    max_attempts: int
    max_steps: int
    max_edits: int
    max_repairs: int
    max_refinements: int
    max_tokens: int
    max_cost: float
    max_time: float
    parallel: int
    best_of: int
    replan: Literal["failure", "always"]
    verify: bool
    rounds: int
    review: bool
    sandbox: Literal["auto", "none", "bubblewrap", "landlock", "seatbelt"]
    allow_net: bool
    allow_domains: Sequence[str]
    pass_env: Sequence[str]
    allow_read: Sequence[StrPath]
    command_timeout: float
    check_timeout: float
    check_each: Checks
    holdout: Sequence[str]
    protect: Sequence[str]
    protect_existing: Sequence[str]
    snapshots: bool
    ask: bool
    approve: bool
    detach: bool
    notify: str
    web: bool
    allow_hosts: Sequence[str]
    wikipedia_url: str
    searxng_url: str
    contact: str
    mcp: Sequence[StrPath]
    mcp_servers: dict[str, dict[str, Any]]
    agent: str
    agent_folders: Sequence[StrPath]
    plugins: Sequence[StrPath]
    prompts: StrPath
    functions: StrPath
    tune_prompts: bool
    trace_content: bool


async def arun(
    goal: str | None = None, *, plan: Plan | StrPath | None = None, checks: Checks = (), **keywords: Unpack[Keywords]
) -> Result:
    """Work on a goal, a `Plan` or a plan file, until it is done, has failed or must pause.

    `checks` are shell commands that must exit 0 at the end, or functions that must return True or nothing.
    An unverified, failed or paused run is a result, not an exception.
    """
    return await _heard(partial(_start, goal, plan, checks), keywords)


async def aresume(
    run_id: str | None = None, *, plan: Plan | None = None, checks: Checks = (), **keywords: Unpack[Keywords]
) -> Result:
    """Go on with a run, by default the workspace's latest. Its settings are kept, but not its tools or agents.

    `plan` and `checks` only bring the run's Python checks again: pass what it was started with.
    """
    return await _heard(partial(_resume, run_id, plan, checks), keywords)


def run(
    goal: str | None = None, *, plan: Plan | StrPath | None = None, checks: Checks = (), **keywords: Unpack[Keywords]
) -> Result:
    """`arun` for code that is not async. It also works where a loop is running, as in Jupyter."""
    return _block_on(arun(goal, plan=plan, checks=checks, **keywords))


def resume(
    run_id: str | None = None, *, plan: Plan | None = None, checks: Checks = (), **keywords: Unpack[Keywords]
) -> Result:
    """`aresume` for code that is not async."""
    return _block_on(aresume(run_id, plan=plan, checks=checks, **keywords))


async def areview(
    goal: str | None = None,
    *,
    base: str | None = None,
    fix: bool = False,
    checks: Checks = (),
    **keywords: Unpack[Keywords],
) -> Result:
    """Test the change since the git ref `base` or, with none, the uncommitted work. Its faults are in `findings`.

    With no goal, the commit messages say what it is for. No file is changed, unless `fix` has the faults mended.
    """
    return await _heard(partial(_review, goal, base, fix, checks), keywords)


def review(
    goal: str | None = None,
    *,
    base: str | None = None,
    fix: bool = False,
    checks: Checks = (),
    **keywords: Unpack[Keywords],
) -> Result:
    """`areview` for code that is not async."""
    return _block_on(areview(goal, base=base, fix=fix, checks=checks, **keywords))


def stream(
    goal: str | None = None, *, plan: Plan | StrPath | None = None, checks: Checks = (), **keywords: Unpack[Keywords]
) -> Stream:
    """Start a run and yield its events as they are stored. At its end the stream has the run's `result`."""
    return _stream(partial(_start, goal, plan, checks), keywords)


def _goal(goal: str | None, keywords: Keywords) -> str | None:
    if (goal_file := keywords.pop("goal_file", None)) is None:
        return goal
    if goal is not None:
        raise UsageError("give either a goal or goal_file=, not both")
    return read_goal(str(goal_file))


async def _review(goal: str | None, base: str | None, fix: bool, checks: Checks, keywords: Keywords) -> Result:
    if keywords.get("branch") is not None:
        raise UsageError("a review is of the files that are checked out, so it takes no branch=; see base=")
    goal = _goal(goal, keywords)
    flags, options, trust = _sort(keywords)
    wanted, functions = _wanted(goal or "Its goal is still to be read.", None, checks, flags)
    loaded = load_settings(flags, trust=trust)
    goal, change = await asyncio.to_thread(change_review.goal_and_change, goal, base, fix, loaded.settings)
    wanted = wanted.model_copy(update={"goal": runner.plan_for(goal).goal})
    return await _launcher(flags).start(wanted, loaded, replace(options, checks=functions, under_review=change))


async def _start(goal: str | None, plan: Plan | StrPath | None, checks: Checks, keywords: Keywords) -> Result:
    goal = _goal(goal, keywords)
    if (goal is None) == (plan is None):
        raise UsageError("give either a goal or plan=, a Plan or the path of a plan file")
    flags, options, trust = _sort(keywords)
    wanted, functions = _wanted(goal, plan, checks, flags)
    return await _launcher(flags).start(wanted, load_settings(flags, trust=trust), replace(options, checks=functions))


async def _resume(run_id: str | None, plan: Plan | None, checks: Checks, keywords: Keywords) -> Result:
    if fixed := keywords.keys() & {"goal_file", "after", "attach", "branch"}:
        raise UsageError(f"{min(fixed)}= is for a new run; resume goes on with what the run was given")
    flags, options, trust = _sort(keywords)
    wanted, functions = _wanted("The run's own goal.", plan, checks, flags)
    added = tuple(wanted.milestones[len(wanted.milestones) - len(_several(checks)) :])
    if run_id and flags.get("workspace"):
        with Records(*journal_of(flags)) as records:
            follow_move(records, records.find(run_id), Path(flags["workspace"]).expanduser())
    options = replace(options, checks=functions, checks_again=added)
    return await _launcher(flags).resume(run_id or None, flags, options, trust)


def _launcher(flags: dict[str, Any]) -> launch.Launcher:
    """Only the keyword counts: a setting in a file must not take its result away from a program."""
    return detaching if flags.get("detach") else launch


def _wanted(
    goal: str | None, plan: Plan | StrPath | None, checks: Checks, flags: dict[str, Any]
) -> tuple[Plan, Functions]:
    """The functions in `check_each` move from the flags to the plan, since a setting holds only commands."""
    checks, for_each = _several(checks), _several(flags.get("check_each"))
    if for_each:
        flags["check_each"] = [check for check in for_each if not callable(check)]
    if not isinstance(goal or "", str):
        raise UsageError("the goal must be a string; a plan goes in plan=")
    if not all(isinstance(check, str) or callable(check) for check in (*checks, *for_each)):
        raise UsageError("checks must be strings, which are shell commands, or functions")
    if isinstance(plan, str | PathLike):
        from branchwork.config.plan_file import read_plan

        plan = read_plan(Path(plan))
    elif not isinstance(plan, Plan | None):
        raise UsageError(f"plan is a branchwork.Plan or the path of a plan file, not a {type(plan).__name__}")
    return by_name(runner.plan_for(plan or goal or "", checks, list(filter(callable, for_each))))


async def _heard(work: Callable[[Keywords], Awaitable[Result]], keywords: Keywords) -> Result:
    """An async `on_event` is awaited for each event in turn, beside the run, and hears the last before this returns."""
    if not _is_async(keywords.get("on_event")):
        return await work(keywords)
    async with contextlib.aclosing(_stream(work, keywords)) as events:
        async for _ in events:
            pass
    return events.result


def _stream(work: Callable[[Keywords], Awaitable[Result]], keywords: Keywords) -> Stream:
    given: Any = keywords.get("on_event")
    awaited, called = (given, None) if _is_async(given) else (None, given)

    async def drive(put: Callable[[Event], None]) -> Result:
        listener = _listener(called)

        def forward(event: Event) -> None:
            put(event)
            listener(event)

        return await work(keywords | {"on_event": forward})

    return Stream(drive, awaited)


def _is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _sort(keywords: Keywords) -> tuple[dict[str, Any], Options, bool]:
    flags: dict[str, Any] = dict(keywords)
    listener = _listener(flags.pop("on_event", None))
    after, attach = flags.pop("after", None), _several(flags.pop("attach", None))
    if not isinstance(after, str | None) or not all(isinstance(each, str | PathLike) for each in attach):
        raise UsageError('after= takes a run\'s id or "last", and attach= the paths of files')
    if not isinstance(branch := flags.pop("branch", None), str | None):
        raise UsageError("branch= takes the name of a branch")
    options = Options(
        model=flags.pop("model") if hasattr(flags.get("model"), "complete") else None,
        tools=_several(flags.pop("tools", None)),
        agents=_several(flags.pop("agents", None)),
        check_kinds=_several(flags.pop("check_kinds", None)),
        human=flags.pop("human", None),
        answer_type=flags.pop("answer_type", None),
        on_event=lambda event, _: listener(event),
        notify=_log.warning,
        after=after,
        branch=branch,
        attach=tuple(map(Path, attach)),
    )
    if options.human is not None and not inspect.iscoroutinefunction(getattr(options.human, "respond", None)):
        raise UsageError("human= takes an object with the method `async def respond(self, question, run)`")
    if options.answer_type is not None:
        try:
            TypeAdapter(options.answer_type).json_schema()
        except PydanticUserError as error:
            raise UsageError(f"answer_type has no JSON Schema: {str(error).splitlines()[0]}") from error
    return flags, options, bool(flags.pop("trust", False))


def _several(value: Any) -> tuple[Any, ...]:
    """One item may stand in place of a list."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def _listener(on_event: Callable[[Event], Any] | None) -> Callable[[Event], None]:
    if on_event is not None and not callable(on_event):
        raise UsageError("on_event= takes a function, sync or async, of one event")
    return on_event or (lambda _: None)


def _block_on(work: Coroutine[Any, Any, Result]) -> Result:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_a_thread(work)
    return asyncio.run(work)


def _in_a_thread(work: Coroutine[Any, Any, Result]) -> Result:
    loop, finished = asyncio.new_event_loop(), threading.Event()
    task = loop.create_task(work)

    def main() -> None:
        with contextlib.suppress(BaseException), asyncio.Runner(loop_factory=lambda: loop) as own:
            own.run(asyncio.wait([task]))
        finished.set()

    threading.Thread(target=main, name="branchwork").start()
    try:
        finished.wait()
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(task.cancel)
        finished.wait()
        raise
    return task.result()
