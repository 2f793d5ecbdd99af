"""What a run on a branch does with a subtask's work: a commit once it is verified, and otherwise it is set aside."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from branchwork.agents.context import Events
from branchwork.checks.checker import Checker
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, encodable, one_line
from branchwork.errors import JournalError
from branchwork.journal.log import Log
from branchwork.journal.undo import what_was_asked
from branchwork.workflow.abandoning import must_finish
from branchwork.workflow.branching import catch_up, worktree_of
from branchwork.workflow.schedule import Step
from branchwork.workflow.ticks import Ticks
from branchwork.workspace.branches import hooks
from branchwork.workspace.branches.rewritten import TRAILER
from branchwork.workspace.branches.style import Style, wrapped
from branchwork.workspace.branches.unfinished import unmark
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.writing import Writing

_EVIDENCE = 4_000
_MOST_LISTED = 20
_APART = (
    "Your work cannot be committed, since it is partly in another repository: {}. Leave submodules as they were. "
    "In a new folder, remove the .git, or have .gitignore name the folder."
)
_UNCOVERED = (
    "Your change to .gitignore would commit files that the user keeps out of the repository: {}. Have git ignore them "
    "again."
)
_SHOWN = {"checked": "checked", "judged": "judged by a model", "unproven": "passes, as it did before"}


class Commits:
    """The branch moves before the journal says so. After a kill between the two, `catch_up` knows the commit again."""

    def __init__(self, log: Log, workspace: Workspace, ticks: Ticks | None) -> None:
        self._log, self._state, self._workspace = log, log.state, workspace
        self._worktree, self._ticks = worktree_of(log.state), ticks
        unmark(self._worktree.root.parent)

    async def before(self, step: Step, task: Subtask) -> None:
        """As work starts, git in the worktree must show the branch, which an undo or a person may have moved."""
        starts = step.action == "execute" and not task.attempt and not task.in_copy
        if starts and not hooks.is_in_step(self._worktree, self._state.branch.tip):
            await self._bring_in_step(self._state.branch.tip)

    async def after(self, step: Step, task: Subtask, events: Events, checker: Checker) -> Events:
        """If the events say that the subtask is done, its work is committed first, or else it is not done."""
        if step.action == "baseline":  # What the user's checks leave behind is no subtask's work.
            try:  # The hook is tried too, for the sandbox's sake.
                await self._refusal_by_hook(self._state.branch.tip, checker)
            finally:
                await asyncio.to_thread(self._worktree.stage, self._state.branch.tip)
                await self._clear(ROOT, step.action)
        done = next((event for event in events if isinstance(event, ev.TaskDone)), None)
        if not done or done.task != self._state.branch.holder:
            if done and done.task == ROOT and (paths := await asyncio.to_thread(self._left_over)):
                names = one_line(", ".join(paths), 300)
                self._log.warn(f"changed in the worktree by no subtask, and so not on the branch: {names}")
            if done and self._ticks and self._ticks.belongs_in_commit(done.task):
                with self._unticked_if_stopped(task):
                    await self._commit_tick(task, done.result, self._ticks)
            return events
        with self._unticked_if_stopped(task):
            refusal = await self._commit(task, done.result, checker)
        if refusal:
            self._tick(task, False)
            failure = ev.TaskFailed if task.status == "split" else ev.AttemptFailed
            return [failure(task=task.id, evidence=refusal) if event is done else event for event in events]
        return events

    @contextmanager
    def _unticked_if_stopped(self, task: Subtask) -> Iterator[None]:
        """A box is ticked ahead of its commit, which may then never be made."""
        try:
            yield
        except (Exception, asyncio.CancelledError):
            with suppress(JournalError):
                self._log.confirm()  # Another worker may be committing it by now.
                self._tick(task, task.id in self._state.branch.by_task)
            raise

    async def _commit(self, task: Subtask, result: str, checker: Checker) -> str:
        """Gives the evidence against the work, if it cannot be committed."""
        worktree, state = self._worktree, self._state
        tip = await self._tip()
        if self._ticks and state.start.task_list and state.start.task_list.committed:
            path = self._ticks.file.relative_to(worktree.root).as_posix()
            self._ticks.keep_to(await asyncio.to_thread(worktree.repository.ask, "show", f"{tip}:{path}"), task.id)
        self._tick(task, True)
        tree = verified = await asyncio.to_thread(worktree.stage, tip)
        if apart := await asyncio.to_thread(worktree.out_of_reach, tip):
            return _APART.format(one_line(", ".join(apart), 300))
        if uncovered := await asyncio.to_thread(worktree.uncovered, tip, tree, what_was_asked(state)):
            return _UNCOVERED.format(one_line(", ".join(uncovered), 1_000))
        changes = await asyncio.to_thread(worktree.changed, tip, tree)
        if changes and hooks.find_hook(worktree, "pre-commit"):
            refusal = await self._refusal_by_hook(tree, checker)
            tree = await asyncio.to_thread(worktree.stage, tip)
            if refusal and tree != verified:  # Many formatters refuse what they have just mended.
                refusal = await self._refusal_by_hook(tree, checker)
                tree = await asyncio.to_thread(worktree.stage, tip)
            if refusal:
                return refusal
            await checker.require_protection()
        if (state.branch.disturbed or tree != verified) and (broken := await self._broken(task, result, checker)):
            cause = "the pre-commit hook changed files" if tree != verified else "others changed files or the branch"
            return f"Your work passed, but not after {cause}:\n{broken}"
        await self._put_on_branch(task, result, tip, tree)
        return ""

    async def _refusal_by_hook(self, tree: str, checker: Checker) -> str:
        """A hook that the sandbox hinders would refuse every subtask, so the run pauses for that, once."""
        state = self._state
        if not (hook := hooks.find_hook(self._worktree, "pre-commit")):
            return ""
        command = hooks.pre_commit(self._worktree, hook, state.branch.tip, tree)
        ran = await self._workspace.run(command, timeout=checker.settings.check_timeout)
        if not ran.exit_code:
            return ""
        if not state.branch.commits and (obstacle := self._workspace.sandbox.obstacle_in(ran.output)):
            cause = f"the pre-commit hook seems to fail for the sandbox's sake: {obstacle}"
            if state.turn == state.start.seq:
                raise Pause("sandbox", f"{cause}. Resume with that flag, or as it is to go on")
            self._log.warn(cause)
        late = "\n[it timed out; --check-timeout raises the limit]" if ran.timed_out else ""
        return f"The repository's pre-commit hook refused the commit:\n{clip(ran.output, _EVIDENCE)}{late}"

    async def _commit_tick(self, task: Subtask, result: str, ticks: Ticks) -> None:
        """The work of an item with parts is in their commits. It is verified after them, so its tick comes alone."""
        tip, path = await self._tip(), ticks.file.relative_to(self._worktree.root).as_posix()
        ticks.set(task.id, True)
        await self._put_on_branch(task, result, tip, await asyncio.to_thread(self._worktree.stage, tip, [path]))

    def _tick(self, task: Subtask, ticked: bool) -> None:
        if self._ticks and self._ticks.belongs_in_commit(task.id):
            self._ticks.set(task.id, ticked)

    async def _tip(self) -> str:
        """Where the next commit goes."""
        await asyncio.to_thread(self._worktree.require_free)
        self._log.record(*await asyncio.to_thread(catch_up, self._state))
        self._workspace.touch()
        return self._state.branch.tip

    async def _put_on_branch(self, task: Subtask, result: str, tip: str, tree: str) -> None:
        worktree = self._worktree
        if paths := await asyncio.to_thread(worktree.changed, tip, tree):
            message = await self._message(task, result, paths)
            commit, unsigned = await asyncio.to_thread(worktree.signed_commit, tree, tip, message)
            if unsigned:
                self._log.warn(f"a commit could not be signed, so it is unsigned: {unsigned}")
            must_finish()
            self._log.confirm()
            await asyncio.to_thread(worktree.move, commit, tip)
            self._log.record(ev.Committed(task=task.id, commit=commit, subject=message.partition("\n")[0]))
        await self._bring_in_step(self._state.branch.tip)

    async def _broken(self, task: Subtask, result: str, checker: Checker) -> str:
        """The files are no longer those that were verified, so its checks run once more."""
        for milestone in (each for each in task.milestones if each.by_code):
            if (verdict := await checker.verdict(task, milestone, result)).outcome == "failed":
                return f"{milestone.describe()}\n{verdict.evidence}"
        return ""

    async def _message(self, task: Subtask, result: str, paths: Sequence[str]) -> str:
        worktree, branch = self._worktree, self._worktree.branch
        style = await asyncio.to_thread(Style.of, worktree.repository, branch.base)
        trailer = f"{TRAILER}: {self._state.id} {task.id}"
        parts = (
            style.subject(task.goal.strip().partition("\n")[0] if task.id == ROOT else task.name, paths),
            wrapped(one_line(result, 1_000)),
            _verified(self._state, task),
            trailer + f"\nSigned-off-by: {branch.user} <{branch.email}>" * style.signed_off,
        )
        message = encodable(self._workspace.secrets.hide("\n\n".join(filter(None, parts)))) + "\n"
        if not (hook := hooks.find_hook(worktree, "commit-msg")):
            return message
        ran = await self._workspace.run(hooks.commit_msg(worktree, hook), files={"MESSAGE": message})
        if ran.exit_code:  # The worker did not write the message, so another attempt would not help.
            self._log.warn(
                f"the commit-msg hook wants subtask {task.id}'s commit reworded: {one_line(ran.output, 300)}"
            )
        return ran.output.strip() + "\n" if not ran.exit_code and trailer in ran.output else message

    async def set_aside(self, task: Subtask) -> Events:
        """Keep what the subtask has left in the worktree under a ref of its own, and go back to the last commit."""
        worktree, state, tip = self._worktree, self._state, self._state.branch.tip
        self._workspace.sandbox.end_background(task.worker)
        earlier = sum(each.task == task.id for each in state.branch.set_aside)
        ref = f"refs/branchwork/{state.id}/{task.id}{f'-{earlier + 1}' if earlier else ''}"

        def keep() -> str:
            """After a kill the ref may be there already, with more than the worktree still has."""
            tree, commit = worktree.stage(tip), worktree.repository.commit_of(ref)
            if not commit and worktree.changed(tip, tree):
                message = f"Unverified: {one_line(task.name, 60)}\n\n{wrapped(clip(task.failure, 1_000))}\n"
                worktree.set_ref(ref, commit := worktree.commit(tree, tip, encodable(message)))
            return commit

        commit = await asyncio.to_thread(keep)
        await self._clear(task.id, f"{task.id}-{task.attempts}")
        if not commit:
            return [ev.WorkSetAside(task=task.id)]
        note = (
            "Its changes were set aside, so the files are as they were before it. To build on them, bring them back "
            f"with: git show --binary {commit[:12]} | git apply"
        )
        return [ev.WorkSetAside(task=task.id, ref=ref, note=note)]

    async def _clear(self, task: str, name: str) -> None:
        must_finish()
        tip = self._state.branch.tip
        try:
            async with self._workspace.writing(task, Writing("tool")):
                moved = await asyncio.to_thread(self._worktree.move_out, tip, name)
                uncovered = await asyncio.to_thread(self._worktree.go_back, tip, name)
        finally:
            self._workspace.touch()
        if moved and task != ROOT:
            self._log.warn(f"what subtask {task} did in a submodule or in a new repository is kept in {moved}")
        if uncovered and task != ROOT:
            self._log.warn(f"the files that subtask {task} had git ignore are kept in {uncovered}")
        await self._bring_in_step(tip)

    def _left_over(self) -> list[str]:
        tip = self._state.branch.tip
        return self._worktree.changed(tip, self._worktree.stage(tip))

    async def _bring_in_step(self, tip: str) -> None:
        """A failure costs the models a true `git status`, and the branch nothing."""
        await self._workspace.sandbox.run(hooks.in_step(self._worktree, tip))


def _verified(state: RunState, task: Subtask) -> str:
    lines = []
    for milestone, verdict in task.outcomes:
        if verdict.outcome in _SHOWN:
            lines.append(f"{_SHOWN[verdict.outcome]}: {one_line(milestone.describe(), 300)}")
    lines += (f"Found and fixed: {one_line(each.description, 300)}" for each in state.findings_of(task, "fixed"))
    lines += (f"{_SHOWN[each.outcome]}: {one_line(each.description, 300)}" for each in task.hunt.proofs)
    more = [f"and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
    return "\n".join(["Verified:", *(wrapped(line, "- ") for line in (*lines[:_MOST_LISTED], *more))]) if lines else ""
