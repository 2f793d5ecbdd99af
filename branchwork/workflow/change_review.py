"""Starting a review of a change that someone else made. It is a run whose goal is verified with no work before it."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from branchwork.config.settings import Settings
from branchwork.data_structure.inputs import UnderReview
from branchwork.data_structure.plan import MAX_TEXT
from branchwork.data_structure.text import clip, encodable, one_line
from branchwork.errors import BranchError, UsageError
from branchwork.workspace.branches.git import Git
from branchwork.workspace.git_before import Before
from branchwork.workspace.git_change import change_since
from branchwork.workspace.history.trees import PURE_CACHES
from branchwork.workspace.workspace import Workspace, to_the_end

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


async def with_base(change: UnderReview, workspace: Workspace) -> tuple[UnderReview, str | None]:
    """The change with what a comparison of snapshots would miss, and a snapshot of the workspace without it."""
    with closing(await workspace.copy()) as copy, TemporaryDirectory(prefix="branchwork-") as scratch:
        before = Before(Path(scratch))
        try:
            await to_the_end(lambda: before.read(Git(workspace.folder.root), change.commit))
            await to_the_end(lambda: before.put_back(copy.folder.root))
        except (BranchError, OSError) as error:
            raise UsageError(f"the files of commit {change.commit[:12]} cannot be read: {error}") from error
        copy.touch()
        base = await copy.snapshot()
    changes, shown = await workspace.changes_since(base), await workspace.changes_in_sight(base)
    if changes is None or shown is None:
        raise UsageError(f"the files cannot be compared with those of commit {change.commit[:12]}")
    compared, kept = set(changes.paths), workspace.reader(base)
    lost = [path for path in before.changed if encodable(path) not in compared and kept(path) is None]
    if lost := sorted(path for path in lost if PURE_CACHES.isdisjoint(path.split("/"))):
        before.missing.append(f"these files are not checked out, or lie among packages or data: {', '.join(lost)}")
    unseen = one_line(encodable("; ".join(before.missing)), 2_000)
    ignored = compared.difference(shown.paths).intersection(map(encodable, before.changed | before.untracked))
    if not (shown or ignored):
        raise UsageError(
            f"none of the change can be reviewed: {unseen}"
            if unseen
            else f"there is nothing to review: the files are as in commit {change.commit[:12]}. Check out the branch "
            "and give --base the one that it is to be merged into"
        )
    return change.model_copy(update={"unseen": unseen, "ignored": tuple(sorted(ignored))}), base
