"""Which profile a model gets: the subclass that stands in for a built-in agent, and how much it is shown."""

from collections.abc import Mapping
from dataclasses import replace

from branchwork.agents.base import BaseAgent
from branchwork.agents.context import PromptBudget, RunContext, window_of
from branchwork.data_structure.conversation import Stage
from branchwork.models.base import Model
from branchwork.profiles.prompted.agents import (
    PromptedEvaluator,
    PromptedPlanGenerate,
    PromptedPlanRefine,
    PromptedSummarizer,
)
from branchwork.profiles.prompted.executor import PromptedExecutor
from branchwork.profiles.small import is_small
from branchwork.profiles.small.agents import SmallEvaluator, SmallReflection, SmallSummarizer
from branchwork.profiles.small.executor import SmallExecutor
from branchwork.profiles.small.planners import SmallPlanGenerate, SmallPlanRefine
from branchwork.workspace.files.reading import LARGEST_PAGE, PAGE

__all__ = ["can_hunt", "is_small", "profile_for"]

_LARGE_WINDOW = 64_000
_FEW_STEPS = 15
_MANY_STEPS = 100


def _by_stage(*agents: type[BaseAgent]) -> Mapping[Stage, type[BaseAgent]]:
    return {agent.stage: agent for agent in agents}


_PROMPTED = _by_stage(PromptedPlanGenerate, PromptedPlanRefine, PromptedExecutor, PromptedEvaluator, PromptedSummarizer)
_SMALL = _by_stage(SmallPlanGenerate, SmallPlanRefine, SmallExecutor, SmallEvaluator, SmallSummarizer, SmallReflection)


def profile_for(
    agent: type[BaseAgent], model: Model, run: RunContext, in_python: bool
) -> tuple[type[BaseAgent], PromptBudget]:
    """It is chosen for each step, since a model's call mode can change and a run can be resumed on another model.

    Work that is done `in_python` needs no help, whatever model it may ask.
    """
    window, mode = window_of(model, run.settings), model.mode(agent.stage == "execute")
    budget = PromptBudget(
        output=min(8_000, window * 3 // 4),
        scale=max(1, min(3, model.context_window // 10_000)),
        page=max(min(PAGE, window * 3 // 4), min(LARGEST_PAGE, window * 2 // 5)),
        steps=run.limits.max_steps or _FEW_STEPS,
        instructions=min(32_000, window // 2),
        preface=min(50_000, window // 2),
    )
    if not in_python and is_small(model, run.settings):
        return _SMALL.get(agent.stage, agent), replace(budget, instructions=0)
    if not in_python and (mode == "text" or (mode == "schema" and agent.stage != "execute")):
        return _PROMPTED.get(agent.stage, agent), budget
    return agent, _widened(budget, window, run)


def can_hunt(evaluator: Model) -> bool:
    """Any other evaluator has no tools, and judges from its briefing alone."""
    return evaluator.mode(False) == "tools"


def _widened(budget: PromptBudget, window: int, run: RunContext) -> PromptBudget:
    """For a model that calls tools well. The window is in tokens, and a token holds three characters or more."""
    recap = max(budget.recap_tokens, min(12_000, window // 16))
    budget = replace(budget, recap_tokens=recap, whole_results=min(40_000, window // 6))
    budget = replace(budget, learned=min(16_000, window // 8), tree_map=min(6_000, window // 16))
    if window < _LARGE_WINDOW:
        return budget
    return replace(
        budget,
        output=min(30_000, window // 4),
        steps=run.limits.max_steps or _MANY_STEPS,
        final_results=min(200_000, window),
        evidence=8_000,
        notes=12_000,
        listed_files=40,
    )
