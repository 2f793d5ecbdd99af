"""Starting a review of a change that someone else made. It is a run whose goal is verified with no work before it."""

from branchwork.config.settings import Settings
from branchwork.data_structure.inputs import UnderReview
from branchwork.data_structure.plan import MAX_TEXT
from branchwork.data_structure.text import clip, encodable
from branchwork.errors import UsageError
from branchwork.workspace.git_change import change_since, snapshot_without
from branchwork.workspace.workspace import Workspace

_MOST_WORDS = 20_000
_NO_GOAL = "The change does what it is evidently meant to do, for every input, and breaks nothing that worked."


def goal_and_change(goal: str | None, base: str | None, fix: bool, settings: Settings) -> tuple[str, UnderReview]:
    """With no goal, the commit messages say what the change is for."""
    if not settings.snapshots:
        raise UsageError("a review compares snapshots, so it cannot go with --no-snapshots")
    if not settings.verify:
        raise UsageError("a review is made by the evaluator, so it cannot go with --no-verify")
    change = change_since(settings.workspace, base)
    words = encodable(change.messages)
    if goal is not None:
        return goal, UnderReview(commit=change.commit, words=clip(words, _MOST_WORDS), fix=fix)
    goal = f"Do what these commit messages say.\n\n{clip(words, MAX_TEXT // 2)}" if words else _NO_GOAL
    return goal, UnderReview(commit=change.commit, fix=fix)


async def base_of(change: UnderReview, workspace: Workspace) -> str | None:
    base = await snapshot_without(workspace, change.commit)
    changes = await workspace.changes_since(base)
    if changes is not None and not (changes.created or changes.changed or changes.deleted):
        raise UsageError(
            f"there is nothing to review: the files are as in commit {change.commit[:12]}. Check out the branch "
            "and give --base the one that it is to be merged into"
        )
    return base
