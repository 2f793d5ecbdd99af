"""The evaluator: it hunts for faults in a throwaway copy, and gives a verdict on what code alone cannot settle."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from branchwork.agents.ability import BUILT_IN, Ability
from branchwork.agents.base import BaseAgent
from branchwork.agents.briefing import hunt, outline
from branchwork.agents.briefing.sections import Briefing, bullets, common, diff, final_results, rules
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.function_calls import validated
from branchwork.agents.scratch import LOOKING_TOOLS, shell_before
from branchwork.checks import claims, proof_files, verification_warnings
from branchwork.checks.baseline import weighed_proof
from branchwork.checks.kinds import EVIDENCE
from branchwork.data_structure.conversation import Turn, call_text
from branchwork.data_structure.findings import Finding, Report
from branchwork.data_structure.messages import Call, Function
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, one_line
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.errors import Declined, Refused, ToolError
from branchwork.functions.arguments import MilestoneVerdict, VerdictArguments
from branchwork.workspace.files.previews import file_names, previews

_TRIES = 3
_SHORT_FILE = 3_000
_LONG_TEXT = 12_000
_MOST_VERDICTS = 100
_REFUTED = "Find out whether the work or your command is at fault, then give all verdicts again."
_NO_VERDICT = "The evaluator gave no usable verdict."


class EvaluatorBriefing(Briefing):
    milestones: str
    count: int
    result: str
    trace: str
    checked: str
    previews: str
    diff: str = ""
    doubts: str = ""
    diff_of: str = ""
    also: str = ""
    rules: str = ""
    submissions: int = 0
    task_id: str = ""
    name: str = ""
    # The rest is for a hunt: see `briefing.hunt`.
    folder: str = ""
    diffstat: str = ""
    documents: str = ""
    focus: str = ""
    findings: str = ""
    covered: str = ""


class EvaluatorAgent(BaseAgent):
    """Tests the work, and judges the goal and the milestones that code cannot check."""

    abilities = frozenset({Ability.TASK_EVALUATION})
    stage = "judge"
    template_name = "task_evaluation"
    briefing_type = EvaluatorBriefing
    functions = ("MILESTONE_VERDICT",)
    default_tools: ClassVar[Collection[str]] = LOOKING_TOOLS

    @classmethod
    def ability_for(cls, task: Subtask) -> str:
        """Each ability that the open milestones name has its turn, and then the evaluator."""
        waiting = (each.ability for each, verdict in task.outcomes if verdict.outcome == "open")
        return next(filter(None, waiting), Ability.TASK_EVALUATION)

    async def take_step(self, context: AgentContext) -> Events:
        """In a hunt it can also run the code as it was before the work."""
        shell = context.tools.get("shell")
        if _hunts(context) and shell and shell.source == "built-in" and context.state.started_from(context.task):
            before = shell_before(shell)
            context = replace(context, tools={**context.tools, before.name: before})
        return await super().take_step(context)

    async def begin(self, context: AgentContext) -> Events:
        worked = any(each.status == "done" for each in context.tree.walk(context.task))
        if places(context) and context.task.status == "split" and not worked:
            return self.fail(context, "No subtask was completed, so there is no work to judge.")
        return await super().begin(context)

    async def brief(self, context: AgentContext) -> EvaluatorBriefing:
        task, budget, below = context.task, context.budget, list(context.tree.walk(context.task))
        outcomes = [pair for each in below for pair in each.outcomes if each is task or each.status == "done"]
        checked = [f"- {each.describe()}: passed" for each, verdict in outcomes if verdict.outcome == "checked"]
        checked += _earlier_checks(context)
        later = [each for each, verdict in outcomes[len(task.milestones) :] if verdict.outcome == "open"]
        originals = context.state.verification.originals if task.id == ROOT else None
        own_words, asked = clip(task.result, _LONG_TEXT * budget.scale), subjects(context)
        first = originals.files if originals else ()
        told = EvaluatorBriefing(
            **common(context),
            milestones="\n".join(f"{number}. {each}" for number, each in enumerate(asked, 1)),
            count=len(asked),
            task_id=task.id,
            name=task.name,
            also=bullets(each for each in later if each.description != task.goal and context.ability in BUILT_IN),
            result=own_words if task.submitted else final_results(context, recall=bool(context.tools)),
            submissions=len(outline.submissions(context.tree, task)),
            trace=outline.evidence(below, 8_000),
            checked=clip("\n".join(dict.fromkeys(checked)), budget.results),
            doubts=verification_warnings.for_evaluator(context.state, task),
            diff="" if _hunts(context) else await diff(context, task, _LONG_TEXT * budget.scale, first),
            previews="",
            rules=rules(context),
        )
        if under_review := context.state.start.under_review:
            told = told.model_copy(update={"result": f"{under_review.words}\n\n{told.result}".strip()})
        more = await hunt.briefing(context, asked, first) if _hunts(context) else {}
        if "previews" not in more:  # A hunt has its own, if it can tell what was changed.
            named = [task.goal, *asked, *(path for each in below for path in each.files)]
            more["previews"] = await _previews(context, named)
        return told.model_copy(update=more)

    def texts_naming_files(self, context: AgentContext) -> Sequence[str]:
        told = context.conversation.briefing
        changes = (line for line in told.get("diff", "").splitlines() if line.startswith("diff --git "))
        return [*super().texts_naming_files(context), *changes, *told.get("diffstat", "").splitlines()]

    def schema(self, context: AgentContext, name: str) -> Function:
        function = super().schema(context, name)
        function.parameters["properties"]["verdicts"] |= {"minItems": len(subjects(context))}
        return function

    def unused_fields(self, context: AgentContext) -> Collection[str]:
        if not _hunts(context):
            return ("finding", "concerns", "not_examined")
        state, task = context.state, context.task
        return () if state.findings_of(task, "open") or state.concerns_within(task) else ("finding",)

    async def on_call(self, context: AgentContext, call: Call) -> Events:
        """What it writes to its folder is stored at once, since its copy does not outlast a crash."""
        events = await super().on_call(context, call)
        try:
            return events if call.name in context.functions else [*_new_proof_files(context), *events]
        except ToolError:  # It is told when it gives its verdicts.
            return events

    async def on_milestone_verdict(self, context: AgentContext, /, **arguments: Any) -> Events:
        said, asked = validated(context, "MILESTONE_VERDICT", VerdictArguments, arguments), subjects(context)
        state, task, given = context.state, context.task, _claims(said.verdicts, asked)
        context.log.record(*_new_proof_files(context))
        ran = await context.checker.prove(task, given, outline.result_so_far(context.tree, task))
        doubts = [*claims.lacking(ran, _unkept(context)), *claims.disagreements(given, ran), *_tied(context, given)]
        if doubts and not _was_refuted(context):
            raise ToolError(clip("\n\n".join([_REFUTED, *doubts]), 4 * EVIDENCE))
        points = await weighed_proof(context.checker, task, list(map(claims.as_shown, given, ran)))
        found = [
            claims.finding_in(state, task, point, each.finding)
            for each, point in zip(said.verdicts, points, strict=True)
            if point.run or not each.run.strip() or each.finding.strip().upper() in state.findings
        ]
        findings = [*filter(None, found), *claims.concerns_in(state, task, said.concerns)]
        last = len(asked) - 1  # Further verdicts count with the last milestone.
        verdicts = [*(claims.verdict_on([each]) for each in points[:last]), claims.verdict_on(points[last:])]
        if not _hunts(context):
            return self.settle(context, verdicts)
        return _report(context, verdicts, findings, clip(said.not_examined, EVIDENCE))

    async def on_words(self, context: AgentContext, turn: Turn) -> Events:
        if turn.problem == "filtered":
            return self._without_a_verdict(context, declined=True)
        return self.remind(context, turn, "Give your verdicts by calling MILESTONE_VERDICT.")

    async def on_turn(self, context: AgentContext) -> Events:
        return self._without_a_verdict(context) if context.tries >= _TRIES else []

    def on_refusal(self, context: AgentContext, error: Refused) -> Events:
        declined = isinstance(error, Declined)
        holds_up_others = declined and context.task.id != ROOT
        if places(context) and not (_was_refuted(context) or holds_up_others):
            raise error
        return self._without_a_verdict(context, one_line(str(error), 300), declined)

    def settle(self, context: AgentContext, verdicts: Sequence[Verdict]) -> Events:
        if _hunts(context):
            return _report(context, verdicts)
        if not places(context):
            return [ev.Verified(verdict=verdicts[0])]
        return [ev.Checked(task=context.task.id, verdicts=dict(zip(places(context), verdicts, strict=True)))]

    def fail(self, context: AgentContext, reason: str) -> Events:
        return self.settle(context, [Verdict(outcome="failed", evidence=reason)] * len(subjects(context)))

    def _without_a_verdict(self, context: AgentContext, refusal: str = "", declined: bool = False) -> Events:
        """Words or a call that cannot be read may be an objection, so they fail the work, and go to its author."""
        replies = [turn.message for turn in context.conversation.turns]
        said = [call_text(call) for reply in replies for call in reply.calls if call.name in context.functions]
        said += [reply.content for reply in replies if not reply.calls and reply.content.strip()]
        reason = f"{_NO_VERDICT} {refusal}".strip()
        if said:
            return self.fail(context, f"{reason} It said:\n" + clip("\n".join(dict.fromkeys(said)), 2 * EVIDENCE))
        if places(context) or (declined and context.task.id != ROOT):
            return self.fail(context, reason)
        return self.settle(context, [Verdict(evidence=reason, advisory=not (replies or declined))])


def places(context: AgentContext) -> list[int]:
    """Of the milestones to judge. There is none where its checks have passed, and the work is tested beyond them."""
    return context.task.to_judge(None if context.ability == Ability.TASK_EVALUATION else context.ability)


def subjects(context: AgentContext) -> list[str]:
    return [context.task.milestones[place].description for place in places(context)] or [context.task.goal]


def _hunts(context: AgentContext) -> bool:
    return context.task.hunt.stage == "hunting"


def _claims(given: Sequence[MilestoneVerdict], asked: Sequence[str]) -> list[Requirement]:
    names = [one_line(each.description, 300) for each in given]
    if not len(asked) <= len(given) <= _MOST_VERDICTS or not all(names[len(asked) :]):
        raise ToolError(
            f"Give exactly {len(asked)} verdicts, one for each milestone, not {len(given)}. "
            f"Any further one needs a description, and there are at most {_MOST_VERDICTS}."
        )
    return [
        Requirement(
            description=names[number] or one_line(asked[number] if each.met else each.evidence or asked[number], 300),
            met=each.met,
            evidence=clip(each.evidence, EVIDENCE),
            run=each.run.strip() or None,
        )
        for number, each in enumerate(given)
    ]


def _report(
    context: AgentContext, verdicts: Sequence[Verdict], findings: Sequence[Finding] = (), not_examined: str = ""
) -> Events:
    report = Report(verdicts=tuple(verdicts), findings=tuple(findings), not_examined=not_examined)
    return [ev.Examined(task=context.task.id, report=report)]


def _new_proof_files(context: AgentContext) -> Events:
    folder, copy = context.conversation.briefing.get("folder"), context.copies.copy_of(context.conversation)
    if not (folder and copy):
        return []
    files, kept = proof_files.read(copy.folder.root, folder), context.state.proof_files
    new = {path: text for path, text in files.items() if kept.get(path) != text}
    removed = tuple(path for path in kept if path.startswith(f"{folder}/") and path not in files)
    return [ev.ProofFilesSaved(task=context.task.id, files=new, removed=removed)] if new or removed else []


def _unkept(context: AgentContext) -> list[str]:
    """Its files that the journal does not have as they are: links, those that are not text, and those with a secret."""
    folder, copy = context.conversation.briefing.get("folder"), context.copies.copy_of(context.conversation)
    if not (folder and copy):
        return []
    files, kept = proof_files.read(copy.folder.root, folder), context.state.proof_files
    return [
        path
        for path in proof_files.names_in(copy.folder.root, folder)
        if path not in kept or files.get(path) != kept[path]
    ]


def _tied(context: AgentContext, given: Sequence[Requirement]) -> Iterator[str]:
    workspaces = filter(None, [context.workspace, context.copies.copy_of(context.conversation)])
    places = [context.state.start.workspace, *(str(each.folder.root) for each in workspaces)]
    commands = [each.run for each in given if each.run]
    return claims.tied_to(places, [*commands, *proof_files.needed_by(commands, context.state.proof_files).values()])


def _was_refuted(context: AgentContext) -> bool:
    """A command that fails may itself be at fault, so the evaluator is shown that once."""
    return any(result.text.startswith(_REFUTED) for turn in context.conversation.turns for result in turn.results)


def _earlier_checks(context: AgentContext) -> list[str]:
    """Those that pass, so that no call is spent on running them again."""
    now = context.state.inherited if context.tools and context.task.id == ROOT else []
    passed = (each.milestone for each, verdict in now if verdict.outcome == "checked" and each.kind != "holdout")
    others = (each for each in passed if each not in context.task.milestones)
    return [f"- From an earlier run, {one_line(each.description, 200)}: passed" for each in others]


async def _previews(context: AgentContext, texts: Sequence[str]) -> str:
    workspace, scale = context.workspace, context.budget.scale
    changes = await workspace.changes_in_sight(context.state.started_from(context.task)) if context.tools else None
    if changes is None:
        return previews(workspace.folder, texts, 3_000 * scale**2, whole=scale > 1)
    # It has the diff, and can read on. What saves it a call is the sources' form, and a short edited file whole.
    sources = [name for name in file_names(texts) if name not in (*changes.created, *changes.changed)]
    starts = {name: workspace.folder.preview(name, _SHORT_FILE) for name in changes.changed[:20]}
    short = [name for name, text in starts.items() if text and not text.endswith("\n...")]
    return previews(workspace.folder, [*short, *sources], 3 * _SHORT_FILE, rows=_SHORT_FILE)
