"""A small model's attempt: many short, separate tries, each with few tools and no sight of the last."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from branchwork.agents.ability import Ability
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import feedback
from branchwork.agents.conversation.history import history
from branchwork.agents.conversation.request import RequestSpec
from branchwork.agents.executor import WorkBriefing, interject
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Function, Message
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, estimate_tokens
from branchwork.errors import ToolError
from branchwork.profiles.prompted.executor import CALL, SCRIPT, Fault, Outcomes, PromptedExecutor
from branchwork.profiles.small import is_small, wording
from branchwork.profiles.small.grounding import ungrounded
from branchwork.profiles.small.guidance import GuidedBriefing, guided
from branchwork.profiles.small.named_files import to_make
from branchwork.workspace.writing import Writing

_IN_A_BLOCK = "Put the code in a ```python block."
_WORK_IT_OUT = "No tool returned one of those figures. Work it out with calculate."
_CALCULATION = CALL + 'calculate", "arguments": {"expression": "'
_CALCULATIONS = 3
_A_SCRIPT_CAN_DO = ("read_file", "edit_file", "list_files", "search_files", "recall")
_RECAP = 300
_CODE_TOKENS = 450
# Frames and rules of a traceback or a test report, which a small model would spend seconds reading.
_NO_NEWS = re.compile(r"  |Traceback|\[exit code|Not met: `|[-=*.FE]+$|Ran \d+ test|FAILED|File \"")


class SmallExecutor(PromptedExecutor):
    briefing_type = GuidedBriefing

    def milestones_shown(self, task: Subtask) -> Sequence[Milestone]:
        """A small planner words only a part of the work as a milestone, and that part is all that would be done."""
        return [each for each in super().milestones_shown(task) if each.by_code or each in task.pinned]

    async def brief(self, context: AgentContext) -> WorkBriefing:
        tree, task, workspace = context.tree, context.task, context.workspace
        # Shown all of the goal, it does all of it, in every subtask.
        told = (await super().brief(context)).model_copy(update={"background": wording.own_share(tree, task)})
        if context.ability != Ability.TASK_EXECUTION or not told.can_script or told.looks_up:
            return told
        changes = await workspace.changes_since(context.state.snapshots_before.get(ROOT))
        return guided(told, tree, task, workspace.folder, changes.created if changes else ())

    def next_request(self, context: AgentContext, tools: Sequence[Function]) -> RequestSpec:
        spec, told, turns = super().next_request(context, tools), GuidedBriefing.of(context), context.conversation.turns
        names = {tool.name for tool in tools}
        looks_up = context.looks_up(names)
        # Only a figure that was looked up is ever at hand outside a script.
        needless = [*_A_SCRIPT_CAN_DO, *([] if looks_up else ["calculate"])] if "python" in names else ["recall"]
        spec = replace(spec, functions=[tool for tool in tools if tool.name not in needless] or spec.functions)
        if any(turn.feedback == _WORK_IT_OUT for turn in turns):  # It would copy its own figure.
            calls = history([turn for turn in turns if turn.message.calls], context.window // 2)
            spec = replace(spec, recap=calls, prefill=_CALCULATION if turns[-1].feedback == _WORK_IT_OUT else "")
        if looks_up and turns and not spec.prefill and _would_give_up(context):
            spec = replace(spec, prefill=CALL)
        if spec.prefill.startswith(CALL):  # It closes the block with no line break, and goes on to invent the result.
            spec = replace(spec, stop=("```",))
        if told.tries:
            start = told.tries[len(turns) % len(told.tries)]
            if not context.model.takes_prefill:
                told = told.model_copy(update={"task": f"{told.task}\n{_IN_A_BLOCK}"})
            elif start.alone:
                told = told.model_copy(update={"previews": ""})
            spec = replace(spec, briefing=told, prefill=start.prefill, stop=start.stop)
        if turns and (told.tries or (spec.prefill == SCRIPT and not looks_up)):
            spec = replace(spec, recap=_recap(turns, crashes=not told.tries))
        if told.form in ("script", "file"):  # It can loop for minutes.
            spec = replace(spec, max_output=_CODE_TOKENS + estimate_tokens(told.previews))
        return spec

    async def before_tool(self, context: AgentContext) -> None:
        """Each try starts without what the last one wrote, which it would add to or pass off as its own.

        Once a try may have altered another file, a draft can hold the only copy of the user's data, and it stays.
        """
        workspace, turns, drafts = context.workspace, context.conversation.turns, GuidedBriefing.of(context).drafts
        if not drafts or len(turns) < 2 or turns[-1].results:
            return
        changes = await workspace.changes_since(context.state.snapshots_before.get(context.task.id))
        for name in drafts if changes and not (changes.changed or changes.deleted) else ():
            with suppress(ToolError, OSError):
                workspace.folder.writable(name)
                async with workspace.writing(context.task.id, Writing("tool", name)):
                    (workspace.folder.root / name).unlink()

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        """Words that meet the whole goal are its answer, which it would only garble in retelling."""
        if _reckoned_in_its_head(context, turn):
            return feedback(context, _WORK_IT_OUT)
        events, task = await super().on_words(context, turn), context.task
        whole = WorkBriefing.of(context).last and task.goal == context.tree.root.goal and not task.files
        return [
            each.model_copy(update={"answer": each.result}) if whole and isinstance(each, ev.Submitted) else each
            for each in events
        ]

    def send_back(self, context: AgentContext, fault: Fault) -> Events:
        if GuidedBriefing.of(context).tries:  # Separate tries that come out alike are no loop.
            return super().send_back(context, fault)
        results = context.conversation.turns[-1].results
        if context.conversation.repeats(3) >= 2 and not fault.words and all(result.ok for result in results):
            # Once it has what it needs it asks for that again, where another model would say so.
            return [ev.Submitted(task=context.task.id, result="\n".join(result.text for result in results))]
        return interject(context, fault.words, fault.failed, warn_at=2, fail_at=3)

    def out_of_steps(self, context: AgentContext) -> str:
        last = context.conversation.turns[-1].feedback if GuidedBriefing.of(context).tries else ""
        return f"{super().out_of_steps(context)}\n{last}".strip()

    async def other_fault(self, context: AgentContext) -> Fault | None:
        to_mend = GuidedBriefing.of(context).to_mend
        if len(context.conversation.turns) < to_mend and not context.tree.root.work_checks:
            return Fault("Another file is still to be changed.")
        if to_mend and await _changed_nothing(context):
            return Fault("The file is the same as before.")
        return await super().other_fault(context)

    def tries_for_parents(self, context: AgentContext) -> bool:
        """Separate tries cost far less than a repair of the plan, so they go on while there are steps."""
        return bool(GuidedBriefing.of(context).tries) or super().tries_for_parents(context)

    def can_be_blamed_early(self, context: AgentContext) -> bool:
        return bool(context.task.files) and is_small(context.models[Ability.PLAN_GENERATION], context.settings)

    def own_share(self, context: AgentContext, outcomes: Outcomes, later: Sequence[Subtask]) -> Outcomes:
        """What names no file that is still to come, and names its own or is an assertion about no earlier one."""
        own, unmade = context.task.files, [name for each in later for name in each.files]
        ours = own
        if all(each.files for each in later) and unmade == to_make(context.workspace.folder, " ".join(unmade)):
            ours = [*own, "AssertionError", *(Path(name).stem for name in own if name.endswith(".py"))]
        unmade += [f"'{Path(name).stem}'" for name in unmade if name.endswith(".py")]
        finished = [name for each in context.tree.walk() if each.status == "done" for name in each.files]

        def is_ours(evidence: str) -> bool:
            if not any(name in evidence for name in own) and any(name in evidence for name in finished):
                return False
            return any(name in evidence for name in ours) and not any(name in evidence for name in unmade)

        return [(milestone, verdict) for milestone, verdict in outcomes if not later or is_ours(verdict.evidence)]


def _would_give_up(context: AgentContext) -> bool:
    """After a failed call, or while a check wants more calls, it would only explain why it cannot go on."""
    last = context.conversation.turns[-1]
    return not all(result.ok for result in last.results) or (bool(last.failed) and not context.task.files)


def _reckoned_in_its_head(context: AgentContext, turn: Turn) -> bool:
    """Told to use the calculator, it does not. So its reply is taken back, and the next is begun as that call."""
    told, turns = WorkBriefing.of(context), context.conversation.turns
    if not (told.looks_up and context.model.takes_prefill and "calculate" in context.tools) or turn.problem:
        return False
    known = [told.goal, told.task, told.notes, told.results, told.previews]
    known += [result.text for each in turns for result in each.results]
    asked = sum(each.feedback == _WORK_IT_OUT for each in turns)
    return len(turns) > 1 and asked < _CALCULATIONS and bool(ungrounded(turn.message.content, known))


async def _changed_nothing(context: AgentContext) -> bool:
    """Shown a file to mend, it often writes it out again, and the checks may have passed all along."""
    changes = await context.workspace.changes_since(context.state.snapshots_before.get(ROOT))
    return changes is not None and not changes.changed and not changes.created


def _recap(turns: Sequence[Turn], crashes: bool) -> list[Message]:
    """It copies a script that it can see, so it is shown only what a check of its content last said.

    An error means little without its script. With `crashes` it is shown that too, so that the next prompt differs.
    """
    on_content = (
        turn for turn in reversed(turns) if any(each.run or each.contains is not None for each in turn.failed)
    )
    last = next((turn.feedback for turn in on_content), "")
    if crashes:
        last = "\n".join([*(result.text for result in turns[-1].results if not result.ok), turns[-1].feedback])
    said = "\n".join(line for line in last.split("\n") if line and not _NO_NEWS.match(line))
    return [Message(role="user", content=f"An earlier try was wrong:\n{clip(said, _RECAP)}")] if said else []
