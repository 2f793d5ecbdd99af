"""The base of every agent: the conversation loop, and the methods that an agent fills in."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from branchwork.agents.briefing.sections import Briefing
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation import declining, request
from branchwork.agents.conversation.condensing import condense_notes
from branchwork.agents.conversation.function_calls import PROBLEMS, feedback, refusal, run_handler, why_declined
from branchwork.agents.conversation.metering import Metered
from branchwork.agents.conversation.request import RequestSpec
from branchwork.agents.conversation.tool_calls import call_tool, tools_to_offer
from branchwork.data_structure.conversation import Stage, Turn
from branchwork.data_structure.messages import Call, Function, Message, Reply, Usage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.errors import Declined, Refused, ToolError, UsageError
from branchwork.functions.schema import split_off_arguments, with_arguments, without
from branchwork.models.base import ModeChanged, Model, Request
from branchwork.prompts.templates import ROLES, placeholders_in, render
from branchwork.tools.base import Tool

Placeholders = Mapping[str, Mapping[str, Any]]
"""Values for the templates, keyed by role: "system" and "user"."""


@dataclass(frozen=True)
class Prompting:
    """The ability, the templates by role, and the model that an agent's `parse` and `generate` use."""

    ability: str
    templates: Mapping[str, str]
    model: Model


PROMPTING: ContextVar[Prompting] = ContextVar("PROMPTING")
"""Set for each step. It is no attribute, since one registered instance may be at work on several subtasks at once."""


class BaseAgent:
    """An agent holds one kind of conversation with a model, a step at a time, and keeps no state between steps.

    A new agent needs only `abilities`, and a `prompt` or a method `work(self, task, context)`. The dispatcher puts it
    on top of the built-in agent for its ability, so whatever it does not override is done as that one does it.
    """

    abilities: ClassVar[Collection[str]] = ()
    description: ClassVar[str] = ""
    """What the planner is told. By default, the first line of the class's docstring."""
    prompt: ClassVar[str] = ""
    """A template that goes in front of the ability's own system template."""
    tools: ClassVar[Collection[str] | None] = None
    """The names of the tools that it may use. With None it has `default_tools`."""
    model: ClassVar[str | None] = None
    """Its own model, unless the settings name one for the ability."""
    functions: ClassVar[Sequence[str | Path | Function]] = ()
    """Schemas, beside those of its base classes. A call of NAME goes to its method `on_name(context, **arguments)`."""

    stage: ClassVar[Stage]
    briefing_type: ClassVar[type[Briefing]]
    default_tools: ClassVar[Collection[str] | None] = ()
    """Built-in tools, or None for all that are loaded."""
    template_name: ClassVar[str]
    """NAME, of the templates NAME.system.j2 and NAME.user.j2."""

    async def take_step(self, context: AgentContext) -> Events:
        """At most one model call or tool call. The events say what came of it, and the workflow records them."""
        if not context.begun:
            return await condense_notes(context) or await self.begin(context)
        if call := context.conversation.call:
            try:
                return await self.on_call(context, call)
            except ToolError as error:
                return refusal(context, call, str(error))
        if turn := context.conversation.unanswered:
            return await self.on_words(context, turn)
        return await self.on_turn(context) or await self._ask_model(context)

    # What an agent is told.

    @classmethod
    def ability_for(cls, task: Subtask) -> str:
        """Whose conversation it is, when the workflow needs this built-in agent's kind of work on a subtask."""
        return next(iter(cls.abilities))

    async def brief(self, context: AgentContext) -> Briefing:
        """The values of its placeholders. They are stored, and stay the same for the whole conversation."""
        raise NotImplementedError

    async def begin(self, context: AgentContext) -> Events:
        # An added ability can both do and judge subtasks, so its prompt may name what only the other is given.
        told = dict.fromkeys(placeholders_in(self.prompt), "") | (await self.brief(context)).model_dump()
        reason = context.reason if context.stage == "refine" else None
        return [
            ev.Began(task=context.task.id, stage=context.stage, ability=context.ability, briefing=told, reason=reason)
        ]

    def texts_naming_files(self, context: AgentContext) -> Sequence[str]:
        """The instructions of the folders that these name are added to the conversation."""
        return [context.task.goal, *context.task.files]

    # What it is offered.

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        briefing = self.briefing_type.model_validate(context.conversation.briefing)
        return RequestSpec(briefing, [*(self.schema(context, name) for name in context.functions), *tools])

    def schema(self, context: AgentContext, name: str) -> Function:
        """A built-in function as it is offered. It is a copy, which may be changed."""
        return without(context.functions[name], self.unused_fields(context))

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        """The optional arguments that are of no use here, and so are not offered."""
        return ()

    def describe_tools(self, tools: Sequence[Tool]) -> list[Function]:
        return [tool.function for tool in tools]

    def may_use_tools(self, context: AgentContext) -> bool:
        return context.looks < context.budget.steps

    def last_chance(self, context: AgentContext) -> str:
        """A reminder, when its steps are about to run out."""
        if not context.tools or context.looks != context.budget.steps - 1:
            return ""
        return f"You can use tools in one more reply. After that, only {' or '.join(context.functions) or 'words'}."

    # What it does with a reply.

    async def on_call(self, context: AgentContext, call: Call) -> Events:
        """A function goes to its handler, and any other call to a tool. A ToolError goes back to the model."""
        if call.name in context.functions or call.name in context.own_functions:
            return await run_handler(context, call, getattr(self, f"on_{call.name.lower()}"))
        return await call_tool(context, call, self._offered_tools(context), self.before_tool)

    async def before_tool(self, context: AgentContext) -> None:
        """A tool call is approved and recorded, and is about to run."""

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        """The last reply holds no call."""
        raise NotImplementedError

    async def on_turn(self, context: AgentContext) -> Events:
        """All that the model said has been dealt with. With no events, it is asked for another reply."""
        raise NotImplementedError

    def on_refusal(self, context: AgentContext, error: Refused) -> Events:
        """The endpoint will not answer. The run pauses, unless other work could be answered and is left to do."""
        if not isinstance(error, Declined) or (context.stage == "plan" and context.task.id == ROOT):
            raise error
        reply = Reply(message=Message(role="assistant", content=str(error)), usage=Usage(), problem="refused")
        return [ev.Replied(task=context.task.id, stage=context.stage, ability=context.ability, reply=reply, seconds=0)]

    def remind(self, context: AgentContext, turn: Turn, text: str) -> Events:
        """Answer a reply that holds no call with what was wrong with it, or else with `text`."""
        return feedback(context, PROBLEMS[turn.problem] if turn.problem else text)

    # The way to the model.

    def fill_in_placeholders(self, placeholders: Placeholders) -> list[Message]:
        """The opening messages. A missing name is an error, and a value is never rendered as a template."""
        templates = PROMPTING.get().templates
        return [Message(role=role, content=render(templates[role], placeholders.get(role, {}))) for role in ROLES]

    async def parse(
        self,
        placeholders: Placeholders,
        arguments: Mapping[str, Any] | None = None,
        functions: Sequence[Function] = (),
        function_call: str | None = None,
        stop: Sequence[str] = (),
        additional_messages: Sequence[Message] = (),
    ) -> tuple[Message, Usage]:
        """Fill, append, generate. This is called for each request."""
        messages = [*self.fill_in_placeholders(placeholders), *additional_messages]
        return await self.generate(messages, arguments, functions, function_call, stop)

    async def generate(
        self,
        messages: Sequence[Message],
        arguments: Mapping[str, Any] | None = None,
        functions: Sequence[Function] = (),
        function_call: str | None = None,
        stop: Sequence[str] = (),
    ) -> tuple[Message, Usage]:
        """Call the model once. A lone function is forced.

        `arguments` is the JSON Schema of an object. Its properties are added to each function's parameters, and their
        values are moved from the reply's calls to the message's `arguments`.
        """
        if function_call and function_call not in (function.name for function in functions):
            raise UsageError(f"function_call names {function_call!r}, which is not among the functions offered")
        offered = [with_arguments(function, arguments) for function in functions] if arguments else functions
        force = function_call or (functions[0].name if len(functions) == 1 else None)
        stops, prompting = (stop,) if isinstance(stop, str) else tuple(stop), PROMPTING.get()
        asked = Request(prompting.ability, tuple(messages), tuple(offered), force, stop=stops)
        reply = await prompting.model.complete(asked)
        return split_off_arguments(reply.message, arguments, functions) if arguments else reply.message, reply.usage

    def _offered_tools(self, context: AgentContext) -> list[Function]:
        if not self.may_use_tools(context):
            return []
        return [*self.describe_tools(tools_to_offer(context)), *context.own_functions.values()]

    async def _ask_model(self, context: AgentContext) -> Events:
        """Its next reply. If the call mode changes instead, the step is simply taken again."""
        spec, task, started = (
            self.next_request(context, self._offered_tools(context)),
            context.task.id,
            time.monotonic(),
        )
        if summarised := await request.make_room(context, spec, self):
            return summarised
        model = Metered(context, context.model, request.adjustment(context, spec))
        PROMPTING.set(Prompting(context.ability, PROMPTING.get().templates, model))
        has_all = not context.conversation.told_less
        try:
            message = await request.send(context, spec, self)
        except BaseException as error:
            if model.usage.calls:
                context.log.record(ev.Spent(task=task, ability=context.ability, usage=model.usage))
            if isinstance(error, ModeChanged):
                return []
            if isinstance(error, Declined):
                again = declining.ask_with_less(context, str(error)) if has_all else []
                return again or [*declining.give_up(context, str(error)), *self.on_refusal(context, error)]
            if isinstance(error, Refused):
                return self.on_refusal(context, error)
            raise
        # A plugin's `parse` may call the model several times, or not at all.
        whole = {"message": message, "usage": model.usage}
        reply = model.last.model_copy(update=whole) if model.last else Reply.model_validate(whole)
        seconds = round(time.monotonic() - started, 3)
        replied = ev.Replied(task=task, stage=context.stage, ability=context.ability, reply=reply, seconds=seconds)
        if reply.problem != "filtered":
            return [replied]
        reason = why_declined(reply.problem, message.content)
        if has_all and (again := declining.ask_with_less(context, reason)):
            return [ev.Spent(task=task, ability=context.ability, usage=reply.usage), *again]
        context.log.record(replied)  # It is paid for, also if the run now pauses.
        return declining.give_up(context, reason)
