"""PlanRefine: edits to the plan after a failure, after a result that changes things, or when a person asks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from branchwork.agents.ability import Ability
from branchwork.agents.base import Placeholders
from branchwork.agents.briefing import outline
from branchwork.agents.briefing.sections import after_preface, rejected
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import validated, why_declined
from branchwork.agents.plan_generate import PlanGenerateAgent, PlannerBriefing, unused_extensions
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.edit_rules import edited
from branchwork.data_structure.edits import Add, Delete, Edit, EditError, Finish, Modify, Split
from branchwork.data_structure.limits import MOST_SUBTASKS
from branchwork.data_structure.messages import Call, Function, Message, Usage
from branchwork.data_structure.questions import BLOCKED, Question
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.tree import Tree
from branchwork.errors import ToolError
from branchwork.functions.arguments import (
    AddArguments,
    DeleteArguments,
    ModifyArguments,
    RefineSubmitArguments,
    SplitArguments,
)

_SPARE_REPLIES = 3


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
    answer: str = ""


class PlanRefineAgent(PlanGenerateAgent):
    """Edits the plan after a failure, after a result that changes things, or when a person asks."""

    abilities = frozenset({Ability.PLAN_REFINEMENT})
    stage = "refine"
    template_name = "plan_refinement"
    briefing_type = RefineBriefing
    functions = ("SUBTASK_SPLIT", "SUBTASK_ADD", "SUBTASK_MODIFY", "SUBTASK_DELETE", "REFINE_SUBMIT")

    async def brief(self, context: AgentContext) -> RefineBriefing:
        state, tree, task, budget = context.state, context.tree, context.task, context.budget
        done = [each for each in tree.walk() if each.status == "done" and not each.children]
        done.sort(key=lambda each: each is task)
        centre = (tree.next_subtask() or task) if context.reason == "person" else task
        said_before = after_preface(state, [*state.answers, *state.steering[: state.steering_heard]], budget)
        # A repair is about one subtask, and `recall` reads any other result, so a long plan need not make it larger.
        local = context.reason == "failure" and task.id != ROOT and bool(context.tools)
        return RefineBriefing(
            **self.shared_sections(context) | {"notes": said_before},
            reason=context.reason,
            request=clip("\n".join(state.steering[state.steering_heard :]), 20_000),
            task_id=task.id,
            outline=outline.for_editing(tree, centre, 6_000 * budget.scale, later=8 if local else 15),
            results=outline.results(
                done, budget.results * (1 if local else 2), bool(context.tools), budget.whole_results
            ),
            failure=clip(task.failure, budget.evidence),
            rejected=rejected(task, budget.results),
            lesson=task.lesson or "",
            max_edits=context.limits.max_edits,
            can_split=task.depth < context.limits.max_depth,
            has_children=bool(task.children),
            repeats=state.stalls.repeats(tree, task) if context.reason == "failure" else 0,
            answer=clip(_answer(context), 20_000),
        )

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        return [*unused_extensions(context), *([] if context.reason == "person" else ["question"])]

    async def on_call(self, context: AgentContext, call: Call) -> Events:
        try:
            return await super().on_call(context, call)
        except (ToolError, EditError) as error:
            raise ToolError(f"Nothing changed: {error}" if call.name in context.functions else error) from error

    async def on_subtask_split(self, context: AgentContext, /, **arguments: Any) -> Events:
        split = validated(context, "SUBTASK_SPLIT", SplitArguments, arguments)
        if not split.target_subtask_id and context.reason != "failure":
            raise ToolError("give target_subtask_id, the subtask to split; 0 adds to the end of the plan.")
        edit = Split(target=split.target_subtask_id or context.task.id, subtasks=split.subtasks)
        return [*self.apply(context, edit), *self.notes_in(context, arguments)]

    async def on_subtask_add(self, context: AgentContext, /, **arguments: Any) -> Events:
        add = validated(context, "SUBTASK_ADD", AddArguments, arguments)
        # The goal has no siblings, so adding after it can only mean more work under it.
        kind = Split if add.target_subtask_id == ROOT else Add
        return self.apply(context, kind(target=add.target_subtask_id, subtasks=add.subtasks))

    async def on_subtask_modify(self, context: AgentContext, /, **arguments: Any) -> Events:
        new = dict(validated(context, "SUBTASK_MODIFY", ModifyArguments, arguments))
        return self.apply(context, Modify(target=new.pop("target_subtask_id"), **new))

    async def on_subtask_delete(self, context: AgentContext, /, **arguments: Any) -> Events:
        target = validated(context, "SUBTASK_DELETE", DeleteArguments, arguments).target_subtask_id
        return self.apply(context, Delete(target=target))

    async def on_refine_submit(self, context: AgentContext, /, **arguments: Any) -> Events:
        task, turn = context.task.id, context.conversation.turns[-1]
        if len(turn.results) + 1 < len(turn.message.calls) or not all(result.ok for result in turn.results):
            raise ToolError("call REFINE_SUBMIT last, once your edits have been accepted.")
        said = validated(context, "REFINE_SUBMIT", RefineSubmitArguments, arguments)
        ended = ev.RefinementEnded(task=task, message=said.message)
        # The answer reaches every later briefing as a note, and is tried before anything more is asked.
        if (need := clip(said.blocked.strip(), 3_000)) and not _answer(context):
            question = Question(id=f"{BLOCKED}{context.conversation.seq}", kind="ask", task=task, text=need)
            if context.reason == "failure" and context.task.status == "failed":
                return [ended, ev.Blocked(task=task, question=question)]
            await context.ask_person(question)
            return [ev.Unblocked(task=task), ended]
        if said.goal_reached:
            return [_edited(context, Finish(), "The rest is skipped."), ended]
        return self.end(context, said.message, _asked_a_question(context) if said.question is None else said.question)

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        if turn.declined or (not turn.problem and (edits_made(context) or context.reason == "replan")):
            return self.end(context, one_line(turn.message.content, 500))
        if not turn.problem and _asked_a_question(context):
            return self.end(context, turn.message.content, question=True)
        return self.remind(context, turn, "Edit the plan by calling a function, or call REFINE_SUBMIT.")

    async def on_turn(self, context: AgentContext) -> Events:
        made, most = edits_made(context), context.limits.max_edits
        if made >= most:
            return self.end(context, f"it made its {most} edits; --max-edits raises the limit")
        return self.end(context, "its replies could not be used") if context.tries >= made + _SPARE_REPLIES else []

    def apply(self, context: AgentContext, edit: Edit) -> Events:
        """The edit is tried on a copy of the tree. Raises EditError if it breaks a rule."""
        tree, task, asked = context.tree, context.task, context.reason == "person"
        if edits_made(context) >= context.limits.max_edits:
            raise ToolError("No edits are left in this refinement. Call REFINE_SUBMIT.")
        edit = _by_id(tree, edit)
        # The limit on width keeps a model's own plans short; it is not meant to overrule a person.
        limits = context.limits.model_copy(update={"max_width": MOST_SUBTASKS}) if asked else context.limits
        rules = replace(context.rules("model", interrupt=asked), limits=limits, droppable=_droppable(context))
        after = edited(tree, [edit], rules)
        before, target = tree[edit.target], after[edit.target]
        reply = f"Done. The plan is now:\n{outline.around(after, target, mark=False)}\n"
        if after[task.id].status == "failed":
            reply += f"{task.id} is still failed: split, modify or delete it, or what depends on it is skipped."
        else:
            reply += "Call REFINE_SUBMIT unless more must change."
        if (
            isinstance(edit, Modify)
            and edit.milestones is not None
            and not set(before.own_pinned) <= set(edit.milestones)
        ):
            reply += f"\nThe user's own milestones of {target.id} stay; only a person can change them."
        replaced = [
            f"a model replaced a check that subtask {target.id} had failed: {old.describe()}"
            for old in target.replaced
            if old not in before.replaced
        ]
        dropped = [ev.Dropped(task=target.id)] if isinstance(edit, Delete) and target.id in rules.droppable else []
        return [*(ev.Warned(task=target.id, text=text) for text in replaced), _edited(context, edit, reply), *dropped]

    def end(self, context: AgentContext, message: str = "", question: bool = False) -> Events:
        turns = context.conversation.turns
        refusals = [result.text for turn in turns for result in turn.results if not result.ok]
        refusals += [why_declined(turn.problem, turn.message.content).rstrip(".") for turn in turns if turn.declined]
        unchanged = context.reason == "person" and not edits_made(context)
        if unchanged and refusals:
            why = one_line(refusals[-1], 300)
            context.log.warn(f"your message did not change the plan. {why}. `--review` lets you edit it")
        # Words that led to an edit, or to an attempt at one, were a wish, however they were put.
        answered = question and unchanged and not refusals
        again = [ev.Unblocked(task=context.task.id)] if _answer(context) and context.task.status == "failed" else []
        return [*again, ev.RefinementEnded(task=context.task.id, message=message, answered=answered)]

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


def edits_made(context: AgentContext) -> int:
    return context.state.refinement.edits if context.state.refinement else 0


def _answer(context: AgentContext) -> str:
    """What was asked about this failure and what the user said, if that is why it is looked at again."""
    return context.state.answered.get(context.task.id, "") if context.reason == "failure" else ""


def _droppable(context: AgentContext) -> set[str]:
    """What an answer can be about: whatever failed there, and the item that this is a part of.

    A steering message may name any item of a task list.
    """
    tree, steered = context.tree, context.reason == "person"
    found = {each.id for each in tree.walk() if each.wave is not None} if steered else set()
    for task in (tree[each] for each in context.state.answered if steered or each == context.task.id):
        found.update(each.id for each in tree.walk(task) if each.status in ("failed", "skipped"))
        found.update([each.id for each in (task, *tree.ancestors(task)) if each.own_pinned][:1])
    return found - {ROOT}


def _edited(context: AgentContext, edit: Edit, reply: str) -> ev.PlanEdited:
    return ev.PlanEdited(task=context.task.id, edits=(edit,), author="model", stage="refine", reply=reply)


def _asked_a_question(context: AgentContext) -> bool:
    """Going by the question marks, for a model that does not say."""
    state = context.state
    places = state.refinement.messages if state.refinement else ()
    return bool(places) and all(state.steering[place].endswith(("?", "\uff1f")) for place in places)


def _by_id(tree: Tree, edit: Edit) -> Edit:
    """Models often give a subtask's name for its id. That is clear enough where one unfinished subtask has it."""
    if edit.target in tree.tasks:
        return edit
    named = [task.id for task in tree.walk() if not task.finished and task.name.casefold() == edit.target.casefold()]
    return edit.model_copy(update={"target": named[0]}) if len(named) == 1 else edit
