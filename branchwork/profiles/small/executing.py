"""A small model's attempt: many short, separate tries, each with few tools and no sight of the last."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from branchwork.agents.ability import Ability
from branchwork.agents.executor import WorkBriefing
from branchwork.agents.history import history
from branchwork.agents.role import Events, Offer
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Finding, Turn
from branchwork.data_structure.messages import Function, Message
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.text import clip, estimate_tokens
from branchwork.data_structure.tree import ROOT, Subtask
from branchwork.errors import ToolError
from branchwork.profiles.choosing import is_small
from branchwork.profiles.prompted.executing import CALL, SCRIPT, Fault, Outcomes, PromptedExecuting
from branchwork.profiles.small import wording
from branchwork.profiles.small.agreement import put_back, unconfirmed
from branchwork.profiles.small.grounding import ungrounded
from branchwork.profiles.small.guidance import GuidedBriefing, guided
from branchwork.profiles.small.linting import fault_in
from branchwork.profiles.small.named_files import to_make

_IN_A_BLOCK = "Put the code in a ```python block."
_WORK_IT_OUT = "No tool returned one of those figures. Work it out with calculate."
_CALCULATION = CALL + 'calculate", "arguments": {"expression": "'
_CALCULATIONS = 3
_A_SCRIPT_CAN_DO = ("read_file", "edit_file", "list_files", "search_files", "recall")
_RECAP = 300
_RESULTS_COMPARED = 3
_CODE_TOKENS = 450
# Frames and rules of a traceback or a test report, which a small model would spend seconds reading.
_NO_NEWS = re.compile(r"  |Traceback|\[exit code|Not met: `|[-=*.FE]+$|Ran \d+ test|FAILED|File \"")


class SmallExecuting(PromptedExecuting):
    profile = "small"

    @property
    def briefing(self) -> GuidedBriefing:
        return GuidedBriefing.model_validate(self.conversation.briefing)

    @property
    def templates(self) -> Path | None:
        return Path(__file__).parent if self.begun and self.briefing.form else super().templates

    @property
    def _takes_prefill(self) -> bool:
        return getattr(self.model_for(self.context, self.task), "takes_prefill", False)

    @property
    def milestones_shown(self) -> Sequence[Milestone]:
        """A small planner words only a part of the work as a milestone, and that part is all that would be done."""
        return [each for each in self.task.written if each.by_code or each in self.task.pinned]

    async def brief(self) -> WorkBriefing:
        # Shown all of the goal, it does all of it, in every subtask.
        told = (await super().brief()).model_copy(update={"background": wording.own_share(self.tree, self.task)})
        if self.ability != Ability.TASK_EXECUTION or not told.can_script or told.looks_up:
            return told
        changes = await self.context.workspace.changes_since(self.state.snapshots_before.get(ROOT))
        return guided(told, self.tree, self.task, self.context.workspace.folder, changes.created if changes else ())

    def offer(self, tools: Sequence[Function]) -> Offer:
        offer, told, turns = super().offer(tools), self.briefing, self.conversation.turns
        names = {tool.name for tool in tools}
        looks_up = self.context.looks_up(names)
        # Only a figure that was looked up is ever at hand outside a script.
        needless = [*_A_SCRIPT_CAN_DO, *([] if looks_up else ["calculate"])] if "python" in names else ["recall"]
        offer = replace(offer, functions=[tool for tool in tools if tool.name not in needless] or offer.functions)
        if any(turn.feedback == _WORK_IT_OUT for turn in turns):  # It would copy its own figure.
            calls = history([turn for turn in turns if turn.message.calls], self.model.context_window // 2)
            offer = replace(offer, recap=calls, prefill=_CALCULATION if turns[-1].feedback == _WORK_IT_OUT else "")
        if looks_up and turns and not offer.prefill and self._would_give_up():
            offer = replace(offer, prefill=CALL)
        if offer.prefill.startswith(CALL):  # It closes the block with no line break, and goes on to invent the result.
            offer = replace(offer, stop=("```",))
        if told.tries:
            start = told.tries[len(turns) % len(told.tries)]
            if not self._takes_prefill:
                told = told.model_copy(update={"task": f"{told.task}\n{_IN_A_BLOCK}"})
            elif start.alone:
                told = told.model_copy(update={"previews": ""})
            offer = replace(offer, briefing=told, prefill=start.prefill, stop=start.stop)
        if turns and (told.tries or (offer.prefill == SCRIPT and not looks_up)):
            offer = replace(offer, recap=_recap(turns, crashes=not told.tries))
        if told.form in ("script", "file"):  # It can loop for minutes.
            offer = replace(offer, max_output=_CODE_TOKENS + estimate_tokens(told.previews))
        return offer

    def _would_give_up(self) -> bool:
        """After a failed call, or while a check wants more calls, it would only explain why it cannot go on."""
        last = self.conversation.turns[-1]
        return not all(result.ok for result in last.results) or (last.finding is not None and not self.task.files)

    async def before_tool(self) -> None:
        """Each try starts without what the last one wrote, which it would add to or pass off as its own.

        Once a try may have altered another file, a draft can hold the only copy of the user's data, and it stays.
        """
        folder, turns = self.context.workspace.folder, self.conversation.turns
        if not self.briefing.drafts or len(turns) < 2 or turns[-1].results:
            return
        changes = await self.context.workspace.changes_since(self.state.snapshots_before.get(self.task.id))
        for name in self.briefing.drafts if changes and not (changes.changed or changes.deleted) else ():
            with suppress(ToolError, OSError):
                folder.writable(name)
                (folder.root / name).unlink()
                self.context.workspace.touch()

    async def on_words(self, turn: Turn) -> Events:
        """Words that meet the whole goal are its answer, which it would only garble in retelling."""
        if self._reckoned_in_its_head(turn):
            return self.feedback(_WORK_IT_OUT)
        events = await super().on_words(turn)
        whole = self.briefing.last and self.task.goal == self.tree.root.goal and not self.task.files
        return [
            each.model_copy(update={"answer": each.result}) if whole and isinstance(each, ev.Submitted) else each
            for each in events
        ]

    def _reckoned_in_its_head(self, turn: Turn) -> bool:
        """Told to use the calculator, it does not. So its reply is taken back, and the next is begun as that call."""
        told, turns = self.briefing, self.conversation.turns
        if not (told.looks_up and self._takes_prefill and "calculate" in self.tools) or turn.problem:
            return False
        known = [told.goal, told.task, told.notes, told.results, told.previews]
        known += [result.text for each in turns for result in each.results]
        asked = sum(each.feedback == _WORK_IT_OUT for each in turns)
        return len(turns) > 1 and asked < _CALCULATIONS and bool(ungrounded(turn.message.content, known))

    def interject(self, fault: str = "", finding: Finding | None = None, warn_at: int = 2, fail_at: int = 3) -> Events:
        if self.briefing.tries:  # Separate tries that come out alike are no loop.
            return super().interject(fault, finding)
        results = self.conversation.turns[-1].results
        if self.conversation.repeats(fail_at) >= warn_at and not fault and all(result.ok for result in results):
            # Once it has what it needs it asks for that again, where another model would say so.
            return [ev.Submitted(task=self.task.id, result="\n".join(result.text for result in results))]
        return super().interject(fault, finding, warn_at, fail_at)

    async def look_at_work(self) -> Events:
        """The last try is handed in unchecked, so one that is known to pass is better."""
        last = len(self.conversation.turns) >= self.room.steps or self.conversation.repeats(3) >= 3
        return (self._earlier_result() if last else []) or await super().look_at_work()

    def _earlier_result(self) -> Events:
        result = "\n".join(f"{name} is written." for name in self.briefing.computes)
        return (
            [ev.Submitted(task=self.task.id, result=result)] if put_back(self.context, self.conversation.turns) else []
        )

    def fail(self, evidence: str) -> Events:
        """A second attempt at a goal's look-ups would only repeat the first, so the goal is split instead."""
        if submitted := self._earlier_result():
            return submitted
        whole = self.task.depth == 1 and self.task.goal == self.tree.root.goal and not self.task.rival
        can_split = self.limits.max_depth > 1 and self.limits.max_repairs and self.limits.max_refinements
        looks_up = self._takes_prefill and self.context.looks_up(self.tools)
        if whole and can_split and looks_up and self.state.left_at_default("max_attempts"):
            return [ev.TaskFailed(task=self.task.id, evidence=evidence)]
        return super().fail(evidence)

    def out_of_steps(self) -> str:
        return (
            f"{super().out_of_steps()}\n{self.conversation.turns[-1].feedback if self.briefing.tries else ''}".strip()
        )

    async def other_fault(self) -> Fault | None:
        told = self.briefing
        if told.tries and (
            faults := "".join(fault_in(self.context.workspace.folder, name) for name in self.task.files)
        ):
            return Fault(faults)
        if len(self.conversation.turns) < told.to_mend and not self.tree.root.work_checks:
            return Fault("Another file is still to be changed.")
        if told.to_mend and await self._changed_nothing():
            return Fault("The file is the same as before.")
        in_doubt = told.computes if self._may_be_wrong_unseen() else ()
        if in_doubt and self._takes_prefill and _guesses(self.conversation.turns[-1], told.inputs):
            return Fault("The script read no input, so its result is a guess.")
        return await super().other_fault() or await unconfirmed(self.context, self.conversation.turns, in_doubt)

    def _may_be_wrong_unseen(self) -> bool:
        """Checks often test only the form. Tried until they pass, it finds a wrong result that has the right one."""
        turns = self.conversation.turns
        if not self.tree.root.work_checks:
            return True
        passed = sum(bool(turn.finding and turn.finding.content) for turn in turns)
        return any(map(_failed_on_content, turns)) and passed < _RESULTS_COMPARED and len(turns) < self.room.steps

    async def _changed_nothing(self) -> bool:
        """Shown a file to mend, it often writes it out again, and the checks may have passed all along."""
        changes = await self.context.workspace.changes_since(self.state.snapshots_before.get(ROOT))
        return changes is not None and not changes.changed and not changes.created

    def tries_for_parents(self) -> bool:
        """Separate tries cost far less than a repair of the plan, so they go on while there are steps."""
        return bool(self.briefing.tries) or super().tries_for_parents()

    def can_be_blamed_early(self) -> bool:
        return bool(self.task.files) and is_small(self.context.models[Ability.PLAN_GENERATION], self.context.settings)

    def own_share(self, outcomes: Outcomes, later: Sequence[Subtask]) -> Outcomes:
        """What names no file that is still to come, and names its own or is an assertion about no earlier one."""
        ours, unmade = self.task.files, [name for each in later for name in each.files]
        if all(each.files for each in later) and unmade == to_make(self.context.workspace.folder, " ".join(unmade)):
            ours = [*ours, "AssertionError", *(Path(name).stem for name in ours if name.endswith(".py"))]
        unmade += [f"'{Path(name).stem}'" for name in unmade if name.endswith(".py")]
        finished = [name for each in self.tree.walk() if each.status == "done" for name in each.files]

        def is_ours(evidence: str) -> bool:
            if not any(name in evidence for name in self.task.files) and any(name in evidence for name in finished):
                return False
            return any(name in evidence for name in ours) and not any(name in evidence for name in unmade)

        return [(milestone, verdict) for milestone, verdict in outcomes if not later or is_ours(verdict.evidence)]


def _recap(turns: Sequence[Turn], crashes: bool) -> list[Message]:
    """It copies a script that it can see, so it is shown only what a check of its content last said.

    An error means little without its script. With `crashes` it is shown that too, so that the next prompt differs.
    """
    last = next((turn.feedback for turn in reversed(turns) if _failed_on_content(turn)), "")
    if crashes:
        last = "\n".join([*(result.text for result in turns[-1].results if not result.ok), turns[-1].feedback])
    said = "\n".join(line for line in last.split("\n") if line and not _NO_NEWS.match(line))
    return [Message(role="user", content=f"An earlier try was wrong:\n{clip(said, _RECAP)}")] if said else []


def _failed_on_content(turn: Turn) -> bool:
    return turn.finding is not None and any(each.run or each.contains is not None for each in turn.finding.failed)


def _guesses(turn: Turn, inputs: Sequence[str]) -> bool:
    """Shown an input, it may work in its head and write out the answer, and two such guesses can agree."""
    code = "\n".join(str(value) for call in turn.message.calls for value in call.arguments.values())
    code = re.sub(r"(?m)^\s*#.*", "", code)
    return bool(inputs) and not any(Path(name).stem in code for name in inputs)
