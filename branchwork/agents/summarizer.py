"""The summarizer: the final answer, which the goal's milestones then check."""

import json
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing import outline
from branchwork.agents.briefing.findings import left_over
from branchwork.agents.briefing.sections import Briefing, common, diff, files_made, final_results, rejected
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import feedback, why_declined
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import clip
from branchwork.data_structure.validation import explain
from branchwork.models.loose_json import BadJson, dumps, loads

_MOST_SOURCES = 50


class AnswerBriefing(Briefing):
    results: str
    previews: str
    dropped: str
    rejected: str
    failure: str
    diff: str = ""
    concerns: str = ""
    answer_schema: str = Field(alias="schema")


class SummarizerAgent(BaseAgent):
    """Writes the final answer."""

    abilities = frozenset({Ability.SUMMARIZATION})
    stage = "answer"
    template_name = "summarization"
    briefing_type = AnswerBriefing

    async def begin(self, context: AgentContext) -> Events:
        given = context.state.answer
        return answered(context, given.answer) if given else await super().begin(context)

    async def brief(self, context: AgentContext) -> AnswerBriefing:
        root, budget, schema = context.task, context.budget, context.state.start.answer_schema
        done, results = outline.submissions(context.tree, root), final_results(context)
        if cut := sum(1 for _ in outline.not_whole(done, results)):
            context.log.warn(
                f"the answer's writer saw only {len(done) - cut} of {len(done)} results whole, since no more fit its "
                "window; `branchwork show --json` has them all"
            )
        return AnswerBriefing(
            **common(context),
            results=results,
            previews=files_made(context.workspace.folder, context.tree),
            diff=await diff(context, root, 6_000 * budget.scale),
            concerns=left_over(context.state, budget.evidence),
            dropped="\n".join(outline.dropped(context.tree.walk())),
            rejected=rejected(root, budget.evidence),
            failure=clip(root.failure, budget.evidence),
            schema=json.dumps(schema, ensure_ascii=False) if schema else "",
        )

    def most_tries(self, context: AgentContext) -> int:
        return 3

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        if turn.declined:
            return _without_an_answer(context)
        if turn.problem == "cut":
            return feedback(context, "Your answer was too long. Write a shorter one.")
        if turn.problem:
            return self.remind(context, turn, "")
        text = turn.message.content.strip()
        return _typed(context, text) if context.state.start.answer_schema else answered(context, text)

    async def on_turn(self, context: AgentContext) -> Events:
        return _without_an_answer(context) if context.tries >= self.most_tries(context) else []


def answered(context: AgentContext, text: str) -> Events:
    """With the pages that the run has read."""
    if pages := [f"- {url}" for url in context.state.sources]:
        more = [f"- and {len(pages) - _MOST_SOURCES} more"] if len(pages) > _MOST_SOURCES else []
        text = "\n".join([text, "", "Sources:", *pages[:_MOST_SOURCES], *more])
    return [ev.Submitted(result=text)]


def _typed(context: AgentContext, text: str) -> Events:
    try:
        text = dumps(loads(text))
        # A run that is resumed from the command line has the schema, but not the type.
        TypeAdapter[Any](context.answer_type or Any).validate_json(text)
    except BadJson as error:
        return feedback(context, f"Reply with JSON alone: {error}")
    except ValidationError as error:
        return feedback(context, f"That does not match the schema: {explain(error)}")
    return [ev.Submitted(result=text)]


def _without_an_answer(context: AgentContext) -> Events:
    if context.state.start.answer_schema:
        last = context.conversation.turns[-1]
        why = why_declined(last.problem, last.message.content) if last.declined else last.feedback
        return [ev.TaskFailed(evidence=f"No answer of the type asked for came. {why}")]
    context.log.warn("the model wrote no usable final answer, so the subtasks' results stand in for it")
    return answered(context, context.conversation.briefing["results"])
