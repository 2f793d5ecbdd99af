"""How a run stands, in the sentences that the terminal, the report and the servers share."""

import re

from branchwork.data_structure.result import Result, walk
from branchwork.data_structure.verdicts import Outcome
from branchwork.report.overview import RunOverview, shown_status

_OUTCOMES: tuple[Outcome, ...] = ("checked", "judged", "unproven", "stale", "failed", "open")
# The lines of a run's message that say what would let it go further. The overview has its causes.
_WAY_FURTHER = re.compile(
    r"^(No attempts were left; --max-attempts raises the limit of \d+\.$"
    r"|Repairs were getting nowhere, so it needs your help\..*)",
    re.MULTILINE,
)


def basis(result: Result) -> str:
    """What the status rests on. How much `done` is worth depends on who said so."""
    if result.undone == "wholly":
        return "its changes were taken out"
    if only_reviewed(result):
        faults = sum(each.status == "open" for each in result.findings)
        found = f"the review found {faults or 'no'} fault{'s' * (faults > 1)}"
        return found if faults or result.status == "done" else ""
    if result.status != "done":
        return ""
    outcomes = {milestone.outcome for milestone in result.milestones}
    outcomes |= {"checked"} if result.holdout else set()
    outcomes |= {each.outcome for task in result.tasks for each in task.milestones if each.each_subtask}
    outcomes |= {"judged"} if result.requirements else set()
    ways = (words for words in ("checked by code", "judged by a model") if words.split()[0] in outcomes)
    return f"the goal was {said}" if (said := " and ".join(ways)) else ""


def listed_status(status: str, undone: str | None) -> str:
    """For a row in a list of runs, which has no room for more."""
    shown = shown_status(status, undone)
    return shown if not undone or shown == "undone" else f"{shown}, {'partly ' * (undone == 'partly')}undone"


def only_reviewed(result: Result) -> bool:
    return bool(result.reviewed and not result.tasks)


def progress_words(result: Result, view: RunOverview) -> str:
    return f"{result.task_list.file}: {view.progress}" if result.task_list else str(view.progress)


def milestone_words(view: RunOverview) -> str:
    return ", ".join(f"{view.milestones[each]:,} {each}" for each in _OUTCOMES if view.milestones.get(each))


def branch_words(result: Result) -> str:
    commits = len(result.branch_details.commits) if result.branch_details else 0
    return f"On the branch {result.branch}: {commits:,} commit{'s' * (commits != 1)}" if result.branch else ""


def ways_further(result: Result) -> list[str]:
    if result.status == "paused" and any(each.kind == "review" for each in result.questions):
        return [result.message]
    # The message also quotes what checks printed and models said, and none of that may pass for our advice.
    if result.status == "paused":
        last = result.message.rpartition("\n")[2]
        return [last] if result.questions and last.startswith("To go on, ") else []
    quoted = "\n".join([*(task.failure for task in walk(result.tasks)), *(each.evidence for each in result.milestones)])
    return [found[0] for found in _WAY_FURTHER.finditer(result.message) if found[0] not in quoted]
