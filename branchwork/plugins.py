"""Loading agents, tools and kinds of check: from entry points, then --plugin and --agent, then a call's arguments."""

import hashlib
import importlib
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.dispatcher import Dispatcher
from branchwork.agents.external.acp_agent import acp_agent
from branchwork.agents.external.yaml_agent import read_agent
from branchwork.checks.added_kinds import CheckKind, Kinds, check
from branchwork.config.masking import has_mask, masked_command
from branchwork.config.providers import working_agent
from branchwork.config.secrets import HIDDEN
from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.functions.arguments import ARGUMENTS
from branchwork.tools.base import Tool
from branchwork.tools.typed import tool

ENTRY_POINTS = "branchwork.plugins"
INSTALLED = "entry point "
"""How the source of an installed plugin starts."""
RESERVED_NAMES = frozenset({*ARGUMENTS, "recall", "find_tools", "ask_human"})

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Plugins(NamedTuple):
    dispatcher: Dispatcher
    tools: list[Tool]
    kinds: Kinds


def load_plugins(
    settings: Settings,
    notify: Callable[[str], None],
    agents: Sequence[type[BaseAgent] | BaseAgent] = (),
    functions: Sequence[Tool | Callable[..., object]] = (),
    checks: Sequence[Callable[..., object]] = (),
) -> Plugins:
    """An installed plugin that is broken is named and left out. One that was asked for is an error."""
    dispatcher, tools, kinds = Dispatcher(settings.prompts), list[Tool](), list[tuple[str, CheckKind]]()

    def add(item: object, source: str) -> None:
        if isinstance(item, CheckKind):
            kinds.append((source, item))
        elif not isinstance(item, Tool):
            dispatcher.register(item, source)  # type: ignore[arg-type]  # register checks it
        elif item.name in RESERVED_NAMES or not _TOOL_NAME.fullmatch(item.name):
            raise UsageError(
                f"{source}: {item.name!r} cannot name a tool; use tool(name=...) with letters, digits and _"
            )
        else:
            tools.append(replace(item, source=source))

    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        source = f"{INSTALLED}{point.name} ({point.value})"
        try:
            for item in _contents(point.load, source):
                add(item, source)
        except UsageError as error:
            dispatcher.withdraw(source)
            tools[:] = [each for each in tools if each.source != source]
            kinds[:] = [each for each in kinds if each[0] != source]
            notify(f"{error} (it is left out)")
    for name in settings.plugins:
        for item in _contents(partial(_load, name), f"plugin {name}"):
            add(item, name)
    if any(masked_command(command) != command for command in settings.agent_commands if command != settings.agent):
        raise UsageError("a model's name is stored with the run, so put the key in `agent:...` into the environment")
    if command := working_agent(settings):
        if has_mask(command) or HIDDEN in command:
            raise UsageError("the agent's command seemed to hold a secret, so it was not stored; give --agent again")
        add(acp_agent(command, Ability.TASK_EXECUTION), "--agent")
    for item in (*agents, *(each if isinstance(each, Tool) else tool(each) for each in functions), *map(check, checks)):
        add(item, "argument")
    return Plugins(dispatcher, tools, {kind.name: kind for _, kind in kinds})


def _load(name: str) -> object:
    path = Path(name)
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return read_agent(path)
    if path.suffix.lower() != ".py":
        return _import(name)
    if not path.is_file():
        raise UsageError("there is no such file")
    module_name = f"branchwork_plugin_{hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]}"
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = str(path)
    # Compiled from the source each time: a cached .pyc beside it could have been written by a run.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def _import(name: str) -> ModuleType:
    if all(part.isidentifier() for part in name.split(".")):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    raise UsageError("no such module is installed; install its package, or give the path of a .py or .yaml file")


def _contents(load: Callable[[], object], source: str) -> list[object]:
    try:
        loaded = load()
    except UsageError as error:
        # An error in a YAML file already starts with the file's name.
        named = str(error).startswith(source.removeprefix("plugin ") + ":")
        raise UsageError(str(error) if named else f"{source}: {error}") from error
    except (Exception, SystemExit) as error:
        raise UsageError(f"{source} cannot be loaded: {_cause(error)}") from error
    found = list(_defined_in(loaded)) if isinstance(loaded, ModuleType) else [loaded]
    if not found:
        raise UsageError(f"{source} holds no agent (a BaseAgent with abilities), @branchwork.tool or @branchwork.check")
    return found


def _defined_in(module: ModuleType) -> Iterator[object]:
    for name, item in vars(module).items():
        is_agent = issubclass(item if isinstance(item, type) else type(item), BaseAgent) and item.abilities
        # A built-in that was imported to be subclassed must not register itself again.
        is_own_agent = is_agent and not item.__module__.startswith("branchwork.")
        if name[0] != "_" and (isinstance(item, Tool | CheckKind) or is_own_agent):
            yield item


def _cause(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    frames = [frame for frame in frames if "importlib" not in frame.filename]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {one_line(str(error), 300)}{place}"
