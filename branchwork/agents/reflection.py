"""Reflection: a short lesson from a failure, for PlanRefine and the next attempt."""

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing.sections import Briefing, rejected
from branchwork.agents.context import AgentContext, Events
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip, one_line


class FailureBriefing(Briefing):
    trace: str
    failure: str
    rejected: str


class ReflectionAgent(BaseAgent):
    """Draws a short lesson from a failure."""

    abilities = frozenset({Ability.REFLECTION})
    stage = "reflect"
    template_name = "reflection"
    briefing_type = FailureBriefing

    async def brief(self, context: AgentContext) -> FailureBriefing:
        task, share = context.task, context.budget.evidence // 2
        return FailureBriefing(
            goal=context.tree.root.goal,
            task=task.goal,
            trace=clip(task.trace, share),
            failure=clip(task.failure, share),
            rejected=rejected(task, share),
        )

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        return [ev.Reflected(task=context.task.id, lesson="" if turn.declined else one_line(turn.message.content, 500))]

    async def on_turn(self, context: AgentContext) -> Events:
        return await self.on_words(context, context.conversation.turns[-1]) if context.tries else []
