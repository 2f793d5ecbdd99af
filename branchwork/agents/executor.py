"""The executor: one attempt at a subtask, with tools, until it submits, gives up, or runs out of steps."""

import json
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import ClassVar

from branchwork.agents import outline
from branchwork.agents.ability import Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing import Briefing, bullets, common, earlier_results, rejected, relied_on, rules
from branchwork.agents.role import PROBLEMS, BadCall, Events, Offer, Role
from branchwork.checks.values import BadValue, as_json
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Finding, Turn
from branchwork.data_structure.memo import by_identity
from branchwork.data_structure.messages import Call, Function
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.text import clip
from branchwork.data_structure.tree import Subtask
from branchwork.functions.arguments import SubmitArguments
from branchwork.functions.schema import without
from branchwork.tools.base import RESULTS_FILE
from branchwork.workspace.previews import previews, short_files

SUBMIT = "SUBTASK_SUBMIT"

_UNUSABLE_IN_A_ROW = 3
_LOOP_WARNING = "You are repeating yourself and getting the same results. Do something else, or this attempt ends."


@by_identity
def _variants(function: Function) -> Callable[[tuple[str, ...]], Function]:
    """It without some fields. Each request gets the same object, so what is worked out from that is remembered."""
    return cache(partial(without, function))


class ExecutorAgent(BaseAgent):
    """Does a subtask with tools."""

    abilities = frozenset({Ability.TASK_EXECUTION})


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


class Executing(Role[WorkBriefing]):
    stage = "execute"
    default_ability = Ability.TASK_EXECUTION
    briefing_type = WorkBriefing
    functions = (SUBMIT,)
    default_tools: ClassVar[None] = None

    @classmethod
    def ability_for(cls, task: Subtask) -> str:
        return task.conversation.ability if task.conversation else task.ability or cls.default_ability

    async def brief(self) -> WorkBriefing:
        context, tree, task, folder = self.context, self.tree, self.task, self.context.workspace.folder
        ancestors = tree.ancestors(task)
        planned = ancestors[0] if task.rival else task
        # A subtask that is there to repair an ancestor learns from that ancestor's failure.
        burnt = next((each for each in (task, *ancestors) if each.failure), task)
        room, results = self.room, earlier_results(tree, task, self.room, recall=True)
        return WorkBriefing(
            **common(context, task, room),
            task_id=task.id,
            name=task.name,
            background=tree.root.goal,
            milestones=self._wanted(),
            criticism=clip(task.criticism, 1_000),
            ancestors="\n".join(
                f"{each.id} {each.name}: {clip(each.goal, 600)}\n{clip(bullets(each.written), 600)}".strip()
                for each in reversed(tree.ancestors(planned)[:-1])
            ),
            checks=bullets(tree.root.work_checks),
            rules=rules(context),
            max_steps=room.steps,
            outline=outline.around(tree, planned),
            results=results + self._where_to_find_values(),
            previews=previews(folder, [task.goal, *task.files]) or previews(folder, [tree.root.goal]),
            short_files=short_files(folder, tree.root.goal, room.evidence),
            trace=clip(task.trace, room.evidence),
            rejected=rejected(task, room.evidence * room.scale) + self._rejected_answer(),
            failure=clip(burnt.failure, room.evidence),
            lesson=next((each.lesson for each in (task, *ancestors) if each.lesson), ""),
            can_script="python" in self.tools,
            looks_up=context.looks_up(self.tools),
            last=self._may_answer(results),
        )

    @property
    def milestones_shown(self) -> Sequence[Milestone]:
        return self.task.written

    def _wanted(self) -> str:
        schema, milestones = self.tree.returns(self.task), bullets(self.milestones_shown)
        typed = f"- The result that you submit is JSON alone, with this schema: {json.dumps(schema)}" if schema else ""
        return f"{milestones}\n{typed}".strip() if schema else milestones

    def _where_to_find_values(self) -> str:
        if self.tools.keys() & {"shell", "python"} and any(each.typed for each in relied_on(self.tree, self.task)):
            return f"\nCommands find all these results whole, as JSON by subtask name, in the file ${RESULTS_FILE}."
        return ""

    def _rejected_answer(self) -> str:
        """What it had told the user would otherwise be lost with the attempt."""
        answer = self.tree.root.result if self.task.failure and self.state.lone_answerer == self.task.id else ""
        return answer and f"\nIts final answer: {clip(answer, self.room.evidence)}"

    def _may_answer(self, results: str) -> bool:
        """Whether it can give the final answer: nothing else is left, and the summarizer would have nothing to add."""
        if any(each.template for each in self.tree.ancestors(self.task)):
            return False
        unfinished = {self.task.id, *(each.id for each in self.tree.ancestors(self.task))}
        others = (each for each in reversed(self.tree.tasks.values()) if each.id not in unfinished)
        settled = all(each.status == "done" or (each.deleted and not each.failure) for each in others)
        if not settled or self.task.rival or self.state.start.answer_schema:
            return False
        return not any(outline.not_whole(outline.submissions(self.tree, self.tree.root), results))

    @property
    def unused_fields(self) -> Collection[str]:
        return () if self.briefing.last else ("answer",)

    def offer(self, tools: Sequence[Function]) -> Offer:
        return Offer(self.briefing, [*tools, _variants(self.context.functions[SUBMIT])(tuple(self.unused_fields))])

    async def on_call(self, call: Call) -> Events:
        if len(self.conversation.turns[-1].message.calls) > 1:
            raise BadCall(f"Not taken: read the results of your other calls, then call {SUBMIT} alone.")
        schema, result = self.tree.returns(self.task), call.arguments.get("result", "")
        if schema and not isinstance(result, str):
            call = call.model_copy(update={"arguments": call.arguments | {"result": json.dumps(result)}})
        submission = self.arguments(call, SubmitArguments)
        if not submission.success:
            return [ev.TaskFailed(task=self.task.id, evidence=f"The executor gave up: {submission.result}")]
        try:
            result = as_json(submission.result, schema) if schema else submission.result
        except BadValue as error:
            raise BadCall(error) from error
        answer = submission.answer.strip() if not submission.replan and self._may_answer(self.briefing.results) else ""
        return [ev.Submitted(task=self.task.id, result=result, replan=submission.replan, answer=answer)]

    async def on_words(self, turn: Turn) -> Events:
        if turn.problem == "filtered":
            return self.fail(PROBLEMS["filtered"])
        if not turn.problem and self.words_are_the_result():
            return [ev.Submitted(task=self.task.id, result=turn.message.content.strip())]
        if turn.problem and self.conversation.repeats(_UNUSABLE_IN_A_ROW) >= _UNUSABLE_IN_A_ROW:
            return self.fail(f"The model's reply was {turn.problem} {_UNUSABLE_IN_A_ROW} times in a row.")
        return self.reminder(turn, f"Go on with a tool, or call {SUBMIT} if the milestones hold.")

    def words_are_the_result(self) -> bool:
        """A reply with no call may be thinking aloud, so it has to come twice."""
        return any(not earlier.message.calls and not earlier.problem for earlier in self.conversation.turns[-2:-1])

    async def on_turn(self) -> Events:
        turns = self.conversation.turns
        if turns and not turns[-1].feedback and (events := await self.look_at_work()):
            return events
        return self.fail(self.out_of_steps()) if len(turns) >= self.room.steps else []

    @property
    def may_use_tools(self) -> bool:
        return True

    @property
    def last_chance(self) -> str:
        if len(self.conversation.turns) != self.room.steps - 1:
            return ""
        return (
            f"Your next reply is the last of this attempt. If the milestones hold, call {SUBMIT}. "
            "If not, call nothing, and write what you found out and what is left, for whoever goes on."
        )

    async def look_at_work(self) -> Events:
        """The last reply's calls all have their results."""
        return self.interject()

    def interject(self, fault: str = "", finding: Finding | None = None, warn_at: int = 3, fail_at: int = 5) -> Events:
        """Tell the model of a `fault`, and of a loop, which ends the attempt if it goes on."""
        repeats = self.conversation.repeats(fail_at)
        if repeats >= fail_at:
            last = fault or clip(self.conversation.turns[-1].results[-1].text, 600)
            return self.fail(f"It kept repeating the same calls with the same results:\n{last}")
        words = "\n".join(filter(None, [fault, _LOOP_WARNING if repeats >= warn_at else ""]))
        return self.feedback(words, finding) if words else []

    def out_of_steps(self) -> str:
        last = self.conversation.turns[-1]
        handed_over = not (last.message.calls or last.problem or self.words_are_the_result())
        words = f"\nIts last words: {last.message.content.strip()}" if handed_over else ""
        return f"It used its {self.room.steps} steps without finishing; --max-steps raises the limit.{words}"

    def fail(self, evidence: str) -> Events:
        return [ev.AttemptFailed(task=self.task.id, evidence=evidence)]
