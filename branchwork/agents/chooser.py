"""The chooser: which of several attempts at one subtask to keep, when more than one has passed."""

from dataclasses import replace
from typing import Any

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing.sections import bullets, common, diff
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import validated
from branchwork.agents.evaluator import EvaluatorBriefing
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import ToolError
from branchwork.functions.arguments import ChoiceArguments

_TRIES = 3


class ChooserAgent(BaseAgent):
    """It has the evaluator's ability and briefing, so that a plugin's evaluator also chooses."""

    abilities = frozenset({Ability.TASK_EVALUATION})
    stage = "choose"
    template_name = "attempt_choice"
    briefing_type = EvaluatorBriefing
    functions = ("ATTEMPT_CHOICE",)

    async def begin(self, context: AgentContext) -> Events:
        task, passed = context.task, _passed(context)
        if len(passed) > 1:
            return await super().begin(context)
        if passed:
            return _chosen(context, passed[0], "It alone passed.")
        failures = dict.fromkeys(rival.failure for rival in task.rivals)
        evidence = "\n".join(clip(failure, context.budget.results // len(failures)) for failure in failures)
        lead = f"None of {len(task.rivals)} attempts side by side passed, and no change of theirs was kept."
        return [*_chosen(context, None, "None passed."), ev.AttemptFailed(task=task.id, evidence=f"{lead}\n{evidence}")]

    async def brief(self, context: AgentContext) -> EvaluatorBriefing:
        passed, parts = _passed(context), []
        share = 2 * context.budget.final_results * context.budget.scale // len(passed)
        for number, rival in enumerate(passed, 1):
            changes = await diff(replace(context, workspace=context.workspace_of(rival)), rival, share)
            found = one_line(" ".join(verdict.evidence for verdict in rival.verdicts.values()), 300)
            parts.append(
                f"Attempt {number}\nIts own words: {clip(rival.result, share // 4)}\nIts checks: {found}\n"
                f"{changes or clip(rival.trace, share)}"
            )
        return EvaluatorBriefing(
            **common(context),
            milestones=bullets(context.task.written),
            count=len(parts),
            result="\n\n".join(parts),
            trace="",
            checked="",
            previews="",
        )

    async def on_attempt_choice(self, context: AgentContext, /, **arguments: Any) -> Events:
        choice, passed = validated(context, "ATTEMPT_CHOICE", ChoiceArguments, arguments), _passed(context)
        if not 1 <= choice.attempt <= len(passed):
            raise ToolError(f"attempt is a number from 1 to {len(passed)}.")
        return _chosen(context, passed[choice.attempt - 1], one_line(choice.reason, 500))

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        return self.remind(context, turn, "Choose by calling ATTEMPT_CHOICE.")

    async def on_turn(self, context: AgentContext) -> Events:
        undecided = "The evaluator made no choice, so the first that passed is kept."
        return _chosen(context, _passed(context)[0], undecided) if context.tries >= _TRIES else []


def _passed(context: AgentContext) -> list[Subtask]:
    return [rival for rival in context.task.rivals if rival.status == "done"]


def _chosen(context: AgentContext, winner: Subtask | None, reason: str) -> Events:
    return [ev.Chosen(task=context.task.id, winner=winner.rival if winner else None, reason=reason)]
