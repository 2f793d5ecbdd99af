"""Running checks for a run: with the user's consent, within their time, and with the protected files intact."""

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field
from functools import partial

from branchwork.checks import protection
from branchwork.checks.added_kinds import Kinds
from branchwork.checks.functions import CheckContext, Functions, names_in, passes
from branchwork.checks.kinds import verdict_of
from branchwork.checks.passes import Passes
from branchwork.checks.proof_files import laid_out, needed_by
from branchwork.checks.values import BadValue, as_json
from branchwork.config.settings import Settings
from branchwork.data_structure.plan import ANSWER_FILE, AddedCheck, FunctionCheck, Milestone
from branchwork.data_structure.questions import AskPerson, Pause, approval
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.writing import Writing


class ProtectedChanged(Exception):
    """A protected file differs. The run ends at once, since nothing that it did afterwards could be trusted."""


@dataclass(frozen=True)
class Checker:
    state: RunState
    settings: Settings
    workspace: Workspace
    ask: AskPerson
    warn: Callable[[str], None]
    functions: Functions
    kinds: Kinds
    passed: Passes = field(default_factory=Passes)

    async def check(self, task: Subtask, milestones: Mapping[int, Milestone], result: str) -> dict[int, Verdict]:
        await self.require_protection()
        verdicts = {place: await self.verdict(task, milestone, result) for place, milestone in milestones.items()}
        await self.require_protection()
        return verdicts

    async def verdict(self, task: Subtask, milestone: Milestone, result: str, at: Workspace | None = None) -> Verdict:
        """`at` is a copy to run it in."""
        own = milestone.run is not None and self._is_the_users(milestone.run)
        if milestone.run and not own and (refused := await self._consent(task, milestone.run)):
            return Verdict(outcome="failed", evidence=refused)
        for check in (each for each in milestone.checks if isinstance(each, AddedCheck)):
            if (
                self.settings.approve
                and not self._is_pinned(check)
                and (refused := await self._consent(task, str(check)))
            ):
                return Verdict(outcome="failed", evidence=refused)
        at = at or self.workspace
        call = partial(self._call, task, result, at)

        async def run() -> Verdict:
            pace, limit = self.workspace.sandbox.pace, self.settings.check_timeout
            seconds = limit if own else pace.seconds_for_a_models_check(limit)
            with laid_out(at.folder.root, self.state.proof_files, milestone.run):
                verdict = await verdict_of(milestone, at, result, limit, call, seconds)
            pace.has_timed_a_check |= own
            return verdict

        if not milestone.run or len(milestone.checks) > 1:
            return await run()
        return await self.passed.verdict(self._key(milestone.run, result), at, run)

    def _key(self, command: str, result: str) -> Hashable:
        """A person's command may read the answer without saying so."""
        helpers = needed_by([command], self.state.proof_files)
        reads = self._is_the_users(command) or any(ANSWER_FILE in text for text in (command, *helpers.values()))
        return command, result if reads else "", tuple(helpers.items())

    async def _call(
        self, task: Subtask, result: str, at: Workspace, check: FunctionCheck | AddedCheck
    ) -> tuple[bool, str]:
        start, seconds, name = self.state.start, self.settings.check_timeout, check.name
        if isinstance(check, AddedCheck) and name not in self.kinds:
            raise Pause("worker", f"the kind of check {name} is not loaded; resume with the plugin that adds it")
        if isinstance(check, FunctionCheck) and name not in self.functions:
            if name in names_in((*start.milestones, *start.each_subtask), start.subtasks):
                raise Pause("worker", f"this process lacks the Python check {name}; resume from the program with it")
            return False, f"There is no Python check called {name}. Give this milestone a command in run instead."
        try:
            schema = self.state.tree.returns(task)
            value = json.loads(as_json(result, schema)) if schema else None
            context = CheckContext(at.folder.root, result, value, self.state.tree.item(task))
            async with at.writing(task.id, Writing("check")):
                if isinstance(check, AddedCheck):
                    return await self.kinds[name].passes(json.loads(check.arguments), context, seconds)
                return await passes(self.functions[name], context, seconds)
        except BadValue as error:
            return False, str(error)
        finally:
            at.touch()

    async def prove(self, task: Subtask, claims: Sequence[Requirement], result: str) -> list[Requirement]:
        """Run the command of each claim, in its own copy. Its exit code says whether it is met, whatever was said."""
        tested, passed = [], await self.known_to_pass([claim.run for claim in claims], result)
        for claim in claims:
            if claim.run in passed:
                tested.append(claim.model_copy(update={"met": True, "output": passed[claim.run]}))
                continue
            async with self.scratch(needed=bool(claim.run)) as copy:
                tested.append(await self.tested(task, claim, result, copy))
        return tested

    async def known_to_pass(self, commands: Sequence[str | None], result: str) -> dict[str | None, str]:
        """The output of those that have passed on the files as they are, and so need no copy."""
        keys = {command: self._key(command, result) for command in commands if command}
        known = await self.passed.for_new_copies(list(keys.values()), self.workspace)
        return {command: known[key].evidence for command, key in keys.items() if key in known}

    async def tested(self, task: Subtask, claim: Requirement, result: str, at: Workspace) -> Requirement:
        if not claim.run:
            return claim
        ran = await self.verdict(task, Milestone(description=claim.run, run=claim.run), result, at)
        return claim.model_copy(update={"met": ran.outcome == "checked", "output": ran.evidence})

    @asynccontextmanager
    async def scratch(self, needed: bool = True) -> AsyncIterator[Workspace]:
        """A throwaway copy, so that a check leaves nothing behind. It is not `needed` where no code runs."""
        if not needed:
            yield self.workspace
            return
        with closing(await self.workspace.copy()) as copy:
            yield copy

    async def require_protection(self) -> None:
        protected, root = self.state.protected, self.workspace.folder.root
        if protected and (changed := await asyncio.to_thread(protection.changed, root, protected)):
            raise ProtectedChanged(f"a protected path was changed: {', '.join(changed)}. `branchwork undo` restores it")

    def _is_the_users(self, command: str) -> bool:
        tasks = self.state.tree.tasks.values()
        start = self.state.start
        given = [*start.holdout, *(each.milestone.run for each in start.inherited if each.kind != "proof")]
        return command in given or any(own.run == command for each in tasks for own in each.pinned)

    def _is_pinned(self, check: AddedCheck) -> bool:
        given = (own for task in self.state.tree.tasks.values() for own in task.pinned)
        return any(check in each.checks for each in (*given, *(each.milestone for each in self.state.start.inherited)))

    async def _consent(self, task: Subtask, command: str) -> str | None:
        """A check that a model wrote is a command like any other, so it needs the same approval, once."""
        if not self.settings.approve and self.workspace.sandbox.kind != "unavailable":
            return None
        key = f"check-{hashlib.sha256(command.encode()).hexdigest()[:16]}"
        return await approval(self.ask, task.id, key, f"check: {command}")
