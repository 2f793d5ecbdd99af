"""The executor: one attempt at a subtask, with tools, until it submits, gives up, or runs out of steps."""

import json
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Self

from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing import outline
from branchwork.agents.briefing.findings import for_new_attempt
from branchwork.agents.briefing.notes import noted
from branchwork.agents.briefing.sections import (
    Briefing,
    bullets,
    common,
    earlier_results,
    named_files,
    rejected,
    relied_on,
    rules,
)
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation import declining
from branchwork.agents.conversation.function_calls import feedback, validated, why_declined
from branchwork.agents.conversation.request import RequestSpec
from branchwork.checks.values import BadValue, as_json
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Function
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip
from branchwork.errors import ToolError
from branchwork.functions.arguments import SubmitArguments
from branchwork.tools.base import RESULTS_FILE
from branchwork.workspace.files.previews import previews

SUBMIT = "SUBTASK_SUBMIT"

_UNUSABLE_IN_A_ROW = 3
_LOOP_WARNING = "You are repeating yourself and getting the same results. Do something else, or this attempt ends."


class WorkBriefing(Briefing):
    task_id: str
    name: str
    background: str
    milestones: str
    criticism: str
    ancestors: str
    checks: str
    rules: str
    max_steps: int
    outline: str
    results: str
    previews: str
    trace: str
    rejected: str
    failure: str
    lesson: str
    can_script: bool
    looks_up: bool
    form: str = ""
    last: bool = False
    short_files: str = ""
    findings: str = ""

    @classmethod
    def of(cls, context: AgentContext) -> Self:
        return cls.model_validate(context.conversation.briefing)


class ExecutorAgent(BaseAgent):
    """Does a subtask with tools."""

    abilities = frozenset({Ability.TASK_EXECUTION})
    stage = "execute"
    template_name = "task_execution"
    briefing_type: ClassVar[type[WorkBriefing]] = WorkBriefing
    functions = (SUBMIT,)
    default_tools = None

    @classmethod
    def ability_for(cls, task: Subtask) -> str:
        return task.attempt.ability if task.attempt else task.ability or Ability.TASK_EXECUTION

    async def brief(self, context: AgentContext) -> WorkBriefing:
        tree, task, budget, folder = context.tree, context.task, context.budget, context.workspace.folder
        ancestors = tree.ancestors(task)
        # A subtask that is there to repair an ancestor learns from that ancestor's failure.
        burnt = next((each for each in (task, *ancestors) if each.failure), task)
        results = earlier_results(context, recall=True)
        return WorkBriefing(
            **common(context),
            task_id=task.id,
            name=task.name,
            background=tree.root.goal,
            milestones=_wanted(context, self.milestones_shown(task)),
            criticism=clip(task.criticism, 1_000),
            ancestors="\n".join(
                f"{each.id} {each.name}: {clip(each.goal, 600)}\n{clip(bullets(each.written), 600)}".strip()
                for each in reversed(ancestors[:-1])
            ),
            checks=bullets(tree.root.work_checks),
            rules=rules(context),
            max_steps=budget.steps,
            outline=outline.around(tree, task),
            results=results + _where_to_find_values(context),
            previews=previews(folder, [task.goal, *task.files]) or previews(folder, [tree.root.goal]),
            short_files=named_files(context),
            trace=clip(task.trace, budget.evidence),
            rejected=rejected(task, budget.evidence * budget.scale) + _rejected_answer(context),
            failure=clip(burnt.failure, budget.evidence),
            lesson=next((each.lesson for each in (task, *ancestors) if each.lesson), ""),
            can_script="python" in context.tools,
            looks_up=context.looks_up(context.tools),
            last=_may_answer(context, results),
            findings=for_new_attempt(context.state, task),
        )

    def milestones_shown(self, task: Subtask) -> Sequence[Milestone]:
        return (*task.written, *task.standing)

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        briefing = self.briefing_type.of(context)
        return RequestSpec(briefing, [*tools, self.schema(context, SUBMIT)])

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        return () if WorkBriefing.of(context).last else ("answer",)

    def may_use_tools(self, context: AgentContext) -> bool:
        return True

    def last_chance(self, context: AgentContext) -> str:
        if context.conversation.steps != context.budget.steps - 1:
            return ""
        return (
            f"Your next reply is the last of this attempt. If the milestones hold, call {SUBMIT}. "
            "If not, call nothing, and write what you found out and what is left, for whoever goes on."
        )

    async def on_subtask_submit(self, context: AgentContext, /, **arguments: Any) -> Events:
        task, schema = context.task, context.tree.returns(context.task)
        if len(context.conversation.turns[-1].message.calls) > 1:
            raise ToolError(f"Not taken: read the results of your other calls, then call {SUBMIT} alone.")
        if schema and not isinstance(arguments.get("result", ""), str):
            arguments["result"] = json.dumps(arguments["result"])
        said = validated(context, SUBMIT, SubmitArguments, arguments)
        notes = noted(task.id, said.notes, said.assumptions, replaces=context.conversation.follow_ups > 0)
        if not said.success:
            return [*notes, ev.TaskFailed(task=task.id, evidence=f"The executor gave up: {said.result}")]
        try:
            result = as_json(said.result, schema) if schema else said.result
        except BadValue as error:
            raise ToolError(error) from error
        answers = not said.replan and _may_answer(context, WorkBriefing.of(context).results)
        answer = said.answer.strip() * answers
        return [*notes, ev.Submitted(task=task.id, result=result, replan=said.replan, answer=answer)]

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        if turn.declined:
            return failed_attempt(context, why_declined(turn.problem, turn.message.content))
        if not turn.problem and self.words_are_the_result(context):
            return [ev.Submitted(task=context.task.id, result=turn.message.content.strip())]
        if turn.problem and context.conversation.repeats(_UNUSABLE_IN_A_ROW) >= _UNUSABLE_IN_A_ROW:
            why = f"The model's reply was {turn.problem} {_UNUSABLE_IN_A_ROW} times in a row."
            given_up = declining.give_up(context, why, broke_down=True) if turn.problem == "empty" else []
            return [*given_up, *failed_attempt(context, why)]
        return self.remind(context, turn, f"Go on with a tool, or call {SUBMIT} if the milestones hold.")

    def words_are_the_result(self, context: AgentContext) -> bool:
        """A reply with no call may be thinking aloud, so it has to come twice."""
        before = context.conversation.turns[-2:-1] if context.conversation.steps > 1 else []
        return any(not earlier.message.calls and not earlier.problem for earlier in before)

    async def on_turn(self, context: AgentContext) -> Events:
        turns, steps = context.conversation.turns, context.conversation.steps
        if steps and not turns[-1].feedback and (events := await self.look_at_work(context)):
            return events
        return failed_attempt(context, self.out_of_steps(context)) if steps >= context.budget.steps else []

    async def look_at_work(self, context: AgentContext) -> Events:
        """The last reply's calls all have their results."""
        return interject(context)

    def out_of_steps(self, context: AgentContext) -> str:
        last = context.conversation.turns[-1]
        handed_over = not (last.message.calls or last.problem or self.words_are_the_result(context))
        words = f"\nIts last words: {last.message.content.strip()}" if handed_over else ""
        return f"It used its {context.budget.steps} steps without finishing; --max-steps raises the limit.{words}"


def interject(
    context: AgentContext, fault: str = "", failed: tuple[Milestone, ...] = (), warn_at: int = 3, fail_at: int = 5
) -> Events:
    """Tell the model of a `fault`, and of a loop, which ends the attempt if it goes on."""
    repeats = context.conversation.repeats(fail_at)
    if repeats >= fail_at:
        last = fault or clip(context.conversation.turns[-1].results[-1].text, 600)
        return failed_attempt(context, f"It kept repeating the same calls with the same results:\n{last}")
    words = "\n".join(filter(None, [fault, _LOOP_WARNING if repeats >= warn_at else ""]))
    return feedback(context, words, failed) if words else []


def failed_attempt(context: AgentContext, evidence: str) -> Events:
    return [ev.AttemptFailed(task=context.task.id, evidence=evidence)]


def _wanted(context: AgentContext, milestones: Sequence[Milestone]) -> str:
    schema = context.tree.returns(context.task)
    typed = f"- The result that you submit is JSON alone, with this schema: {json.dumps(schema)}" if schema else ""
    return f"{bullets(milestones)}\n{typed}".strip()


def _where_to_find_values(context: AgentContext) -> str:
    if context.tools.keys() & {"shell", "python"} and any(each.typed for each in relied_on(context.tree, context.task)):
        return f"\nCommands find all these results whole, as JSON by subtask name, in the file ${RESULTS_FILE}."
    return ""


def _rejected_answer(context: AgentContext) -> str:
    """What it had told the user would otherwise be lost with the attempt."""
    task = context.task
    answer = context.tree.root.result if task.failure and context.state.lone_answerer == task.id else ""
    return answer and f"\nIts final answer: {clip(answer, context.budget.evidence)}"


def _may_answer(context: AgentContext, results: str) -> bool:
    """Whether it can give the final answer: nothing else is left, and the summarizer would have nothing to add."""
    tree, task = context.tree, context.task
    if any(each.template for each in tree.ancestors(task)):
        return False
    unfinished = {task.id, *(each.id for each in tree.ancestors(task))}
    others = (each for each in reversed(tree.tasks.values()) if each.id not in unfinished)
    settled = all(each.status == "done" or (each.deleted and not each.failure) for each in others)
    if not settled or task.rival or context.state.start.answer_schema:
        return False
    return not any(outline.not_whole(outline.submissions(tree, tree.root), results))
