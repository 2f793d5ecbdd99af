"""An attempt in `text` mode: the reply is started for the model, and the checks run after each one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from branchwork.agents.executor import Executing
from branchwork.agents.role import Events, Offer
from branchwork.checks.baseline import weighed
from branchwork.checks.kinds import unmet
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Finding, Turn
from branchwork.data_structure.messages import Function
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.tree import Subtask
from branchwork.data_structure.verdicts import Verdict
from branchwork.profiles.prompted.base import Prompted

SCRIPT = "```python\n"
CALL = '```json\n{"function": "'

_TRIES_FOR_PARENTS = 4

Outcomes = Sequence[tuple[Milestone, Verdict]]


@dataclass(frozen=True)
class Fault:
    """Why a reply's work is not taken: `words` for the model, and `finding` for later steps."""

    words: str
    finding: Finding | None = None

    @classmethod
    def among(cls, outcomes: Outcomes) -> "Fault | None":
        failed = tuple(milestone for milestone, verdict in outcomes if verdict.outcome == "failed")
        return cls(unmet(outcomes), Finding(failed=failed)) if failed else None


class PromptedExecuting(Prompted, Executing):
    @property
    def unused_fields(self) -> Collection[str]:
        return ("answer",)

    def offer(self, tools: Sequence[Function]) -> Offer:
        return replace(super().offer(tools), prefill=self._prefill({tool.name for tool in tools}))

    def _prefill(self, tools: set[str]) -> str:
        """Left to itself, a weak model describes the work or guesses its result."""
        looks_up, turns, told = self.context.looks_up(tools), self.conversation.turns, self.briefing
        if told.form == "words":
            return ""
        if looks_up and not turns:
            return CALL
        to_be_checked = not looks_up and all(milestone.by_code for milestone in self.task.milestones)
        needs_script = to_be_checked or (_crashed(turns[-1]) if turns else told.previews)
        return SCRIPT if needs_script and "python" in tools else ""

    def words_are_the_result(self) -> bool:
        return self.conversation.turns[-1].mode == "text" or super().words_are_the_result()

    async def look_at_work(self) -> Events:
        """Submit as soon as the code checks pass, since a weak model does not know when to stop."""
        task, turn = self.task, self.conversation.turns[-1]
        by_code = all(milestone.by_code for milestone in task.milestones)
        if turn.mode != "text" or not by_code or not all(result.ok for result in turn.results):
            return self.interject()
        outcomes = await self._check(task.milestones)
        if fault := Fault.among(outcomes) or await self.other_fault():
            return self.interject(fault.words, fault.finding)
        made, result = [f"{name} is written." for name in task.files], turn.results[-1].text
        summary = "\n".join([*made, *([] if made and result == "(no output)" else [result])])
        verdicts = await weighed(self.context.checker, task, dict(enumerate(verdict for _, verdict in outcomes)))
        return [ev.Submitted(task=task.id, result=summary), ev.Checked(task=task.id, verdicts=verdicts)]

    async def other_fault(self) -> Fault | None:
        """Its own checks pass, but are often weak ones that it wrote itself.

        So it is also shown what its ancestors' checks say of its work, and can try again without a repair of the plan.
        Those never fail it.
        """
        turns = self.conversation.turns
        if len(turns) >= self.room.steps or self.conversation.repeats(3) >= 3 or not self.tries_for_parents():
            return None
        for ancestor in self.tree.ancestors(self.task):
            open_work = (each for each in self.tree.walk(ancestor) if each.status in ("todo", "doing"))
            later = [each for each in open_work if each is not self.task]
            if later and not self.can_be_blamed_early():
                break
            checks = [milestone for milestone in ancestor.work_checks if milestone not in self.task.milestones]
            if checks and (fault := Fault.among(self.own_share(await self._check(checks), later))):
                return fault
        return None

    def tries_for_parents(self) -> bool:
        return sum(bool(each.feedback) for each in self.conversation.turns) < _TRIES_FOR_PARENTS

    def can_be_blamed_early(self) -> bool:
        """Whether an ancestor's check can tell anything about this subtask while others are still to do."""
        return False

    def own_share(self, outcomes: Outcomes, later: Sequence[Subtask]) -> Outcomes:
        return outcomes

    async def _check(self, milestones: Sequence[Milestone]) -> Outcomes:
        result = self.conversation.turns[-1].results[-1].text
        verdicts = await self.context.checker.check(self.task, dict(enumerate(milestones)), result)
        return list(zip(milestones, verdicts.values(), strict=True))


def _crashed(turn: Turn) -> bool:
    calls = zip(turn.message.calls, turn.results, strict=True)
    return any(call.name == "python" and not result.ok for call, result in calls)
