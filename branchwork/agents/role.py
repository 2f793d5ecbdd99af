"""What an agent does in one kind of conversation. `BaseAgent.take_step` is the loop that asks it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from pydantic import ValidationError

from branchwork.agents.briefing import Briefing, Room
from branchwork.agents.context import Context
from branchwork.agents.metering import Metered
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Conversation, Finding, Stage, Turn
from branchwork.data_structure.messages import Call, CallMode, Function, Message
from branchwork.data_structure.text import one_line
from branchwork.data_structure.tree import Subtask
from branchwork.data_structure.validation import explain
from branchwork.errors import Refused
from branchwork.functions.arguments import Arguments, read_arguments
from branchwork.functions.schema import property_names, without
from branchwork.models.base import Model
from branchwork.tools.base import Tool
from branchwork.tools.run_tools import RECALL

A = TypeVar("A", bound=Arguments)
B = TypeVar("B", bound=Briefing)

Events = Sequence[ev.Event]

PROBLEMS = {
    "empty": "Your reply was empty. Reply again.",
    "cut": "Your reply was cut off at the output limit, so nothing in it was run. Reply more briefly; write a long "
    "file in parts, with append.",
    "filtered": "The provider's content filter blocked the reply.",
}


class BadCall(Exception):
    """A call cannot be used. The message goes back to the model."""


@dataclass(frozen=True)
class Offer:
    """The next request. `recap` is shown in place of the turns, and the rest is as in `models.base.Request`."""

    briefing: Briefing
    functions: Sequence[Function]
    recap: Sequence[Message] | None = None
    prefill: str = ""
    stop: Sequence[str] = ()
    max_output: int | None = None


class Role(Generic[B]):
    """It is made for one step. Its methods give the events that follow, and leave it to the workflow to record them.

    The ability decides the role, so a plugin's agent has the role of the built-in one that it replaces.
    """

    stage: ClassVar[Stage]
    default_ability: ClassVar[str]
    briefing_type: type[B]
    functions: ClassVar[tuple[str, ...]] = ()
    """The names of those that `on_call` takes. Any other call is for a tool."""
    default_tools: ClassVar[Collection[str] | None] = ()
    """For an agent that names none of its own; None for all. Only the executor's work in the real workspace."""
    profile: ClassVar[str] = "native"

    def __init__(self, context: Context, task: Subtask, room: Room, reason: ev.RefineReason = "failure") -> None:
        self.context, self.task, self.room, self.reason = context, task, room, reason
        self.state, self.tree, self.limits = context.log.state, context.log.state.tree, context.log.state.limits
        self.ability = self.ability_for(task)
        self.model = Metered(context, self.model_for(context, task), task.id)

    @classmethod
    def ability_for(cls, task: Subtask) -> str:
        return cls.default_ability

    @classmethod
    def model_for(cls, context: Context, task: Subtask) -> Model:
        """The stronger model, if there is one, does the work once it or an ancestor has failed."""
        stronger = context.stronger if cls.stage == "execute" else None
        if stronger and any(each.failure for each in (task, *context.log.state.tree.ancestors(task))):
            return stronger
        return context.models[cls.ability_for(task)]

    @property
    def templates(self) -> Path | None:
        """A folder whose templates stand in for the built-in ones."""
        return None

    @property
    def mode(self) -> CallMode:
        return self.model.mode(self.stage == "execute")

    @property
    def begun(self) -> bool:
        return self.task.conversation is not None

    @property
    def conversation(self) -> Conversation:
        return self.state.conversation(self.task.id, self.stage)

    @property
    def briefing(self) -> B:
        return self.briefing_type.model_validate(self.conversation.briefing)

    @property
    def tools(self) -> dict[str, Tool]:
        tools, names = self.context.tools, self.context.routes[self.ability].agent.tools
        if names is None and self.default_tools is None:
            return dict(tools)
        if names is None:  # A user's tool of the same name would not keep to the copy.
            names = [name for name in self.default_tools or () if name in tools and tools[name].source == "built-in"]
        recalls = bool(names) or self.default_tools is None
        return {name: tool for name, tool in tools.items() if name in names or (recalls and tool is RECALL)}

    async def brief(self) -> B:
        raise NotImplementedError

    async def begin(self) -> Events:
        told = (await self.brief()).model_dump()
        reason = self.reason if self.stage == "refine" else None
        return [ev.Began(task=self.task.id, stage=self.stage, ability=self.ability, briefing=told, reason=reason)]

    def offer(self, tools: Sequence[Function]) -> Offer:
        return Offer(self.briefing, [*map(self.function, self.functions), *tools])

    def describe(self, tools: Sequence[Tool]) -> list[Function]:
        """The tools as the model is told of them."""
        return [tool.function for tool in tools]

    def function(self, name: str) -> Function:
        """One of `functions`, as it is offered. It is a copy, which may be changed."""
        return without(self.context.functions[name], self.unused_fields)

    @property
    def unused_fields(self) -> Collection[str]:
        """The optional arguments that are of no use here, and so are not offered."""
        return ()

    async def on_call(self, call: Call) -> Events:
        """Raises BadCall to send the call back."""
        raise NotImplementedError

    async def before_tool(self) -> None:
        """A tool call is approved and recorded, and is about to run."""

    async def on_words(self, turn: Turn) -> Events:
        """The last reply holds no call."""
        raise NotImplementedError

    def on_refusal(self, error: Refused) -> Events:
        """The endpoint will not answer. Unless this role can do without a reply, the run pauses."""
        raise error

    async def on_turn(self) -> Events:
        """All that the model said has been dealt with. With no events, it is asked for another reply."""
        raise NotImplementedError

    @property
    def looks(self) -> int:
        """Its replies that only used tools."""
        tools = self.tools
        turns = (turn for turn in self.conversation.turns if turn.message.calls)
        return sum(all(call.name in tools for call in turn.message.calls) for turn in turns)

    @property
    def tries(self) -> int:
        """Its replies, apart from the first `room.steps` that only used tools."""
        return len(self.conversation.turns) - min(self.looks, self.room.steps)

    @property
    def may_use_tools(self) -> bool:
        return self.looks < self.room.steps

    @property
    def last_chance(self) -> str:
        """A reminder, when its steps are about to run out."""
        if not self.tools or self.looks != self.room.steps - 1:
            return ""
        return f"You can use tools in one more reply. After that, only {' or '.join(self.functions) or 'words'}."

    @property
    def about(self) -> Sequence[str]:
        """Texts that name the files which this conversation is about."""
        return [self.task.goal, *self.task.files]

    def arguments(self, call: Call, kind: type[A]) -> A:
        """A field that the user's own schema added is ignored, as documented. Any other unknown one is warned of."""
        if call.error:
            raise BadCall(call.error)
        try:
            arguments, unknown = read_arguments(kind, call.arguments)
        except ValidationError as error:
            raise BadCall(f"The arguments of {call.name} are not valid: {explain(error)}") from error
        if unknown and (function := self.context.functions.get(call.name)):
            for name in sorted(set(unknown) - property_names(function.parameters))[:3]:
                self.context.log.warn(f"the model gave {call.name} a field that has no effect: {one_line(name, 40)}")
        return arguments

    def refusal(self, call: Call, reason: object) -> Events:
        return [ev.CallFinished(task=self.task.id, stage=self.stage, name=call.name, output=str(reason), ok=False)]

    def feedback(self, text: str, finding: Finding | None = None) -> Events:
        return [ev.FeedbackGiven(task=self.task.id, stage=self.stage, text=text, finding=finding)]

    def reminder(self, turn: Turn, text: str) -> Events:
        """What to say to a reply that holds no call: what was wrong with it, or else `text`."""
        return self.feedback(PROBLEMS[turn.problem] if turn.problem else text)
