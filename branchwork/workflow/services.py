"""Opening what a run works with: its workspace, sandbox, agents, tools and models."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from branchwork.acp_client.idle import IdleAgents
from branchwork.acp_client.lodging import check_lodging
from branchwork.acp_client.program import Program
from branchwork.agents.ability import PROMPT_TUNING, Ability
from branchwork.agents.dispatcher import Dispatcher, Route
from branchwork.agents.external.acp_agent import AcpAgent
from branchwork.agents.external.acp_model import AcpModel
from branchwork.agents.scratch import workspace_tools
from branchwork.checks.added_kinds import Kinds
from branchwork.config.providers import names_no_model
from branchwork.config.settings import Settings
from branchwork.data_structure.messages import Function
from branchwork.data_structure.run.events import RunStarted
from branchwork.errors import UsageError
from branchwork.functions.loader import load_functions
from branchwork.models.base import Model
from branchwork.models.pool import ModelPool, open_models
from branchwork.plugins import INSTALLED, RESERVED_NAMES, load_plugins
from branchwork.profiles.selection import is_small
from branchwork.tools.base import Tool
from branchwork.tools.calculate import calculate
from branchwork.tools.run_tools import ASK_HUMAN, RECALL
from branchwork.workflow.options import Options
from branchwork.workspace.workspace import Workspace


@dataclass(frozen=True)
class LocalServices:
    """All that needs no model."""

    settings: Settings
    workspace: Workspace
    dispatcher: Dispatcher
    functions: dict[str, Function]
    tools: dict[str, Tool]
    kinds: Kinds


@dataclass(frozen=True)
class Services(LocalServices):
    pool: ModelPool
    models: dict[str, Model]
    """By ability."""
    idle_agents: IdleAgents

    @property
    def programs(self) -> dict[str, Program]:
        """Those of the ACP agents that work or stand in for a model, by ability."""
        stand_ins = {name: each.program for name, each in self.models.items() if isinstance(each, AcpModel)}
        return stand_ins | self.dispatcher.programs

    @property
    def priced(self) -> bool:
        """Whether some of the work has a known cost."""
        by_the_token = any(model.cost(1_000, 1_000) for model in self.models.values())
        return by_the_token or any(program.habits.reports_cost for program in self.programs.values())


@asynccontextmanager
async def open_local_services(settings: Settings, options: Options) -> AsyncIterator[LocalServices]:
    functions = load_functions(settings.functions)
    dispatcher, added, kinds = load_plugins(
        settings, options.notify, options.agents, options.tools, options.check_kinds
    )
    async with AsyncExitStack() as stack:
        workspace = Workspace(settings)
        stack.callback(workspace.close)
        built_in = [*workspace_tools(workspace), calculate, RECALL]
        if settings.ask:
            built_in.append(ASK_HUMAN)
        if settings.web:
            from branchwork.tools.web.toolset import web_tools

            built_in += web_tools(settings)
        tools = {tool.name: tool for tool in (*built_in, *added)}
        if settings.mcp or settings.mcp_servers:
            from branchwork.tools.mcp.client import open_mcp_tools

            served = await stack.enter_async_context(
                open_mcp_tools(settings, {*tools, *RESERVED_NAMES}, options.notify)
            )
            tools |= {tool.name: tool for tool in served}
        _check_tools(dispatcher, tools, options)
        _check_abilities(settings, dispatcher)
        yield LocalServices(settings, workspace, dispatcher, functions, tools, kinds)


@asynccontextmanager
async def open_services(kit: LocalServices, options: Options) -> AsyncIterator[Services]:
    for program in kit.dispatcher.programs.values():
        check_lodging(program, kit.settings, kit.workspace)
    model = options.model or _stand_in(kit)
    async with open_models(kit.settings, options.notify, model, lambda cmd: _as_model(kit, Program.find(cmd))) as pool:
        idle = IdleAgents(options.notify)
        try:
            yield Services(**vars(kit), pool=pool, models=await _models(kit, pool, options), idle_agents=idle)
        finally:
            await idle.close()


def unseen_inputs(services: Services, start: RunStarted) -> Iterator[str]:
    """What the user gave, and the agent that does the work is not shown."""
    worker, model = services.dispatcher.routes[Ability.TASK_EXECUTION], services.models[Ability.TASK_EXECUTION]
    pictures = any(each.picture for each in start.attachments.values())
    if pictures and (worker.works or not model.takes_pictures) and not issubclass(worker.kind, AcpAgent):
        who = worker.name if worker.works else "the model"
        yield f"{who} takes no pictures, so it is not shown those that you attached"
    given = [*start.instructions.files, *start.instructions.skills]
    if given and is_small(model, services.settings):
        yield f"a small model has no room for instruction files such as {given[0]}; put what matters in the goal"


def _stand_in(kit: LocalServices) -> Model | None:
    """An ACP agent that does the subtasks also stands in where the embedded model would, unless that was asked for."""
    program = kit.dispatcher.programs.get(Ability.TASK_EXECUTION)
    return _as_model(kit, program) if program and names_no_model(kit.settings) else None


def _as_model(kit: LocalServices, program: Program) -> Model:
    check_lodging(program, kit.settings, kit.workspace)
    if kit.settings.max_cost is not None and not program.habits.reports_cost:
        raise UsageError(f"--max-cost cannot hold {program.name}, which reports no cost; use --max-tokens")
    return AcpModel(program)


async def _models(kit: LocalServices, pool: ModelPool, options: Options) -> dict[str, Model]:
    models = {PROMPT_TUNING: pool.for_ability(PROMPT_TUNING)}
    for ability, route in kit.dispatcher.routes.items():
        if ability in kit.dispatcher.specialists.keys() & kit.dispatcher.programs.keys():  # For when it judges.
            models[ability] = AcpModel(kit.dispatcher.programs[ability])
            continue
        own = None if ability in kit.settings.models else route.agent.model
        try:
            models[ability] = await pool.named(own) if own else pool.for_ability(ability)
        except UsageError as error:
            _refuse(kit.dispatcher, route, f"cannot have its model: {error}", options)
            return await _models(kit, pool, options)
    return models


def _check_abilities(settings: Settings, dispatcher: Dispatcher) -> None:
    if unknown := settings.models.keys() - {*dispatcher.routes, PROMPT_TUNING}:
        raise UsageError(
            f"models: no agent has the ability {min(unknown)!r}; there are: {', '.join(dispatcher.routes)}"
        )


def _check_tools(dispatcher: Dispatcher, tools: dict[str, Tool], options: Options) -> None:
    for route in dispatcher.routes.values():
        fault = ""
        if unknown := set(route.agent.tools or ()) - tools.keys():
            fault = f"asks for the tool {min(unknown)!r}, which is not loaded; there are: {', '.join(list(tools)[:30])}"
        if taken := route.own_functions.keys() & {*tools, *RESERVED_NAMES}:
            fault = f"needs another name for a function: {min(taken)} is taken by a tool"
        if fault:
            _refuse(dispatcher, route, fault, options)
            return _check_tools(dispatcher, tools, options)
    return None


def _refuse(dispatcher: Dispatcher, route: Route, fault: str, options: Options) -> None:
    """A plugin that is merely installed must not stop every run that has no use for it."""
    message = f"{route.source}: {route.name} {fault}"
    if not route.source.startswith(INSTALLED):
        raise UsageError(message)
    dispatcher.withdraw(route.source)
    options.notify(f"{message} (the plugin's agents are left out)")
