"""A change that someone made in a git repository: where it starts, and what they said of it."""

from dataclasses import dataclass
from pathlib import Path

from branchwork.data_structure.text import one_line
from branchwork.errors import BranchError, UsageError
from branchwork.workspace.branches.git import Git
from branchwork.workspace.sandbox.git import git_program

MOST_COMMITS = 200


@dataclass(frozen=True)
class GitChange:
    """All that differs from the `commit` now, committed or not. Its oldest message is first."""

    commit: str
    messages: str


def change_since(root: Path, base: str | None) -> GitChange:
    """From where HEAD left `base` or, with none, from HEAD. Raises UsageError."""
    if base is not None and not base.strip():
        raise UsageError("--base is empty: give a branch or a commit, or leave it out to review uncommitted work")
    if not git_program(root):
        raise UsageError("a review needs git, and there is none on PATH")
    git = Git(root)

    def told(fault: str, *words: str) -> str:
        try:
            return git(*words).strip()
        except BranchError as error:
            raise UsageError(f"{fault} ({error})") from error

    told(f"{root} is in no git repository, so there is no change to review", "rev-parse", "--git-dir")
    head = told("the repository has no commit to compare with", "rev-parse", "--verify", "HEAD")
    if base is None:
        return GitChange(head, "")
    unknown = f"--base {one_line(base, 100)} names no commit here; it may have to be fetched, or written origin/NAME"
    if "\0" in base:
        raise UsageError("--base holds a NUL character, which no name of a commit does")
    start = told(unknown, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}")
    heads = [head, *filter(None, [git.commit_of("MERGE_HEAD")])]  # The files of a merge in progress are of both.
    apart = f"HEAD and {one_line(base, 100)} have no commit in common here; in a shallow clone, fetch more history"
    commit = told(apart, "merge-base", start, *heads)
    log = ("log", "--reverse", "--no-merges", f"-{MOST_COMMITS}", "--format=%B", *heads, f"^{start}", "--", ".")
    return GitChange(commit, told("the commit messages cannot be read", *log))
