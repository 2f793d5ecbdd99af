"""The planner: a plan for the goal, or for a subtask marked `expand`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing import outline
from branchwork.agents.briefing.notes import noted
from branchwork.agents.briefing.sections import Briefing, bullets, common, earlier_results, rules
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import validated
from branchwork.agents.scratch import LOOKING_TOOLS
from branchwork.data_structure.conversation import Stage, Turn
from branchwork.data_structure.edit_rules import edited
from branchwork.data_structure.edits import EditError, Split
from branchwork.data_structure.messages import Function
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line
from branchwork.errors import ToolError
from branchwork.functions.arguments import NotingArguments, SplitArguments
from branchwork.tools.run_tools import ASK_HUMAN
from branchwork.workspace.files.previews import previews

_TRIES = 3


class PlannerBriefing(Briefing):
    """What both planners are told."""

    tools: str
    abilities: str
    checks: str
    rules: str
    outline: str
    results: str
    baseline: str = ""
    each_subtask: str = ""
    kinds: str = ""


class PlanBriefing(PlannerBriefing):
    looks_up: bool
    milestones: str
    criticism: str
    width: int
    previews: str
    can_ask: bool = False


class PlanGenerateAgent(BaseAgent):
    """Splits the goal, or a subtask marked expand, into subtasks with milestones."""

    abilities = frozenset({Ability.PLAN_GENERATION})
    stage: ClassVar[Stage] = "plan"
    template_name = "plan_generation"
    briefing_type: ClassVar[type[Briefing]] = PlanBriefing
    functions: ClassVar[Sequence[str | Path | Function]] = ("SUBTASK_SPLIT",)
    default_tools: ClassVar[Collection[str]] = LOOKING_TOOLS

    async def take_step(self, context: AgentContext) -> Events:
        """`--review` and `--ask` say that a person is there. Without them, no question may hold up the run."""
        attended = context.limits.review or ASK_HUMAN.name in context.all_tools
        if attended and context.stage == "plan" and context.tools and self.tools is None:
            context = replace(context, tools={**context.tools, ASK_HUMAN.name: ASK_HUMAN})
        return await super().take_step(context)

    async def brief(self, context: AgentContext) -> Briefing:
        task = context.task
        return PlanBriefing(
            **self.shared_sections(context),
            looks_up=context.looks_up(context.all_tools),
            milestones="" if task.id == ROOT else bullets(task.written),
            criticism=clip(task.criticism, 1_000),
            width=self.width(context),
            outline=outline.around(context.tree, task),
            results=earlier_results(context, recall=bool(context.tools)),
            previews=previews(context.workspace.folder, [task.goal]),
            can_ask=ASK_HUMAN.name in context.tools,
        )

    def shared_sections(self, context: AgentContext) -> dict[str, Any]:
        known = {function.name for function in self.describe_tools(list(context.all_tools.values()))} - {"recall"}
        tools = [
            tool.name if tool.source == "built-in" else f"{tool.name} ({one_line(tool.function.description, 80)})"
            for tool in context.all_tools.values()
            if tool.name in known
        ]
        kinds = () if "check" in self.unused_fields(context) else context.checker.kinds.values()
        return {
            **common(context),
            "tools": clip(", ".join(tools), 2_000),
            "abilities": clip("\n".join(f"- {name}: {text}" for name, text in context.specialists.items()), 4_000),
            "kinds": clip("\n".join(kind.describe() for kind in kinds), 8_000),
            "checks": bullets(context.tree.root.written),
            "each_subtask": bullets(context.tree.each_subtask),
            "rules": rules(context),
            "baseline": clip("\n".join(_baseline(context)), context.budget.evidence),
        }

    def width(self, context: AgentContext) -> int:
        return context.limits.widest

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        # Whatever target it names, the only task that it can be planning is this one.
        return ["target_subtask_id", *unused_extensions(context)]

    async def on_subtask_split(self, context: AgentContext, /, **arguments: Any) -> Events:
        edit = Split(target=context.task.id, subtasks=self.read_subtasks(context, arguments))
        try:
            edited(context.tree, [edit], context.rules("model", interrupt=True))
        except EditError as error:
            raise ToolError(error) from error
        planned = ev.PlanEdited(task=context.task.id, edits=(edit,), author="model", stage="plan")
        return [planned, *self.notes_in(context, arguments)]

    def notes_in(self, context: AgentContext, arguments: dict[str, Any]) -> Events:
        given = {name: value for name, value in arguments.items() if name in NotingArguments.model_fields}
        said = validated(context, "SUBTASK_SPLIT", NotingArguments, given)
        return noted(context.task.id, said.notes, said.assumptions)

    def read_subtasks(self, context: AgentContext, arguments: dict[str, Any]) -> tuple[SubtaskSpec, ...]:
        match arguments.get("subtasks"):
            case [dict(lone)] if not lone.get("goal"):  # Retyping the task costs tokens, and can lose a detail.
                arguments = arguments | {"subtasks": [lone | {"goal": context.task.goal}]}
        return validated(context, "SUBTASK_SPLIT", SplitArguments, arguments).subtasks

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        if turn.declined:
            return _without_a_plan(context)
        return self.remind(context, turn, "Give the plan by calling SUBTASK_SPLIT.")

    async def on_turn(self, context: AgentContext) -> Events:
        return _without_a_plan(context) if context.tries >= _TRIES else []


def unused_extensions(context: AgentContext) -> list[str]:
    """The fields of a plan that mean nothing without a plugin."""
    return [*([] if context.specialists else ["ability"]), *([] if context.checker.kinds else ["check", "with"])]


def _baseline(context: AgentContext) -> Iterator[str]:
    for place, verdict in (context.state.baseline or {}).items():
        name = one_line(context.tree.root.milestones[place].description, 200)
        if verdict.outcome == "failed":
            yield f"- {name}: failed\n{verdict.evidence}"
        else:
            yield f"- {name}: passed already, so it cannot show that the goal is met"


def _without_a_plan(context: AgentContext) -> Events:
    task, last = context.task, context.conversation.turns[-1]
    why = one_line(last.results[-1].text, 200) if last.results else f"the last reply was {last.problem or 'no call'}"
    subject = "the goal" if task.id == ROOT else f"subtask {task.id}"
    warning = ev.Warned(task=task.id, text=f"no valid plan came ({why}), so {subject} runs as one subtask")
    if task.id != ROOT:
        return [warning, ev.PlanningFailed(task=task.id)]
    whole = SubtaskSpec(name=one_line(task.goal, 60), goal=task.goal, milestones=tuple(task.work_checks))
    return [warning, ev.PlanEdited(edits=(Split(target=ROOT, subtasks=(whole,)),), author="model", stage="plan")]
