"""An attempt in `text` mode: the reply is started for the model, and the checks run after each one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.request import RequestSpec
from branchwork.agents.executor import ExecutorAgent, WorkBriefing, interject
from branchwork.checks.baseline import weighed
from branchwork.checks.kinds import unmet
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Function
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.verdicts import Verdict
from branchwork.profiles.prompted.agents import Prompted

SCRIPT = "```python\n"
CALL = '```json\n{"function": "'

_TRIES_FOR_PARENTS = 4

Outcomes = Sequence[tuple[Milestone, Verdict]]


@dataclass(frozen=True)
class Fault:
    """Why a reply's work is not taken: `words` for the model, and the milestones that `failed`."""

    words: str = ""
    failed: tuple[Milestone, ...] = ()

    @classmethod
    def among(cls, outcomes: Outcomes) -> "Fault | None":
        failed = tuple(milestone for milestone, verdict in outcomes if verdict.outcome == "failed")
        return cls(unmet(outcomes), failed) if failed else None


class PromptedExecutor(Prompted, ExecutorAgent):
    def unused_fields(self, context: AgentContext) -> Collection[str]:
        return ("answer", "notes", "assumptions")

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        return replace(super().next_request(context, tools), prefill=_prefill(context, {tool.name for tool in tools}))

    def words_are_the_result(self, context: AgentContext) -> bool:
        return context.conversation.turns[-1].mode == "text" or super().words_are_the_result(context)

    async def look_at_work(self, context: AgentContext) -> Events:
        """Submit as soon as the code checks pass, since a weak model does not know when to stop."""
        task, turn = context.task, context.conversation.turns[-1]
        by_code = all(milestone.by_code for milestone in task.milestones)
        if turn.mode != "text" or not by_code or not all(result.ok for result in turn.results):
            return self.send_back(context, Fault())
        outcomes = await _check(context, task.milestones)
        if fault := Fault.among(outcomes) or await self.other_fault(context):
            return self.send_back(context, fault)
        made, result = [f"{name} is written." for name in task.files], turn.results[-1].text
        summary = "\n".join([*made, *([] if made and result == "(no output)" else [result])])
        verdicts = await weighed(context.checker, task, dict(enumerate(verdict for _, verdict in outcomes)))
        return [ev.Submitted(task=task.id, result=summary), ev.Checked(task=task.id, verdicts=verdicts)]

    def send_back(self, context: AgentContext, fault: Fault) -> Events:
        return interject(context, fault.words, fault.failed)

    async def other_fault(self, context: AgentContext) -> Fault | None:
        """Its own checks pass, but are often weak ones that it wrote itself.

        So it is also shown what its ancestors' checks say of its work, and can try again without a repair of the plan.
        Those never fail it.
        """
        task, conversation = context.task, context.conversation
        out_of_steps = len(conversation.turns) >= context.budget.steps or conversation.repeats(3) >= 3
        if out_of_steps or not self.tries_for_parents(context):
            return None
        for ancestor in context.tree.ancestors(task):
            open_work = (each for each in context.tree.walk(ancestor) if each.status in ("todo", "doing"))
            later = [each for each in open_work if each.id != task.id]
            if later and not self.can_be_blamed_early(context):
                break
            checks = [milestone for milestone in ancestor.work_checks if milestone not in task.milestones]
            if checks and (fault := Fault.among(self.own_share(context, await _check(context, checks), later))):
                return fault
        return None

    def tries_for_parents(self, context: AgentContext) -> bool:
        return sum(bool(each.feedback) for each in context.conversation.turns) < _TRIES_FOR_PARENTS

    def can_be_blamed_early(self, context: AgentContext) -> bool:
        """Whether an ancestor's check can tell anything about this subtask while others are still to do."""
        return False

    def own_share(self, context: AgentContext, outcomes: Outcomes, later: Sequence[Subtask]) -> Outcomes:
        return outcomes


def _prefill(context: AgentContext, tools: set[str]) -> str:
    """Left to itself, a weak model describes the work or guesses its result."""
    looks_up, turns, told = context.looks_up(tools), context.conversation.turns, WorkBriefing.of(context)
    if told.form == "words":
        return ""
    if looks_up and not turns:
        return CALL
    to_be_checked = not looks_up and all(milestone.by_code for milestone in context.task.milestones)
    needs_script = to_be_checked or (_crashed(turns[-1]) if turns else told.previews)
    return SCRIPT if needs_script and "python" in tools else ""


async def _check(context: AgentContext, milestones: Sequence[Milestone]) -> Outcomes:
    result = context.conversation.turns[-1].results[-1].text
    verdicts = await context.checker.check(context.task, dict(enumerate(milestones)), result)
    return list(zip(milestones, verdicts.values(), strict=True))


def _crashed(turn: Turn) -> bool:
    calls = zip(turn.message.calls, turn.results, strict=True)
    return any(call.name == "python" and not result.ok for call, result in calls)
