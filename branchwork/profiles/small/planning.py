"""Keeping a small model's plans, and its repairs of them, usable."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TypeVar

from branchwork.agents.plan_generate import PlanBriefing, PlannerBriefing, Planning
from branchwork.agents.plan_refine import RefineBriefing, Refining
from branchwork.agents.role import Events, Offer
from branchwork.agents.route import specialists
from branchwork.data_structure import events as ev
from branchwork.data_structure.edits import Edit, Modify, Split
from branchwork.data_structure.messages import Call, Function, Message
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.text import one_line
from branchwork.data_structure.tree import ROOT
from branchwork.functions.schema import objects_in, without
from branchwork.profiles.prompted.roles import PromptedPlanner
from branchwork.profiles.small.named_files import programs, shares, to_make
from branchwork.profiles.small.wording import sentences
from branchwork.workspace.previews import file_names

B = TypeVar("B", bound=PlannerBriefing)

_MOST_TARGETS = 100
_ON_ONE_LINE = Message(role="user", content="Give the plan as compact JSON on one line.")
_FIRST_STEP = Message(
    role="user", content="Give one subtask, as compact JSON on one line: the missing step that has to come first."
)


class _SmallPlanner(PromptedPlanner[B]):
    @property
    def unused_fields(self) -> Collection[str]:
        """It invents commands, texts and files to check, and then fails work that is right."""
        return [*super().unused_fields, "run", "contains", *([] if file_names([self.tree.root.goal]) else ["file"])]

    def function(self, name: str) -> Function:
        """It can go on listing milestones, or wording one, until its output is cut."""
        function = super().function(name)
        for part in objects_in(function.parameters):
            part["properties"].get("milestones", {})["maxItems"] = 3
            part["properties"].get("description", {})["maxLength"] = 200
        return function


class SmallPlanning(_SmallPlanner[PlanBriefing], Planning):
    def function(self, name: str) -> Function:
        function, (least, most) = super().function(name), self._size()
        limits = {"minItems": min(least, self.width), "maxItems": min(most, self.width)}
        function.parameters["properties"]["subtasks"] |= limits
        return function

    def offer(self, tools: Sequence[Function]) -> Offer:
        """Indented, a plan takes it twice as long to write."""
        return replace(super().offer(tools), recap=None if self.conversation.turns else [_ON_ONE_LINE])

    def _size(self) -> tuple[int, int]:
        """The fewest and most subtasks.

        It plans look-ups from guesses at what they will return, so those are tried whole, and split only on failure.
        Whoever asks to replan after each subtask wants several. Left free, it would plan the first one and stop.
        """
        goal, folder = self.task.goal, self.context.workspace.folder
        if self.context.looks_up(self.context.tools):
            most = len(sentences(goal)) if self.limits.replan == "always" else 1
            return min(2, most), most
        if files := self._files():
            return 1, len(files)
        return 1, 1 if set(goal) & set("?？") or programs(folder, goal) else self.width

    async def begin(self) -> Events:
        """A plan that could only be replaced is not asked for."""
        on_llama_cpp = getattr(self.model_for(self.context, self.task), "takes_prefill", False)
        if on_llama_cpp and not specialists(self.context.routes):
            if len(parts := self._parts()) > self.width:
                return self._planned(self._divided(parts, self.width))
            if self._size() == (1, 1):
                goal, files = self.task.goal, self._files()
                name = f"Write {files[0]}" if files else sentences(goal)[0]
                milestones = self._whole_milestones() or tuple(self.task.work_checks)
                return self._planned((SubtaskSpec(name=one_line(name, 60), goal=goal, milestones=milestones),))
        return await super().begin()

    def _planned(self, subtasks: tuple[SubtaskSpec, ...]) -> Events:
        edit = Split(target=self.task.id, subtasks=subtasks)
        return [ev.PlanEdited(task=self.task.id, edits=(edit,), author="model", stage="plan")]

    def subtasks(self, call: Call) -> tuple[SubtaskSpec, ...]:
        """It lumps files together, names the wrong ones in milestones, and words only the start of a lone subtask."""
        subtasks, parts = super().subtasks(call), self._parts()
        planned = [tuple(each.file for each in spec.milestones if each.file) for spec in subtasks]
        if parts and planned not in ([names for names, _ in parts], [(name,) for name in self._files()]):
            self.context.log.warn(
                "the model's plan did not give each file a subtask, so the goal is divided at its own sentences"
            )
            return self._divided(parts, self.width)
        if len(subtasks) != 1:
            return subtasks
        by_code = tuple(milestone for milestone in subtasks[0].milestones if milestone.by_code)
        whole = {"goal": self.task.goal, "milestones": self._whole_milestones() or by_code}
        return (subtasks[0].model_copy(update=whole),)

    def _files(self) -> list[str]:
        looks_up = self.context.looks_up(self.context.tools)
        return [] if looks_up else to_make(self.context.workspace.folder, self.task.goal)

    def _parts(self) -> list[tuple[tuple[str, ...], str]]:
        """The goal's sentences about each file, if there are several such parts and the tree has room for them."""
        parts = shares(self.task.goal, self._files())
        room = self.width * self.limits.max_width ** (self.limits.max_depth - self.task.depth - 1)
        return list(parts.items()) if 1 < len(parts) <= room else []

    def _whole_milestones(self) -> tuple[Milestone, ...]:
        mended = programs(self.context.workspace.folder, self.task.goal) if self.tree.root.work_checks else []
        return _written(tuple(self._files() or mended))

    def _divided(self, parts: Sequence[tuple[tuple[str, ...], str]], width: int) -> tuple[SubtaskSpec, ...]:
        """A subtask for each part. Where there are too many, neighbours go under a common parent."""
        size, specs = math.ceil(len(parts) / width), []
        for group in (parts[first : first + size] for first in range(0, len(parts), size)):
            files = tuple(name for names, _ in group for name in names)
            below = self._divided(group, self.limits.max_width) if len(group) > 1 else ()
            name = f"Write {files[0]} to {files[-1]}" if below else f"Write {files[0]}"
            goal = f"Write {', '.join(files)}." if below else group[0][1]
            specs.append(SubtaskSpec(name=name[:60], goal=goal, milestones=_written(files), subtasks=below))
        return tuple(specs)


class SmallRefining(_SmallPlanner[RefineBriefing], Refining):
    def function(self, name: str) -> Function:
        """Left free, it puts a sentence where an id belongs."""
        function = super().function(name)
        ids = [each.id for each in self.tree.walk() if not each.finished and each.id != ROOT][:_MOST_TARGETS]
        if name in ("SUBTASK_SPLIT", "SUBTASK_ADD") or not ids:
            ids.insert(0, ROOT)
        function.parameters["properties"].get("target_subtask_id", {})["enum"] = ids
        return function

    @property
    def _lacks_a_step(self) -> bool:
        """Its split of failed look-ups is out of order, or drops the goal. So it gives only the step to take before."""
        on_llama_cpp = getattr(self.model_for(self.context, self.task), "takes_prefill", False)
        undivided = self.reason == "failure" and not self.task.children and self.width > 1
        return on_llama_cpp and undivided and self.context.looks_up(self.context.tools)

    def read_edit(self, call: Call) -> Edit:
        """It garbles goals. If one loses a file and gains none that the person named, their words are added."""
        edit, said = super().read_edit(call), self.briefing.request
        if isinstance(edit, Split) and self._lacks_a_step:
            same = {field: getattr(self.task, field) for field in ("name", "goal", "ability", "criticism")}
            again = SubtaskSpec(**same, milestones=self.task.written)
            return edit.model_copy(update={"subtasks": (*edit.subtasks[:1], again)})
        if not (self.reason == "person" and isinstance(edit, Modify) and edit.goal and edit.target in self.tree.tasks):
            return edit
        old, named = self.tree[edit.target].goal, set(file_names([edit.goal]))
        lost, meant = set(file_names([old])) - named, set(file_names([said]))
        dropped = edit.milestones is not None and lost <= meant - {each.file for each in edit.milestones}
        if not lost or dropped or named & meant:
            return edit
        return Modify(target=edit.target, goal=f"{old}\n{said}")

    def offer(self, tools: Sequence[Function]) -> Offer:
        """Given the choice after a failure, it adds copies of the failed subtask, so it gets no choice."""
        if self.reason == "person":
            return super().offer(tools)
        if self.reason == "failure" and self.task.depth < self.limits.max_depth:
            split = without(self.function("SUBTASK_SPLIT"), ["target_subtask_id"])
            split.parameters["properties"]["subtasks"]["maxItems"] = 1 if self._lacks_a_step else min(2, self.width)
            ask = [_FIRST_STEP] if self._lacks_a_step and not self.conversation.turns else None
            return Offer(self.briefing, [*tools, split], recap=ask)
        return Offer(self.briefing, [*tools, *map(self.function, ("SUBTASK_MODIFY", "REFINE_SUBMIT"))])

    async def on_turn(self) -> Events:
        """Asked when there is nothing left to do, it makes an edit rather than stop."""
        if (self.reason == "replan" and not self.tree.remaining()) or (self.edits and self.task.status != "failed"):
            return self.end()
        return await super().on_turn()


def _written(files: tuple[str, ...]) -> tuple[Milestone, ...]:
    return tuple(Milestone(description=f"{name} is written", file=name) for name in files[:5])
