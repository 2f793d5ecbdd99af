"""Routing work to the agent that has the ability."""

import inspect
import re
import traceback
from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from branchwork.acp_client.program import Program
from branchwork.agents.ability import BUILT_IN, PROMPT_TUNING, Ability
from branchwork.agents.base import PROMPTING, BaseAgent, Prompting
from branchwork.agents.chooser import ChooserAgent
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.metering import Recorded
from branchwork.agents.evaluator import EvaluatorAgent
from branchwork.agents.executor import ExecutorAgent
from branchwork.agents.external.acp_agent import AcpAgent
from branchwork.agents.external.python_agent import PythonAgent
from branchwork.agents.external.python_judge import PythonJudge
from branchwork.agents.plan_generate import PlanGenerateAgent
from branchwork.agents.plan_refine import PlanRefineAgent
from branchwork.agents.prompt_tuner import TUNED_STAGES, TUNER_PLACEHOLDERS, PromptTuner
from branchwork.agents.reflection import ReflectionAgent
from branchwork.agents.summarizer import SummarizerAgent
from branchwork.data_structure.messages import Function
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchworkError, UsageError
from branchwork.functions.arguments import ARGUMENTS
from branchwork.functions.loader import read_function
from branchwork.prompts.templates import check_template, read_overrides, templates_for
from branchwork.tools.base import Tool
from branchwork.tools.run_tools import RECALL

BUILT_IN_AGENTS = (PlanGenerateAgent, PlanRefineAgent, ExecutorAgent, EvaluatorAgent, SummarizerAgent, ReflectionAgent)
AGENT_FOR_STAGE: Mapping[str, type[BaseAgent]] = {agent.stage: agent for agent in (*BUILT_IN_AGENTS, ChooserAgent)}

_AGENT_FOR_ABILITY = {str(ability): agent for agent in BUILT_IN_AGENTS for ability in agent.abilities}
_IN_PYTHON: Mapping[str, Callable[[Any, str], BaseAgent]] = {"execute": PythonAgent, "judge": PythonJudge}
_FUNCTION_NAME = re.compile(r"[A-Za-z0-9_]{1,64}")
_ABILITY_NAME = re.compile(r"\w[\w.-]{0,63}")


@dataclass(frozen=True)
class Route:
    """The agent that serves an ability, and where it was loaded from."""

    agent: type[BaseAgent] | BaseAgent
    source: str
    combined: dict[type[BaseAgent], type[BaseAgent]] = field(default_factory=dict, compare=False)
    """Its class on top of each built-in agent that it has worked as."""

    @property
    def kind(self) -> type[BaseAgent]:
        return self.agent if isinstance(self.agent, type) else type(self.agent)

    @property
    def name(self) -> str:
        return self.kind.__name__

    @property
    def description(self) -> str:
        own_doc = inspect.cleandoc(vars(self.kind).get("__doc__") or "")
        return one_line(self.agent.description or own_doc.partition("\n")[0] or self.agent.prompt, 300)

    @property
    def works(self) -> bool:
        """Whether code does its subtasks, and no model."""
        return callable(getattr(self.agent, "work", None))

    def in_python(self, stage: str, ability: str) -> bool:
        """Whether `work` takes this conversation's place. An ACP agent judges as a model would."""
        judges = stage == "judge" and ability not in BUILT_IN and not issubclass(self.kind, AcpAgent)
        return self.works and (stage == "execute" or judges)

    @cached_property
    def own_functions(self) -> dict[str, Function]:
        """The schemas that it brings. A file's path is relative to the module of the class that names it."""
        schemas = [
            entry if isinstance(entry, Function) else read_function(_folder_of(level) / entry)
            for level in reversed(self.kind.__mro__)
            for entry in _functions_of(level)
            if isinstance(entry, Function) or entry not in ARGUMENTS
        ]
        return {function.name: function for function in schemas}

    def raised(self, error: BaseException) -> bool:
        """Whether the error came through a plugin's own code."""
        own = {level.__module__ for level in self.kind.__mro__ if not level.__module__.startswith("branchwork.")}
        return any(frame.f_globals.get("__name__") in own for frame, _ in traceback.walk_tb(error.__traceback__))


class Dispatcher:
    """The agent registered last for an ability wins, so a plugin can replace a built-in."""

    def __init__(self, prompts: Path | None = None) -> None:
        self._overrides = read_overrides(prompts, placeholders())
        self._registered: list[tuple[str, Route]] = []
        self.routes: dict[str, Route] = {}
        for agent in BUILT_IN_AGENTS:
            self.register(agent, "built-in")

    def register(self, agent: type[BaseAgent] | BaseAgent, source: str) -> None:
        route = Route(agent, source)
        if not issubclass(route.kind, BaseAgent):
            raise UsageError(f"{source}: an agent is a subclass of branchwork.BaseAgent or an instance, not {agent!r}")
        abilities = [agent.abilities] if isinstance(agent.abilities, str) else agent.abilities
        try:
            _check(route, abilities)
        except UsageError as error:
            raise UsageError(f"{source}: {route.name}{error}") from error
        self._registered += [(str(ability), route) for ability in abilities]
        self.routes = dict(self._registered)

    def withdraw(self, source: str) -> None:
        """Forget a plugin's agents. Those that they replaced serve again."""
        self._registered = [(ability, route) for ability, route in self._registered if route.source != source]
        self.routes = dict(self._registered)

    def route(self, ability: str) -> Route:
        if ability not in self.routes:
            raise UsageError(f"no agent has the ability {ability!r}: load the plugin that adds it")
        return self.routes[ability]

    @property
    def specialists(self) -> dict[str, str]:
        """The abilities that plugins added, with their descriptions."""
        return {ability: route.description for ability, route in self.routes.items() if ability not in BUILT_IN}

    @property
    def programs(self) -> dict[str, Program]:
        """The ACP agents' programs, by ability."""
        return {name: route.kind.program for name, route in self.routes.items() if issubclass(route.kind, AcpAgent)}

    @property
    def assignable(self) -> set[str]:
        """The abilities that a subtask may ask for."""
        return {*self.specialists, Ability.TASK_EXECUTION.value}

    async def take_step(self, built_in: type[BaseAgent], context: AgentContext) -> Events:
        """Have the agent with the context's ability take its next step. `built_in` does what that one leaves to it."""
        route, templates = self.route(context.ability), templates_for(built_in.template_name, self._overrides)
        in_python = route.in_python(context.stage, context.ability)
        agent = _IN_PYTHON[context.stage](route.agent, route.name) if in_python else _on_top_of(built_in, route)
        context = replace(
            context,
            tools=_tools_of(route.agent.tools, agent.default_tools, context.all_tools),
            functions={name: context.functions[name] for name in map(str, built_in.functions)},
            own_functions=route.own_functions,
        )
        tuned = context.conversation.tuned_prompt if context.begun else ""
        templates["system"] = tuned or f"{route.agent.prompt.strip()}\n\n{templates['system']}".lstrip()
        PROMPTING.set(Prompting(context.ability, templates, Recorded(context, context.model)))
        try:
            if tuned is None and context.settings.tune_prompts and context.stage in TUNED_STAGES and not in_python:
                return await PromptTuner().tune(context, agent, templates_for(PROMPT_TUNING, self._overrides))
            return await agent.take_step(context)
        except (BranchworkError, Pause):
            raise
        except Exception as error:
            if not route.raised(error):
                raise
            raise UsageError(f"{route.source}: {route.name} raised {type(error).__name__}: {error}") from error


def placeholders() -> Mapping[str, frozenset[str]]:
    """What the templates of each built-in ability are given."""
    given = {ability: agent.briefing_type.placeholders() for ability, agent in _AGENT_FOR_ABILITY.items()}
    return given | {PROMPT_TUNING: TUNER_PLACEHOLDERS}


def _on_top_of(built_in: type[BaseAgent], route: Route) -> BaseAgent:
    """A new agent, or a copy of the registered one, since steps run side by side."""
    if built_in not in route.combined:
        route.combined[built_in] = _combined(route.kind, built_in)
    kind = route.combined[built_in]
    if isinstance(route.agent, type):
        return kind()
    agent = copy(route.agent)
    object.__setattr__(agent, "__class__", kind)
    return agent


def _combined(own: type[BaseAgent], built_in: type[BaseAgent]) -> type[BaseAgent]:
    """What a plugin defines comes first, then what the model's profile does, and then the built-in agent."""
    if issubclass(built_in, own) or _other_built_in(own, built_in):
        return built_in
    return own if issubclass(own, built_in) else type(own.__name__, (own, built_in), {})


def _other_built_in(own: type[BaseAgent], built_in: type[BaseAgent]) -> type[BaseAgent] | None:
    """One that it inherits from, and that does another kind of work."""
    return next((each for each in BUILT_IN_AGENTS if issubclass(own, each) and not issubclass(built_in, each)), None)


def _tools_of(
    named: Collection[str] | None, default: Collection[str] | None, tools: Mapping[str, Tool]
) -> dict[str, Tool]:
    if named is None and default is None:
        return dict(tools)
    if named is None:  # A user's tool of the same name would not keep to the copy.
        named = [name for name in default or () if name in tools and tools[name].source == "built-in"]
    recalls = bool(named) or default is None
    return {name: tool for name, tool in tools.items() if name in named or (recalls and tool is RECALL)}


def _folder_of(level: type) -> Path:
    """A class from a notebook or a REPL has no file, so its paths are from the current folder."""
    try:
        return Path(inspect.getfile(level)).parent
    except (OSError, TypeError):
        return Path()


def _functions_of(level: type) -> Collection[Any]:
    entries = vars(level).get("functions", ())
    return [entries] if isinstance(entries, str | Path | Function) else entries


def _check(route: Route, abilities: Collection[str]) -> None:
    """Raises UsageError with the words that follow the agent's name."""
    agent = route.agent
    if not abilities:
        raise UsageError(' has no abilities: add, for example, abilities = ("review",)')
    for name, value in (("description", agent.description), ("prompt", agent.prompt), ("model", agent.model)):
        if not isinstance(value or "", str):
            raise UsageError(f": {name} must be a string")
    if agent.tools is not None and not _is_list_of(str, agent.tools):
        raise UsageError(": tools is a list of names, such as ['read_file']")
    if not _is_list_of(str, abilities):
        raise UsageError(": abilities is a list of names, such as ['review']")
    if route.works and not _takes_task_and_context(route):
        raise UsageError(".work must take (task, context)")
    for ability in abilities:
        _check_ability(route, ability)
    _check_functions(route)


def _check_ability(route: Route, ability: str) -> None:
    if not _ABILITY_NAME.fullmatch(ability) or ability == PROMPT_TUNING:
        raise UsageError(f": {ability!r} cannot name an ability; use one word, such as 'fact_check'")
    built_in = _AGENT_FOR_ABILITY.get(ability, ExecutorAgent)
    if other := _other_built_in(route.kind, built_in):
        raise UsageError(f" is a {other.__name__}, which cannot do {ability}; subclass branchwork.BaseAgent")
    known = built_in.briefing_type.placeholders()
    known |= frozenset() if ability in BUILT_IN else EvaluatorAgent.briefing_type.placeholders()
    # An agent that fills its own prompts may bring placeholders of its own.
    fills_its_own = route.kind.fill_in_placeholders is not BaseAgent.fill_in_placeholders
    check_template(route.agent.prompt or "", None if fills_its_own else known, "'s prompt")


def _check_functions(route: Route) -> None:
    if not all(_is_list_of(str | Path | Function, _functions_of(level)) for level in route.kind.__mro__):
        raise UsageError(": functions is a list of YAML files or of branchwork.Function")
    try:
        names = route.own_functions
    except UsageError as error:
        raise UsageError(f": {error}") from error
    for name in names:
        handler = f"on_{name.lower()}"
        if not _FUNCTION_NAME.fullmatch(name):
            raise UsageError(f": {name!r} cannot name a function; use up to 64 ASCII letters, digits and _")
        if name.upper() in ARGUMENTS or hasattr(BaseAgent, handler):
            raise UsageError(f": the name {name} is taken by Branchwork; give the function another")
        if not callable(getattr(route.agent, handler, None)):
            raise UsageError(f" has the function {name}, so it needs a method {handler}(self, context, ...)")


def _takes_task_and_context(route: Route) -> bool:
    unbound = route.agent is route.kind and inspect.isfunction(inspect.getattr_static(route.agent, "work"))
    try:
        inspect.signature(route.agent.work).bind(*["self"] * unbound, "task", "context")  # type: ignore[union-attr]
    except (TypeError, ValueError):
        return False
    return True


def _is_list_of(kind: Any, value: object) -> bool:
    return (
        isinstance(value, Collection) and not isinstance(value, str) and all(isinstance(each, kind) for each in value)
    )
