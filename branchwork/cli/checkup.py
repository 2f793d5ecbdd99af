"""The tests behind `doctor`. Each uses the real part, and a fault's message says how to mend it."""

import json
import sqlite3
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from branchwork.acp_client.lodging import check_lodging, lodge
from branchwork.acp_client.program import Program, installed
from branchwork.agents.ability import Ability
from branchwork.cli import output
from branchwork.cli.live_checkup import prove
from branchwork.cli.options import Shared
from branchwork.cli.views.checkup import Finding
from branchwork.config.masking import MASK, masked
from branchwork.config.providers import default_name, names_no_model, working_agent
from branchwork.config.settings import Settings
from branchwork.config.sources import Loaded
from branchwork.data_structure.messages import Function, Message
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchworkError, missing_extra
from branchwork.journal.pruning import space_of
from branchwork.journal.records import Records
from branchwork.journal.sqlite import FILE_NAME, has_wal_reset_bug
from branchwork.models.base import ModeChanged, Model, Request
from branchwork.models.pool import open_models
from branchwork.workflow.options import Options
from branchwork.workflow.services import open_local_services
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.reading import size_in_words
from branchwork.workspace.history.git import NO_GIT
from branchwork.workspace.history.snapshots import Snapshots
from branchwork.workspace.sandbox.runner import Sandbox
from branchwork.workspace.workspace import Workspace

_LONGEST_REQUEST = 120.0
# Enough for `auto` to give up tools, then a schema, and still get a call.
_TRIES = 4
_PROBE = Function(
    name="report_sum",
    description="Report the sum that the user asked for. Call this function once, and write nothing else.",
    parameters={
        "type": "object",
        "properties": {"sum": {"type": "integer", "description": "The sum of the two numbers."}},
        "required": ["sum"],
    },
)


async def examine(shared: Shared, live: bool = False) -> AsyncIterator[Finding]:
    """A fault in one part does not keep the others from being tested, unless it is in the settings."""
    try:
        loaded = shared.load()
    except BranchworkError as error:
        yield Finding("settings", "fault", str(error))
        return
    for finding in _settings(loaded):
        yield finding
    # A fault should show now, and not after minutes of retries.
    patience = {"max_retries": 0, "request_timeout": min(loaded.settings.request_timeout, _LONGEST_REQUEST)}
    settings = loaded.settings.model_copy(update=patience)
    tests: dict[str, Callable[[Settings], AsyncIterator[Finding]]]
    tests = {"workspace": _workspace, "journal": _journal, "space": _space, "sandbox": _sandbox, "tools": _tools}
    tests["agent"] = _agents
    tests["model"] = partial(_models, live=live)
    if settings.temporal:
        tests["temporal"] = _temporal
    for subject, test in tests.items():
        try:
            async for finding in test(settings):
                yield finding
        except BranchworkError as error:
            yield Finding(subject, "fault", str(error))
        except OSError as error:
            yield Finding(subject, "fault", f"{error}; check that path's permissions, and the free space")


def _settings(loaded: Loaded) -> Iterator[Finding]:
    lines = []
    for name, origin in loaded.origins.items():
        value = masked(getattr(loaded.settings, name))
        shown = str(value) if isinstance(value, str | Path) else json.dumps(value, ensure_ascii=False, default=str)
        for key in filter(None, loaded.settings.secrets):
            shown = shown.replace(key.get_secret_value(), MASK)
        lines.append(f"{name} = {one_line(shown.replace(MASK, '[hidden]'), 300)}  (from {origin})")
    message = "these are set, and the rest have their defaults" if lines else "all have their defaults"
    yield Finding("settings", "ok", message, tuple(lines))
    yield from (Finding("settings", "warning", warning) for warning in loaded.warnings)


async def _workspace(settings: Settings) -> AsyncIterator[Finding]:
    workspace = Folder(settings.workspace, settings.home, settings.protect)
    tempfile.TemporaryFile(dir=workspace.root).close()
    yield Finding("workspace", "ok", f"{workspace.root} can be written")


async def _journal(settings: Settings) -> AsyncIterator[Finding]:
    with Records(settings.home, settings.journal) as records, records.hold_run("doctor"):
        records.runs(limit=1)
        records.journal.lease("doctor")  # A durable write that leaves no run behind.
    place = "PostgreSQL" if settings.journal else settings.home
    yield Finding("journal", "ok", f"{place} can be read, written and locked")
    if not settings.journal and has_wal_reset_bug(sqlite3.sqlite_version_info):
        message = (
            f"SQLite {sqlite3.sqlite_version} has a rare bug that can damage the journal when two processes write at "
            "the same instant. To rule it out, use a Python with SQLite 3.51.3 or later, or a PostgreSQL --journal"
        )
        yield Finding("journal", "warning", message)


async def _space(settings: Settings) -> AsyncIterator[Finding]:
    places = {"the journal": f"{FILE_NAME}*", "snapshots": "snapshots/**/*", "copies": "work/**/*"}
    places |= {"worktrees": "branches/**/*", "set-aside work": "set-aside/**/*"}
    sizes = ", ".join(f"{name} {size_in_words(space_of(settings.home.glob(each)))}" for name, each in places.items())
    yield Finding("space", "ok", f"{sizes} in {settings.home}; `branchwork prune` frees it")
    if settings.snapshots and not Snapshots(settings.home, settings.workspace).git.is_installed:
        yield Finding("snapshots", "fault", f"{NO_GIT}, or pass --no-snapshots")


async def _temporal(settings: Settings) -> AsyncIterator[Finding]:
    from branchwork.cluster.connection import connect, unattended

    if await unattended(await connect(settings.temporal or ""), settings.task_queue):
        yield Finding("temporal", "warning", f"no worker is on the task queue {settings.task_queue!r}; start one")
    else:
        yield Finding("temporal", "ok", f"{settings.temporal} answers")


async def _sandbox(settings: Settings) -> AsyncIterator[Finding]:
    sandbox = Sandbox(settings)
    if sandbox.kind == "unavailable":
        advice = "approve each command in a terminal, or pass --sandbox none"
        yield Finding("sandbox", "fault", f"no sandbox works on this machine: {advice}")
    elif flaw := sandbox.flaw():
        yield Finding("sandbox", "fault", f"{flaw}; try another --sandbox", (sandbox.describe(),))
    elif sandbox.kind == "none":
        yield Finding("sandbox", "warning", "commands run with all your rights; --sandbox auto confines them")
    else:
        connection = "" if settings.allow_net else ", as was a connection"
        message = f"a command ran, and a write outside the workspace was stopped{connection}"
        yield Finding("sandbox", "ok", message, (sandbox.describe(),))
    for warning in sandbox.warnings:
        yield Finding("sandbox", "warning", warning)


async def _tools(settings: Settings) -> AsyncIterator[Finding]:
    notices: list[str] = []
    try:
        Folder(settings.workspace, settings.home)
        Sandbox(settings)
    except BranchworkError:
        yield Finding("tools", "warning", "not tested, because of the fault above")
        return
    async with open_local_services(settings, Options(notify=notices.append)) as kit:
        yield Finding("tools", "ok", f"{len(kit.tools)} tools and {len(kit.dispatcher.routes)} abilities are loaded")
    for notice in notices:
        yield Finding("tools", "warning", notice)


async def _agents(settings: Settings) -> AsyncIterator[Finding]:
    for command in settings.agent_commands:
        program = Program.find(command)
        from branchwork.acp_client.turn import greet

        with closing(Workspace(settings)) as workspace:
            check_lodging(program, settings, workspace)
            with lodge(program, settings, workspace) as lodging:
                greeted = await greet(lodging)
        who, account = f"{program.name} {greeted.version}".strip(), greeted.account
        yield Finding("agent", "ok", f"{who} opened a conversation{account and f', and bills: {account}'}")
        if greeted.outdated:
            yield Finding("agent", "warning", greeted.outdated)
    if not settings.agent_commands and (names := installed()):
        flags = tuple(f"--agent {name}" for name in names)
        yield Finding("agent", "ok", "ACP agents are installed, and one of them can do the work", flags)


async def _models(settings: Settings, live: bool) -> AsyncIterator[Finding]:
    stands_in = bool(working_agent(settings)) and names_no_model(settings)
    if stands_in:
        yield Finding("model", "ok", "none is set, so the agent also plans and verifies")
    others = filter(None, [*settings.models.values(), settings.fallback_model, settings.stronger_model])
    for name in dict.fromkeys(others if stands_in else [default_name(settings), *others]):
        if settings.agent_in(name) is not None:
            continue
        alone = settings.model_copy(
            update={"model": name, "models": {}, "fallback_model": None, "stronger_model": None}
        )
        try:
            async for finding in _model(alone, live):
                yield finding
        except BranchworkError as error:
            yield Finding("model", "fault", str(error))


async def _model(settings: Settings, live: bool) -> AsyncIterator[Finding]:
    name = settings.model or ""
    if name.partition(":")[0] == "local" and _needs_download(name):
        advice = "the first run downloads it, and says how large it is. For another, pass --model or --base-url"
        yield Finding("model", "warning", f"the embedded model ({name}) is not here yet, so it is not tested: {advice}")
        return
    async with open_models(settings, output.note) as pool:
        model, started = pool.for_ability(Ability.PLAN_GENERATION), time.monotonic()
        called = await _calls_a_function(model)
        details = (masked(pool.describe()).replace(MASK, "[hidden]"),)
        if called:
            message = f"{model.name} made a function call in {time.monotonic() - started:.1f} s"
        else:
            modes = " or ".join(mode for mode in ("auto", "schema", "text") if mode != settings.call_mode)
            advice = f"try --call-mode {modes}, or another model"
            message = f"{model.name} answers, but made no function call in {_TRIES} tries; {advice}"
        yield Finding("model", "ok" if called else "fault", message, details)
        if live:
            async for finding in prove(model):
                yield finding


async def _calls_a_function(model: Model) -> bool:
    question = (Message(role="user", content=f"What is 2 + 3? Answer by calling {_PROBE.name}."),)
    for sample in range(_TRIES):
        try:
            reply = await model.complete(
                Request(Ability.PLAN_GENERATION, question, (_PROBE,), _PROBE.name, sample=sample)
            )
        except ModeChanged:
            continue
        if any(call.name == _PROBE.name and not call.error for call in reply.message.calls):
            return True
    return False


def _needs_download(name: str) -> bool:
    if not all(map(find_spec, ("xllamacpp", "gguf", "numpy", "huggingface_hub"))):
        raise missing_extra("local", "The embedded model")
    from branchwork.models.local.store import needs_download

    return needs_download(name)
