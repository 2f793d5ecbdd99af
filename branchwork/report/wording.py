"""Events, edits and subtasks in words, for the terminal, the page and the report. Each cuts and escapes them itself."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from branchwork.data_structure.conversation import call_text
from branchwork.data_structure.edits import Add, Edit, Modify, Move, Split
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.result import MilestoneResult, TaskResult
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.subtask import ROOT, Subtask

Tone = Literal["plain", "good", "bad", "person"]

_BEGAN = {
    "plan": "Began to plan",
    "execute": "Began an attempt",
    "judge": "Began to judge the milestones",
    "choose": "Began to choose among the attempts",
    "answer": "Began the answer",
    "reflect": "Began to reflect",
    "refine": "Began to refine the plan",
    "failure": "Began to repair the plan",
    "person": "Began to change the plan for you",
}
_VERIFIED: dict[str, tuple[str, Tone]] = {
    "judged": ("The evaluator found the goal met", "good"),
    "failed": ("The evaluator found the goal not met", "bad"),
    "open": ("No evaluator gave a verdict on the goal", "plain"),
}
_FINDINGS = {"open": "open", "fixed": "fixed", "concern": "of lesser concern"}
_ASKED = {"review": "Asked for a review", "ask": "Asked a question", "approve": "Asked for approval"}
_RESPONDED = {
    "accept": "You accepted",
    "reject": "You refused",
    "reply": "You replied",
    "edit": "You sent an edit",
    "undo": "You asked to undo",
    "confirm": "You confirmed",
    "correct": "You corrected",
}


class Words(NamedTuple):
    title: str
    body: str = ""
    tone: Tone = "plain"

    def __str__(self) -> str:
        return f"{self.title}: {self.body}" if self.body else self.title


def words_for(event: ev.Event) -> Words:
    told = _of_work(event) or _of_outcome(event) or _of_hunt(event) or _of_copies(event) or _of_run(event)
    return told or Words(event.type.replace("_", " ").capitalize())


def _of_work(event: ev.Event) -> Words | None:
    match event:
        case ev.Began():
            return Words(_BEGAN.get(event.reason or "", _BEGAN[event.stage]))
        case ev.Replied(reply=reply):
            calls = [call_text(call) for call in reply.message.calls]
            facts = f"{reply.model or 'The model'}: {reply.usage.total_tokens:,} tokens in {event.seconds:.1f} s"
            body = _paragraphs([reply.message.content, *calls, facts])
            if reply.problem:
                return Words(f"The reply was {reply.problem}", body, "bad")
            return Words(f"Called {'; '.join(calls)}" if calls else f"Replied: {reply.message.content}", body)
        case ev.CallStarted():
            return Words(f"Running {event.summary}")
        case ev.CallFinished(ok=ok):
            return Words(f"{event.name} {'returned' if ok else 'failed'}", event.output, "plain" if ok else "bad")
        case ev.WorkStarted():
            return Words(f"{event.agent} began its work")
        case ev.Progressed():
            return Words(event.text, event.detail)
        case ev.Waiting():
            return Words(event.text)
        case ev.Declined():
            return Words("Got no answer" if event.final else "Will ask again with less context", event.reason, "bad")
        case ev.Mapped():
            return Words(f"Made a subtask for each of {len(event.items):,} items")
        case ev.WorkPaused():
            return Words("The work was stopped", event.text)
        case ev.Noted(assumptions=()):
            return Words("Left notes", event.notes)
        case ev.Noted():
            return Words("Assumed", _paragraphs([*event.assumptions, event.notes and f"Notes: {event.notes}"]))
        case ev.NotesCondensed():
            return Words("Condensed the notes" if event.text else "The notes could not be condensed", event.text)
        case ev.StepsSummarised():
            return Words(f"Left out its first {event.count} steps to save room", event.text)
        case ev.FeedbackGiven():
            return Words("Corrected the model", event.text)
        case ev.PlanEdited():
            who, what = "You" if event.author == "person" else "The model", "; ".join(map(edit_words, event.edits))
            tone: Tone = "person" if event.author == "person" else "plain"
            return Words(f"{who} {what}", _paragraphs(map(_edit_body, event.edits)), tone)
    return None


def _of_outcome(event: ev.Event) -> Words | None:
    match event:
        case ev.Submitted():
            return Words("Submitted a result", event.result)
        case ev.Checked():
            verdicts = sorted(event.verdicts.items())
            title = ", ".join(f"milestone {place + 1} {verdict.outcome}" for place, verdict in verdicts)
            failed = any(verdict.outcome == "failed" for _, verdict in verdicts)
            return Words(title.capitalize(), _paragraphs(v.evidence for _, v in verdicts), "bad" if failed else "good")
        case ev.BaselineTaken() if not event.verdicts:
            return Words("Tried your checks before any work")
        case ev.BaselineTaken():
            passed = sum(verdict.outcome == "checked" for verdict in event.verdicts.values())
            body = _paragraphs(verdict.evidence for verdict in event.verdicts.values())
            return Words(f"Before any work, {passed} of your {len(event.verdicts)} checks passed", body)
        case ev.Audited() | ev.Rechecked():
            stale = (f"Subtask {task}: {why}" for task, places in event.stale.items() for why in places.values())
            originals = event.originals if isinstance(event, ev.Audited) else None
            inherited = event.inherited if isinstance(event, ev.Audited) else ()
            lapsed = (
                f"An earlier run's check fails. {each.evidence}" for each in inherited if each.outcome == "failed"
            )
            body = _paragraphs([*stale, *lapsed, originals.failure if originals else ""])
            return (
                Words("Some checks failed when run again", body, "bad") if body else Words("Earlier checks still hold")
            )
        case ev.Verified(verdict=verdict):
            title, tone = _VERIFIED[verdict.outcome]
            return Words(title, verdict.evidence, tone)
        case ev.HeldOutChecked():
            failures = _paragraphs(f"$ {each.run}\n{each.output}" for each in event.results if not each.met)
            return Words("A held-out check failed", failures, "bad") if failures else Words("Held-out checks passed")
        case ev.CheckTurned():
            return Words("A check of yours went from failing to passing", "", "good")
        case ev.VerificationRestarted():
            return Words("Files changed meanwhile, so the goal is verified again")
        case ev.ProtectionBroken():
            return Words("A protected path was changed, so the run ends", "", "bad")
        case ev.Ticked():
            return Words("Ticked in the task list" if event.ticked else "Unticked in the task list")
        case ev.Blocked():
            return Words("Waits for your answer", event.question.text, "person")
        case ev.SkipAsked():
            return Words("You asked to drop it", "", "person")
        case ev.Dropped():
            return Words("Dropped, as you asked", "", "person")
        case ev.Unblocked():
            return Words("Trying again, with your answer")
        case ev.AttemptFailed():
            return Words("The attempt failed", event.evidence, "bad")
        case ev.TaskDone():
            return Words("Done", event.result, "good")
        case ev.TaskFailed():
            return Words("Failed", event.evidence, "bad")
        case ev.TaskSkipped():
            return Words("Skipped, since something that it needs has failed")
        case ev.Reflected() if event.lesson:
            return Words("Drew a lesson", event.lesson)
        case ev.RefinementEnded():
            return Words("Answered your question" if event.answered else "Finished refining the plan", event.message)
        case ev.RefinementRefused():
            return Words("A limit stopped the repair", event.message, "bad")
    return None


def _of_hunt(event: ev.Event) -> Words | None:
    match event:
        case ev.HuntBegan(slices=()):
            return Words("No hunt for faults")
        case ev.HuntBegan(slices=slices):
            shares = (", ".join(map(str, parts)) for parts in slices)
            return Words(f"Hunting for faults{f', in {len(slices)} slices' if slices[1:] else ''}", _paragraphs(shares))
        case ev.Examined(report=report):
            left = f"Not examined: {report.not_examined}" if report.not_examined else ""
            return Words("An evaluator reported", _paragraphs([*(each.evidence for each in report.verdicts), left]))
        case ev.HuntEnded() | ev.Confirmed():
            counts = Counter[str](each.status for each in event.findings)
            title = ", ".join(f"{counts[status]} {words}" for status, words in _FINDINGS.items() if counts[status])
            nothing = "No new finding" if isinstance(event, ev.HuntEnded) else "Earlier commands ran again"
            body = _paragraphs(f"{each.status}: {each.description}" for each in event.findings)
            return Words(f"Findings: {title}" if title else nothing, body, "bad" if counts["open"] else "good")
        case ev.SentBack():
            return Words(f"Sent {', '.join(event.findings)} back to the worker", event.text)
        case ev.FixPlanned():
            return Words(f"Added a subtask to fix {', '.join(event.findings)}")
        case ev.ProofFilesSaved():
            return Words("Saved the evaluator's tests", "\n".join(event.files))
    return None


def _of_copies(event: ev.Event) -> Words | None:
    match event:
        case ev.Copied():
            return Words("Works in a copy of the workspace")
        case ev.Committed():
            return Words(f"Committed {event.commit[:12]}", event.subject, "good")
        case ev.BranchMoved():
            return Words("Took in what was done to the branch meanwhile", event.commit[:12], "person")
        case ev.WorkSetAside():
            moved = event.ref or event.note
            return Words("Its unverified work was set aside" if moved else "Nothing was set aside", event.ref)
        case ev.Merged():
            return Words("Merged into the workspace")
        case ev.MergeRefused():
            return Words("Could not be merged", event.evidence, "bad")
        case ev.Forked():
            return Words(f"Began {len(event.names)} attempts side by side")
        case ev.RivalEnded(failure=""):
            return Words(f"Attempt {event.rival} passed")
        case ev.RivalEnded():
            return Words(f"Attempt {event.rival} failed", event.failure, "bad")
        case ev.Chosen():
            return Words(f"Kept attempt {event.winner}" if event.winner else "Kept no attempt", event.reason)
    return None


def _of_run(event: ev.Event) -> Words | None:
    match event:
        case ev.RunPaused():
            return Words("Run paused", event.message)
        case ev.RunEnded():
            tone: Tone = "good" if event.status == "done" else "bad" if event.status == "failed" else "plain"
            return Words(f"Run {event.status}", event.message, tone)
        case ev.Warned():
            return Words("Warning", event.text, "bad")
        case ev.Asked():
            return Words(_ASKED[event.question.kind], event.question.text, "person")
        case ev.Responded():
            return Words(_RESPONDED[event.response.action], event.response.text, "person")
        case ev.Reviewed():
            return Words(f"Review: {event.outcome}", event.error)
        case ev.AssumptionsSettled():
            verb = "corrected" if event.correction else "confirmed"
            return Words(f"You {verb} {', '.join(event.assumptions)}", event.correction, "person")
        case ev.Steered():
            return Words("You gave feedback", event.text, "person")
        case ev.UndoStarted():
            return Words(f"You ran {event.command}", f"The way back: branchwork revert --to {event.saved}", "person")
        case ev.WorkspaceMoved():
            return Words("The workspace was moved", event.workspace, "person")
        case ev.Retried():
            return Words("You asked for a retry", event.note, "person")
    return None


def edit_words(edit: Edit, name: str = "") -> str:
    """What its author did. `name` stands for the target, in place of the bare id."""
    target = "the goal" if edit.target == ROOT else name or edit.target
    match edit:
        case Split():
            return f"split {target} into {', '.join(spec.name for spec in edit.subtasks)}"
        case Add():
            return f"added {', '.join(spec.name for spec in edit.subtasks)} after {target}"
        case Modify():
            return f"changed {target}"
        case Move():
            return f"moved {target} to position {edit.position}"
    return f"deleted {target}" if edit.op == "delete" else "found the goal reached, and skipped what was left"


def _edit_body(edit: Edit) -> str:
    if isinstance(edit, Split | Add):
        return "\n".join(f"{spec.name}: {spec.goal}" for spec in edit.subtasks)
    return edit.model_dump_json(exclude_none=True, indent=2) if isinstance(edit, Modify) else ""


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)


def status_in(run_status: str, task: Subtask | TaskResult) -> str:
    """In a run that has stopped, nothing is `doing`."""
    return run_status if task.status == "doing" and run_status != "running" else task.status


def title(task: Subtask | TaskResult) -> str:
    return f"{task.id} {' '.join(task.name.split())}"


def details(task: Subtask | TaskResult) -> list[str]:
    """What the plan says about a subtask, apart from its name and its children."""
    lines = [f"goal: {task.goal}", *map(milestone_line, own_milestones(task))]
    if task.criticism:
        lines.append(f"criticism: {task.criticism}")
    if task.ability:
        lines.append(f"ability: {task.ability}")
    if task.needs is not None:
        lines.append(f"needs: {', '.join(task.needs) or 'nothing'}")
    if (each := task.for_each) is not None:
        lines.append(f"for each of: {each if isinstance(each, str) else f'{len(each)} items'}")
    if task.expand:
        lines.append("expand: planned when it is reached")
    return lines


def own_milestones(task: Subtask | TaskResult) -> tuple[Milestone, ...]:
    """Without those that every subtask has, or its goal standing in for them."""
    own = task.own_milestones if isinstance(task, Subtask) else [m for m in task.milestones if not m.each_subtask]
    milestones = tuple(map(as_written, own))
    return () if milestones == (Milestone(description=task.goal),) else milestones


def as_written(milestone: Milestone | MilestoneResult) -> Milestone:
    return Milestone(**milestone.model_dump(include=set(Milestone.model_fields)))


def milestone_line(milestone: Milestone) -> str:
    judged, kept = " (judged)" * (not milestone.by_code), " (must keep holding)" * milestone.keep
    return f"milestone: {milestone.describe()}{judged}{kept}"
