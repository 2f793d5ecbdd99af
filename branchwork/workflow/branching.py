"""Putting a run on its branch, when it starts and whenever it goes on, and keeping the branch and the run in step."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from secrets import token_hex
from typing import Any

from branchwork.checks import held_out
from branchwork.config.sources import Loaded, load_settings
from branchwork.data_structure.branch import BRANCHES, Branch
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.errors import BranchError, BranchworkError
from branchwork.journal.records import Records
from branchwork.workflow.follow_up import find_earlier
from branchwork.workflow.options import Options
from branchwork.workspace.branches.making import make_worktree, plan_branch, uncommitted
from branchwork.workspace.branches.rewritten import TRAILER, is_merged, moved_to, subtasks_in
from branchwork.workspace.branches.style import Style
from branchwork.workspace.branches.unfinished import marked
from branchwork.workspace.branches.worktree import Worktree
from branchwork.workspace.files.folder import Folder


@asynccontextmanager
async def new_branch(loaded: Loaded, options: Options, run_id: str) -> AsyncIterator[tuple[Loaded, Options]]:
    """The settings and options with which a new run works in its worktree, if it is to have a branch.

    A follow-up stays on the earlier run's branch. If the run is never stored, nothing is left of all this.
    """
    settings = loaded.settings
    before = find_earlier(options.after, settings) if options.after is not None else None
    earlier = before.start.branch if before else None
    if earlier and Path(earlier.checkout) != settings.workspace.resolve():
        earlier = None
    if earlier and not Worktree(earlier).tip():
        options.notify(f"The branch {earlier.name} is gone, so this run starts from what you have checked out.")
        earlier = None
    if (name := earlier.name if earlier and options.branch is None else options.branch) is None:
        yield loaded, options
        return
    checkout, place = Folder(settings.workspace, settings.home).root, settings.home.resolve() / BRANCHES / run_id
    branch = await asyncio.to_thread(
        plan_branch, name, checkout, place, f"refs/heads/{earlier.name}" if earlier else ""
    )
    worktree = Worktree(branch)
    worktree.require_free()
    with Records(settings.home, settings.journal) as records, marked(place):
        require_no_other_run(records, branch, run_id)
        notices = []
        if (existed := worktree.tip()) and not earlier:
            base, notice = await asyncio.to_thread(_start_of_another_run, worktree, existed)
            branch, notices = branch.model_copy(update={"base": base}), [notice]
        if branch.base != existed:
            worktree.move(branch.base, existed, anew=True)
        try:
            hidden = held_out.files_to_hide(checkout, settings.holdout, ()) + list(
                before.start.hidden if before else ()
            )
            making = asyncio.ensure_future(asyncio.to_thread(_make, branch, earlier, hidden, options))
            try:
                branch = await asyncio.shield(making)
            finally:
                await asyncio.wait([making])  # A thread cannot be cancelled, and must not write after the cleaning up.
            if not earlier and (left_out := await asyncio.to_thread(uncommitted, branch)):
                notices.append(f"the branch {name} leaves out your uncommitted changes: {left_out}")
            branch = branch.model_copy(update={"notices": tuple(notices), "onto": (earlier or branch).onto})
            yield in_worktree(loaded, branch), replace(options, after=before.id if before else None, on_branch=branch)
        finally:
            with suppress(BranchworkError):
                if not records.journal.runs(prefix=run_id, limit=1):
                    shutil.rmtree(place, ignore_errors=True)
                    if not existed:
                        worktree.repository("update-ref", "-d", worktree.ref, branch.base)
                    elif branch.base != existed:
                        worktree.move(existed, branch.base)


def _start_of_another_run(worktree: Worktree, tip: str) -> tuple[str, str]:
    """Where it starts on a branch that exists, and the words for that. One that a person made is where they want it."""
    git, name = worktree.repository, worktree.branch.name
    head, yours = git.commit_of("HEAD") or tip, worktree.branch.onto or "HEAD"
    goes_on = f"the branch {name} exists, so the run goes on from its last commit"
    if not (behind := int(git("rev-list", "--count", f"{tip}..{head}"))):
        return tip, goes_on
    if worktree.was_made_by_a_run() and is_merged(git, tip, head):
        return head, f"{yours} has all that the branch {name} had at {tip[:12]}, so that starts anew from {yours}"
    return tip, f"{goes_on}, which lacks {behind:,} of the commits of {yours}"


def _make(branch: Branch, earlier: Branch | None, hidden: list[str], options: Options) -> Branch:
    """What an earlier run has installed is in its worktree. Held-out checks need their files, committed or not."""
    source = earlier.worktree if earlier and Path(earlier.worktree).is_dir() else branch.top
    made = make_worktree(branch, Path(source), _from_top(branch, hidden), options.notify)
    if not workspace_in(made).is_dir():
        raise BranchError(f"{branch.checkout} is not in the commit that the branch starts from; commit it first")
    return made


def require_no_other_run(records: Records, branch: Branch, own: str) -> None:
    for run in records.runs(Path(branch.checkout)):
        other = records.branch_of(run.id) if run.status == "running" and run.id != own else None
        if other and other.name == branch.name:
            raise BranchError(f"run {run.id} is working on the branch {branch.name}; wait for it, or pause it")


def workspace_in(branch: Branch) -> Path:
    """The user's workspace may be a folder within their repository."""
    return Path(branch.worktree) / Path(branch.checkout).relative_to(branch.top)


def in_worktree(loaded: Loaded, branch: Branch) -> Loaded:
    """Settings are read in the user's checkout, which they have trusted, and which holds their keys."""
    readable = tuple(dict.fromkeys((*loaded.settings.allow_read, *map(Path, branch.readable))))
    settings = loaded.settings.model_copy(update={"workspace": workspace_in(branch), "allow_read": readable})
    settings._stands_for = Path(branch.top), Path(branch.worktree)
    return replace(loaded, settings=settings)


def settings_of(state: RunState, flags: Mapping[str, Any], trust: bool = False) -> Loaded:
    """A stored run's settings, under these flags."""
    branch = state.start.branch
    if branch and not Path(branch.worktree).is_dir():
        raise BranchError(
            f"the worktree of run {state.id} is gone ({branch.worktree}); its commits are on the branch {branch.name}, "
            f"and `branchwork run --after {state.id}` goes on from them"
        )
    loaded = load_settings({**flags, "workspace": state.start.listed_in}, trust=trust, stored=state.settings)
    return in_worktree(loaded, branch) if branch else loaded


@contextmanager
def as_committed(state: RunState, loaded: Loaded) -> Iterator[Loaded]:
    """Settings for a throwaway worktree of the run's branch as it is now, unless they name another folder."""
    own = state.start.branch
    if not own or loaded.settings.workspace.resolve() != Path(own.checkout):
        yield loaded
        return
    place = loaded.settings.home.resolve() / BRANCHES / state.id / f".verify-{token_hex(4)}"
    fresh = {"base": Worktree(own).tip() or state.branch.tip, "worktree": str(place / Path(own.worktree).name)}
    try:
        yield in_worktree(loaded, _make(own.model_copy(update=fresh), own, list(state.start.hidden), Options()))
    finally:
        shutil.rmtree(place, ignore_errors=True)


def worktree_of(state: RunState) -> Worktree:
    assert state.start.branch
    return Worktree(state.start.branch, _from_top(state.start.branch, state.start.hidden))


def _from_top(branch: Branch, paths: Iterable[str]) -> list[str]:
    whole = (Path(branch.checkout, path) for path in paths)
    return [path.relative_to(branch.top).as_posix() for path in whole if path.is_relative_to(branch.top)]


def catch_up(state: RunState) -> list[ev.Event]:
    """Where the branch is not where the run left it, bring the worktree there. One that was deleted is made again."""
    if not state.start.branch:
        return []
    worktree, known = worktree_of(state), state.branch.tip
    if not (tip := worktree.tip()):
        worktree.move(tip := known, "")
    if tip == known:
        return []
    # The run may have been killed just after it made a commit, and the user may have added to that.
    first = worktree.repository.ask("rev-list", "--first-parent", "--reverse", f"{known}..{tip}").partition("\n")[0]
    parents, _, message = worktree.repository("log", "-1", "--format=%P%n%B", first or tip, "--").partition("\n")
    events: list[ev.Event] = []
    if parents == known and (own := next(subtasks_in(message, state.id), None)):
        events.append(ev.Committed(task=own[0], commit=first, subject=message.partition("\n")[0], undoes=own[1]))
        known = first
    if tip != known:
        # After a rebase, git may have pruned the commit. With no work in hand, the files stand for it.
        is_pruned = not (state.branch.holder or worktree.repository.commit_of(known))
        worktree.take_in(worktree.stage(tip) if is_pruned else known, tip)
        events += moved_to(state, tip)
    return events


@contextmanager
def undoing_on_branch(records: Records, state: RunState) -> Iterator[None]:
    """Around an undo or a revert, so that the branch loses what the worktree does."""

    def follow() -> None:
        if state.start.branch:
            worktree_of(state).require_free()
            with records.hold_run(state.id):
                records.catch_up(state)
                follow_branch(records, state)

    follow()  # What others have committed is then among the changes that an undo keeps.
    yield
    follow()


def follow_branch(records: Records, state: RunState) -> None:
    """For a run that is not at work: record what has become of its branch, and commit what an undo has taken back."""

    def record(*events: ev.Event) -> None:
        if events:
            records.journal.append(records.journal.lease(state.id), events)
            records.catch_up(state)

    if state.start.branch:
        require_no_other_run(records, state.start.branch, state.id)
    record(*catch_up(state))
    if state.branch.undo_due:
        record(*_commit_undo(state, state.branch.undo_due))


def _commit_undo(state: RunState, task: str) -> list[ev.Event]:
    """A new commit, since the old ones may have been pushed. It only changes files that the branch's commits did."""
    worktree, tip = worktree_of(state), state.branch.tip
    git = worktree.repository
    commits = [each.id for each in state.branch.commits if git.commit_of(each.id)]
    paths = {path for commit in commits for path in worktree.changed(f"{commit}^", commit)}
    paths.update(worktree.changed(worktree.branch.base, tip))
    tree = worktree.stage(tip, paths)
    if state.branch.holder:  # Its unfinished work may be in those files, so only what a commit has had goes in.
        versions = (worktree.branch.base, *commits)
        tree = worktree.stage(tip, paths - set.intersection(*(set(worktree.changed(each, tree)) for each in versions)))
    if not (changed := worktree.changed(tip, tree)):
        return []
    what = f"run {state.id}" if task == ROOT else f'"{state.tree[task].name}"'
    subject = Style.of(git, worktree.branch.base).subject(f"Revert {what}", changed)
    message = f"{subject}\n\nThe user asked for this. No check was run on it.\n\n{TRAILER}: {state.id} {task} undone\n"
    commit, _ = worktree.signed_commit(tree, tip, message)
    worktree.move(commit, tip)
    return [ev.Committed(task=task, commit=commit, subject=subject, undoes=True)]
