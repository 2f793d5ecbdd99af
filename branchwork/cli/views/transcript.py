"""A run as plain lines, one for each event that a reader would care about."""

from collections.abc import Iterator

from branchwork.cli.views import activity
from branchwork.cli.views.marks import line
from branchwork.data_structure.edits import Modify
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.tree import Tree
from branchwork.report.wording import details, title, words_for

# Bookkeeping, or said better by the calls that follow, a warning, a notice or the command's last words.
_UNTOLD = (
    ev.SnapshotTaken,
    ev.Checkpoint,
    ev.Spent,
    ev.Waiting,
    ev.Ticked,
    ev.SkipAsked,
    ev.Examined,
    ev.ProofFilesSaved,
    ev.PromptTuned,
    ev.Reviewed,
    ev.Replied,
    ev.Warned,
    ev.RefinementRefused,
    ev.RunPaused,
    ev.RunEnded,
)
_LONG = 400


class Transcript:
    """It remembers which subtasks it has listed, so that an edit shows only those that it brings or changes."""

    def __init__(self) -> None:
        self._listed: set[str] = {ROOT}

    def lines(self, event: ev.Event, state: RunState) -> Iterator[str]:
        tree = state.tree
        task = tree.tasks.get(event.task) or tree.root
        label = activity.label(task.id)
        match event:
            case ev.RunStarted():
                yield f"Run {state.id} in {line(event.workspace, _LONG)}"
                yield f"Goal: {line(event.goal, _LONG)}"
                yield from self.unlisted(tree)
            case ev.RunResumed():
                yield f"Run {state.id} goes on: {line(tree.root.goal, _LONG)}"
                self._listed.update(tree.tasks)
            case ev.PlanEdited():
                yield f"{label} {line(words_for(event).title, _LONG)}"
                self._listed -= {edit.target for edit in event.edits if isinstance(edit, Modify)}
                yield from self.unlisted(tree)
            case ev.HuntBegan(slices=()) | ev.HuntEnded(findings=()) | ev.Confirmed(findings=()):
                pass
            case ev.HuntEnded() | ev.Confirmed():
                yield f"{label} {words_for(event).title}"
                yield from (f"    {each.status}: {line(each.description, _LONG)}" for each in event.findings)
            case ev.Audited() if words_for(event).tone != "bad" and not (tree.root.children or state.start.inherited):
                pass  # As in a review, there was no earlier check.
            case ev.TaskFailed() if state.only_reviews:
                pass  # Its findings have had their lines.
            case ev.SentBack() | ev.FixPlanned():
                yield f"{label} {words_for(event).title}"
                yield from self.unlisted(tree)
            case ev.Mapped():
                yield f"{label} {words_for(event)}"
                self._listed.update(task.children)
            case ev.Began(stage="execute"):
                yield f"{label} {line(task.name)}: attempt {task.attempts}"
            case ev.Replied() if words := activity.said(event):
                yield f"{label} Said: {line(words, _LONG)}"
            case ev.Checked():
                for place, verdict in event.verdicts.items():
                    description = line(task.milestones[place].description, 100)
                    yield f"{label} Milestone {verdict.outcome}: {description} ({line(verdict.evidence, _LONG)})"
            case ev.TaskDone() | ev.Submitted(task="0"):  # The result has had its line, and the answer is for stdout.
                yield f"{label} {words_for(event).title}"
            case _ if not isinstance(event, _UNTOLD):
                yield f"{label} {line(str(words_for(event)), _LONG)}"

    def unlisted(self, tree: Tree) -> Iterator[str]:
        for task in tree.walk():
            if task.id not in self._listed and not task.deleted:
                self._listed.add(task.id)
                indent = "  " * task.depth
                yield indent + line(title(task))
                yield from (f"{indent}    {line(detail, _LONG)}" for detail in details(task))
