"""PlanRefine: edits to the plan after a failure, after a result that changes things, or when a person asks."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from branchwork.agents import outline
from branchwork.agents.ability import Ability
from branchwork.agents.base import Placeholders
from branchwork.agents.briefing import after_preface, rejected
from branchwork.agents.plan_generate import PlanGenerateAgent, Planner, PlannerBriefing
from branchwork.agents.role import BadCall, Events
from branchwork.agents.route import assignable
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.edit_rules import Rules, edited
from branchwork.data_structure.edits import Add, Delete, Edit, EditError, Finish, Modify, Split
from branchwork.data_structure.limits import MOST_SUBTASKS
from branchwork.data_structure.messages import Call, Function, Message, Usage
from branchwork.data_structure.questions import BLOCKED, Question
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.tree import ROOT, Tree
from branchwork.functions.arguments import (
    AddArguments,
    DeleteArguments,
    ModifyArguments,
    RefineSubmitArguments,
    SplitArguments,
)

_SPARE_REPLIES = 3


class PlanRefineAgent(PlanGenerateAgent):
    """Edits the plan after a failure, after a result that changes things, or when a person asks."""

    abilities = frozenset({Ability.PLAN_REFINEMENT})

    async def parse(
        self,
        placeholders: Placeholders,
        arguments: Mapping[str, Any] | None = None,
        functions: Sequence[Function] = (),
        function_call: str | None = None,
        stop: Sequence[str] = (),
        additional_messages: Sequence[Message] = (),
        additional_insert_index: int | None = None,
    ) -> tuple[Message, Usage]:
        """`additional_insert_index` puts the additional messages before that opening message, instead of last."""
        messages = self.fill_in_placeholders(placeholders)
        place = len(messages) if additional_insert_index is None else additional_insert_index
        messages[place:place] = additional_messages
        return await self.generate(messages, arguments, functions, function_call, stop)


class RefineBriefing(PlannerBriefing):
    reason: ev.RefineReason
    request: str
    task_id: str
    failure: str
    rejected: str
    lesson: str
    max_edits: int
    can_split: bool
    has_children: bool
    repeats: int = 0


class Refining(Planner[RefineBriefing]):
    stage = "refine"
    default_ability = Ability.PLAN_REFINEMENT
    briefing_type = RefineBriefing
    functions = ("SUBTASK_SPLIT", "SUBTASK_ADD", "SUBTASK_MODIFY", "SUBTASK_DELETE", "REFINE_SUBMIT")

    @property
    def begun(self) -> bool:
        return self.state.refinement is not None

    @property
    def edits(self) -> int:
        return self.state.refinement.edits if self.state.refinement else 0

    @property
    def unused_fields(self) -> Collection[str]:
        return [*super().unused_fields, *([] if self.reason == "person" else ["question"])]

    @property
    def asked_a_question(self) -> bool:
        """Going by the question marks, for a model that does not say."""
        places = self.state.refinement.messages if self.state.refinement else ()
        return bool(places) and all(self.state.steering[place].endswith(("?", "\uff1f")) for place in places)

    async def brief(self) -> RefineBriefing:
        state, tree, task = self.state, self.tree, self.task
        done = [each for each in tree.walk() if each.status == "done" and not each.children]
        done.sort(key=lambda each: each is task)
        centre = (tree.next_subtask() or task) if self.reason == "person" else task
        told = self.for_planners()
        told["notes"] = after_preface(state, [*state.answers, *state.steering[: state.steering_heard]], self.room)
        return RefineBriefing(
            **told,
            reason=self.reason,
            request=clip("\n".join(state.steering[state.steering_heard :]), 20_000),
            task_id=task.id,
            outline=outline.for_editing(tree, centre, 6_000 * self.room.scale),
            results=outline.results(done, 2 * self.room.results, bool(self.tools), self.room.whole_results),
            failure=clip(task.failure, self.room.evidence),
            rejected=rejected(task, self.room.results),
            lesson=task.lesson or "",
            max_edits=self.limits.max_edits,
            can_split=task.depth < self.limits.max_depth,
            has_children=bool(task.children),
            repeats=state.setbacks.repeats(tree, task) if self.reason == "failure" else 0,
        )

    async def on_call(self, call: Call) -> Events:
        try:
            return await self._submit(call) if call.name == "REFINE_SUBMIT" else self._edit(call)
        except (BadCall, EditError) as error:
            raise BadCall(f"Nothing changed: {error}") from error

    async def on_words(self, turn: Turn) -> Events:
        if turn.problem == "filtered" or (not turn.problem and (self.edits or self.reason == "replan")):
            return self.end(one_line(turn.message.content, 500))
        if not turn.problem and self.asked_a_question:
            return self.end(turn.message.content, question=True)
        return self.reminder(turn, "Edit the plan by calling a function, or call REFINE_SUBMIT.")

    async def on_turn(self) -> Events:
        if self.edits >= self.limits.max_edits:
            return self.end(f"it made its {self.limits.max_edits} edits; --max-edits raises the limit")
        return self.end("its replies could not be used") if self.tries >= self.edits + _SPARE_REPLIES else []

    def end(self, message: str = "", question: bool = False) -> Events:
        refusals = [result.text for turn in self.conversation.turns for result in turn.results if not result.ok]
        if self.reason == "person" and refusals and not self.edits:
            why = one_line(refusals[-1], 300)
            self.context.log.warn(f"your message did not change the plan. {why}. `--review` lets you edit it")
        # Words that led to an edit, or to an attempt at one, were a wish, however they were put.
        answered = question and self.reason == "person" and not self.edits and not refusals
        return [ev.RefinementEnded(task=self.task.id, message=message, answered=answered)]

    async def _submit(self, call: Call) -> Events:
        turn = self.conversation.turns[-1]
        if len(turn.results) + 1 < len(turn.message.calls) or not all(result.ok for result in turn.results):
            raise BadCall("call REFINE_SUBMIT last, once your edits have been accepted.")
        arguments = self.arguments(call, RefineSubmitArguments)
        if arguments.blocked.strip():
            return await self._ask_for_help(arguments.blocked.strip(), arguments.message)
        if not arguments.goal_reached:
            question = self.asked_a_question if arguments.question is None else arguments.question
            return self.end(arguments.message, question)
        ended = ev.RefinementEnded(task=self.task.id, message=arguments.message)
        return [self._edited(Finish(), "The rest is skipped."), ended]

    async def _ask_for_help(self, need: str, message: str) -> Events:
        """The answer reaches every later briefing as a note."""
        task = self.task.id
        question = Question(id=f"{BLOCKED}{self.conversation.seq}", kind="ask", task=task, text=clip(need, 3_000))
        await self.context.ask_person(question)
        return [ev.Unblocked(task=task), ev.RefinementEnded(task=task, message=message)]

    def _edit(self, call: Call) -> Events:
        if self.edits >= self.limits.max_edits:
            raise BadCall("No edits are left in this refinement. Call REFINE_SUBMIT.")
        edit, asked = _by_id(self.tree, self.read_edit(call)), self.reason == "person"
        # The limit on width keeps a model's own plans short; it is not meant to overrule a person.
        limits = self.limits.model_copy(update={"max_width": MOST_SUBTASKS}) if asked else self.limits
        after = edited(self.tree, [edit], Rules("model", limits, assignable(self.context.routes), interrupt=asked))
        before, target = self.tree[edit.target], after[edit.target]
        reply = f"Done. The plan is now:\n{outline.around(after, target, mark=False)}\n"
        if after[self.task.id].status == "failed":
            reply += f"{self.task.id} is still failed: split, modify or delete it, or what depends on it is skipped."
        else:
            reply += "Call REFINE_SUBMIT unless more must change."
        if isinstance(edit, Modify) and edit.milestones is not None and not set(before.pinned) <= set(edit.milestones):
            reply += f"\nThe user's own milestones of {target.id} stay; only a person can change them."
        replaced = [
            f"a model replaced a check that subtask {target.id} had failed: {old.describe()}"
            for old in target.replaced
            if old not in before.replaced
        ]
        return [*(ev.Warned(task=target.id, text=text) for text in replaced), self._edited(edit, reply)]

    def _edited(self, edit: Edit, reply: str) -> ev.PlanEdited:
        return ev.PlanEdited(task=self.task.id, edits=(edit,), author="model", stage="refine", reply=reply)

    def read_edit(self, call: Call) -> Edit:
        match call.name:
            case "SUBTASK_SPLIT":
                split = self.arguments(call, SplitArguments)
                if not split.target_subtask_id and self.reason != "failure":
                    raise BadCall("give target_subtask_id, the subtask to split; 0 adds to the end of the plan.")
                return Split(target=split.target_subtask_id or self.task.id, subtasks=split.subtasks)
            case "SUBTASK_ADD":
                add = self.arguments(call, AddArguments)
                # The goal has no siblings, so adding after it can only mean more work under it.
                kind = Split if add.target_subtask_id == ROOT else Add
                return kind(target=add.target_subtask_id, subtasks=add.subtasks)
            case "SUBTASK_MODIFY":
                new = self.arguments(call, ModifyArguments)
                fields = {name: value for name, value in new if name != "target_subtask_id"}
                return Modify(target=new.target_subtask_id, **fields)
            case _:
                return Delete(target=self.arguments(call, DeleteArguments).target_subtask_id)


def _by_id(tree: Tree, edit: Edit) -> Edit:
    """Models often give a subtask's name for its id. That is clear enough where one unfinished subtask has it."""
    if edit.target in tree.tasks:
        return edit
    named = [task.id for task in tree.walk() if not task.finished and task.name.casefold() == edit.target.casefold()]
    return edit.model_copy(update={"target": named[0]}) if len(named) == 1 else edit
