"""A small model's evaluator, summarizer and reflection."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import indent

from branchwork.agents.briefing.outline import dropped, submissions
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.request import RequestSpec
from branchwork.agents.evaluator import places
from branchwork.agents.reflection import ReflectionAgent
from branchwork.agents.summarizer import answered
from branchwork.data_structure.messages import Function
from branchwork.data_structure.text import estimate_tokens
from branchwork.data_structure.verdicts import Verdict
from branchwork.profiles.prompted.agents import PromptedEvaluator, PromptedSummarizer

_QUOTED = 400


class SmallEvaluator(PromptedEvaluator):
    async def begin(self, context: AgentContext) -> Events:
        """It passes nearly anything, so its word would add nothing to the user's checks."""
        if places(context):
            return await super().begin(context)
        return self.settle(context, [Verdict(evidence="A small model is not asked to verify the goal.")])

    def settle(self, context: AgentContext, verdicts: Sequence[Verdict]) -> Events:
        """Its word cannot make a run done."""
        return super().settle(context, [each.model_copy(update={"advisory": True}) for each in verdicts])


class SmallSummarizer(PromptedSummarizer):
    async def begin(self, context: AgentContext) -> Events:
        """It misquotes files, and the user's checks of those would seem to vouch for its words. So they are quoted."""
        state, root, done = context.state, context.task, submissions(context.tree, context.task)
        needs_words = state.answer or state.start.answer_schema or dropped(context.tree.walk())
        checked = done and all(each.files for each in done) and root.work_checks
        if needs_words or any(each.reads_answer for each in root.milestones) or not checked:
            return await super().begin(context)
        names, folder = dict.fromkeys(name for each in done for name in each.files), context.workspace.folder
        quotes = [f"{name}:\n\n{indent(text, '    ')}" for name in names if (text := folder.preview(name, _QUOTED))]
        return answered(context, "\n\n".join([*(each.result for each in done), *quotes]))

    def most_tries(self, context: AgentContext) -> int:
        return super().most_tries(context) if context.state.start.answer_schema else 1

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        """It can loop for minutes, and needs room only to repeat the results."""
        most = 200 + estimate_tokens(context.conversation.briefing["results"])
        return replace(super().next_request(context, tools), max_output=most)


class SmallReflection(ReflectionAgent):
    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        return replace(super().next_request(context, tools), max_output=60)
