"""What has become of a run's commits, once a person has rebased, squashed or merged its branch."""

import re
from collections.abc import Iterator

from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.workspace.branches.git import Git
from branchwork.workspace.branches.worktree import Worktree

TRAILER = "Branchwork-Subtask"


def subtasks_in(message: str, run: str) -> Iterator[tuple[str, bool]]:
    """Each that the trailers name, and whether the commit takes its work back."""
    for task, undone in re.findall(rf"^{TRAILER}: {run} (\S+)( undone)?$", message, re.MULTILINE):
        yield task, bool(undone)


def moved_to(state: RunState, tip: str) -> list[ev.Event]:
    """A commit that was rewritten is known by its trailer."""
    assert state.start.branch
    git, found = Worktree(state.start.branch).repository, dict[tuple[str, bool], list[str]]()
    entries = git.listed("log", "--ignore-missing", "--format=%H%n%B", tip, f"^{state.start.branch.base}", "--")
    for entry in entries:
        for subtask in subtasks_in(entry, state.id):
            found.setdefault(subtask, []).append(entry.partition("\n")[0])
    renamed, lost, there = {}, [], {entry.partition("\n")[0] for entry in entries}
    for each in state.branch.commits:
        alike = found.get((each.task, each.undoes))
        now = alike.pop() if alike else None
        if each.id not in there and now:
            renamed[each.id] = now
        elif each.id not in there:
            lost.append(f"{each.id[:12]} (subtask {each.task})")
    text = f"these commits are no longer on the branch, so their work may be gone from it: {', '.join(lost)}"
    warned = [ev.Warned(text=text, about_checks=True)] if lost and text not in state.warnings else []
    return [ev.BranchMoved(commit=tip, renamed=renamed), *warned]


def is_merged(git: Git, tip: str, into: str) -> bool:
    """Whether the commit `into` has all the changes of `tip`: as they are, rebased, or squashed into one."""
    if (base := git.ask("merge-base", tip, into)) in ("", tip):
        return bool(base)
    squashed = git("commit-tree", "--no-gpg-sign", "-p", base, "-m", "squashed", f"{tip}^{{tree}}")
    # `cherry` passes over merges, and a merge may hold changes of its own.
    forms = [squashed] if git("rev-list", "--merges", f"{base}..{tip}") else [squashed, tip]
    return any("+" not in git("cherry", into, each) for each in forms)
