"""Keeping a small model's plans, and its repairs of them, usable."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.request import RequestSpec
from branchwork.agents.plan_refine import PlanRefineAgent, edits_made
from branchwork.data_structure.edits import Split
from branchwork.data_structure.messages import Function, Message
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.functions.schema import objects_in, without
from branchwork.profiles.prompted.agents import PromptedPlanGenerate
from branchwork.profiles.small.named_files import programs, shares, to_make
from branchwork.profiles.small.wording import sentences
from branchwork.workspace.files.previews import file_names

Parts = Sequence[tuple[tuple[str, ...], str]]
"""Files, with the goal's own sentences about them."""

_MOST_TARGETS = 100
_FIRST_WIDTH, _WIDTH = 4, 5
_ON_ONE_LINE = Message(role="user", content="Give the plan as compact JSON on one line.")


class _SmallPlanner(PromptedPlanGenerate):
    def width(self, context: AgentContext) -> int:
        """It fills whatever room it is given."""
        first_plan = self.stage == "plan" and context.task.id == ROOT and not context.task.children
        return context.limits.max_width or (_FIRST_WIDTH if first_plan else _WIDTH)

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        """It invents commands, texts and files to check, and then fails work that is right."""
        unnamed = [] if file_names([context.tree.root.goal]) else ["file"]
        return [*super().unused_fields(context), "run", "contains", "check", "with", *unnamed]

    def schema(self, context: AgentContext, name: str) -> Function:
        """It can go on listing milestones, or wording one, until its output is cut."""
        function = super().schema(context, name)
        for part in objects_in(function.parameters):
            part["properties"].get("milestones", {})["maxItems"] = 3
            part["properties"].get("description", {})["maxLength"] = 200
        return function


class SmallPlanGenerate(_SmallPlanner):
    async def begin(self, context: AgentContext) -> Events:
        """A plan that could only be replaced is not asked for."""
        task, width = context.task, self.width(context)
        if not context.model.takes_prefill or context.specialists:
            return await super().begin(context)
        if len(parts := _parts(context, width)) > width:
            subtasks = _divided(parts, width, _widest(context))
        elif _size(context, width) == (1, 1):
            name = f"Write {files[0]}" if (files := _files(context)) else sentences(task.goal)[0]
            milestones = _whole_milestones(context) or tuple(task.work_checks)
            subtasks = (SubtaskSpec(name=one_line(name, 60), goal=task.goal, milestones=milestones),)
        else:
            return await super().begin(context)
        return [
            ev.PlanEdited(task=task.id, edits=(Split(target=task.id, subtasks=subtasks),), author="model", stage="plan")
        ]

    def schema(self, context: AgentContext, name: str) -> Function:
        function, width = super().schema(context, name), self.width(context)
        least, most = _size(context, width)
        function.parameters["properties"]["subtasks"] |= {"minItems": min(least, width), "maxItems": min(most, width)}
        return function

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        """Indented, a plan takes it twice as long to write."""
        return replace(
            super().next_request(context, tools), recap=None if context.conversation.turns else [_ON_ONE_LINE]
        )

    def read_subtasks(self, context: AgentContext, arguments: dict[str, Any]) -> tuple[SubtaskSpec, ...]:
        """It lumps files together, names the wrong ones in milestones, and words only the start of a lone subtask."""
        subtasks, width = super().read_subtasks(context, arguments), self.width(context)
        planned = [tuple(each.file for each in spec.milestones if each.file) for spec in subtasks]
        parts = _parts(context, width)
        if parts and planned not in ([names for names, _ in parts], [(name,) for name in _files(context)]):
            context.log.warn(
                "the model's plan did not give each file a subtask, so the goal is divided at its own sentences"
            )
            return _divided(parts, width, _widest(context))
        if len(subtasks) != 1:
            return subtasks
        by_code = tuple(milestone for milestone in subtasks[0].milestones if milestone.by_code)
        whole = {"goal": context.task.goal, "milestones": _whole_milestones(context) or by_code}
        return (subtasks[0].model_copy(update=whole),)


class SmallPlanRefine(_SmallPlanner, PlanRefineAgent):
    def schema(self, context: AgentContext, name: str) -> Function:
        """Left free, it puts a sentence where an id belongs."""
        function = super().schema(context, name)
        ids = [each.id for each in context.tree.walk() if not each.finished and each.id != ROOT][:_MOST_TARGETS]
        if name in ("SUBTASK_SPLIT", "SUBTASK_ADD") or not ids:
            ids.insert(0, ROOT)
        function.parameters["properties"].get("target_subtask_id", {})["enum"] = ids
        return function

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        """Given the choice after a failure, it adds copies of the failed subtask, so it gets no choice."""
        spec = super().next_request(context, tools)
        if context.reason == "person":
            return spec
        if context.reason == "failure" and context.task.depth < context.limits.max_depth:
            split = without(self.schema(context, "SUBTASK_SPLIT"), ["target_subtask_id"])
            split.parameters["properties"]["subtasks"]["maxItems"] = min(2, self.width(context))
            return replace(spec, functions=[*tools, split])
        left = [self.schema(context, name) for name in ("SUBTASK_MODIFY", "REFINE_SUBMIT")]
        return replace(spec, functions=[*tools, *left])

    async def on_turn(self, context: AgentContext) -> Events:
        """Asked when there is nothing left to do, it makes an edit rather than stop."""
        nothing_left = context.reason == "replan" and not context.tree.remaining()
        if nothing_left or (edits_made(context) and context.task.status != "failed"):
            return self.end(context)
        return await super().on_turn(context)


def _widest(context: AgentContext) -> int:
    return context.limits.max_width or _WIDTH


def _size(context: AgentContext, width: int) -> tuple[int, int]:
    """The fewest and most subtasks.

    It plans look-ups from guesses at what they will return, so those are tried whole, and split only on failure.
    Whoever asks to replan after each subtask wants several. Left free, it would plan the first one and stop.
    """
    goal = context.task.goal
    if context.looks_up(context.all_tools):
        most = len(sentences(goal)) if context.limits.replan == "always" else 1
        return min(2, most), most
    if files := _files(context):
        return 1, len(files)
    return 1, 1 if set(goal) & set("?？") or programs(context.workspace.folder, goal) else width


def _files(context: AgentContext) -> list[str]:
    return [] if context.looks_up(context.all_tools) else to_make(context.workspace.folder, context.task.goal)


def _parts(context: AgentContext, width: int) -> Parts:
    """There are none unless there are several, and the tree has room for them."""
    task, limits = context.task, context.limits
    parts = shares(task.goal, _files(context))
    return (
        list(parts.items()) if 1 < len(parts) <= width * _widest(context) ** (limits.max_depth - task.depth - 1) else []
    )


def _whole_milestones(context: AgentContext) -> tuple[Milestone, ...]:
    mended = programs(context.workspace.folder, context.task.goal) if context.tree.root.work_checks else []
    return _written(tuple(_files(context) or mended))


def _divided(parts: Parts, width: int, width_below: int) -> tuple[SubtaskSpec, ...]:
    """A subtask for each part. Where there are too many, neighbours go under a common parent."""
    size, specs = math.ceil(len(parts) / width), []
    for group in (parts[first : first + size] for first in range(0, len(parts), size)):
        files = tuple(name for names, _ in group for name in names)
        below = _divided(group, width_below, width_below) if len(group) > 1 else ()
        name = f"Write {files[0]} to {files[-1]}" if below else f"Write {files[0]}"
        goal = f"Write {', '.join(files)}." if below else group[0][1]
        specs.append(SubtaskSpec(name=name[:60], goal=goal, milestones=_written(files), subtasks=below))
    return tuple(specs)


def _written(files: tuple[str, ...]) -> tuple[Milestone, ...]:
    return tuple(Milestone(description=f"{name} is written", file=name) for name in files[:5])
