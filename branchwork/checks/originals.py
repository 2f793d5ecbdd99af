"""The files that the user's checks depend on: which of them a run has changed, and a copy that has the originals."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from branchwork.checks import protection
from branchwork.checks.checker import Checker
from branchwork.checks.reach import MOST_BYTES, NAMED_AS_A_CHECK, read_start
from branchwork.checks.scripts import runs_tests, scripts_run_by
from branchwork.checks.tool_settings import is_shared
from branchwork.config import disk
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.errors import JournalError
from branchwork.workspace.workspace import Copy

_CAN_FAIL = re.compile(rb"\b(assert|expect|raise\b|throw\b|exit\b)")
_ASSERTION = re.compile(rb"\b(?:assert|raise (?:AssertionError|SystemExit)\b).*\S")
_SKIP = re.compile(rb"(?i)\b\w*(skip|xfail|expectedFailure)|\bx(it|describe|test)\(|\.only\(|#\[ignore|@Disabled")
_EXIT_ON_IMPORT = re.compile(
    rb"^(?![\s#]|def |.*(?:__name__|require\.main|=>|function)).*\b(?:(?:exit|quit)\(|raise SystemExit)|\bos\._exit\(",
    re.MULTILINE,
)
_CONFIGURATION = ("configuration", "settings", "shadow")


@dataclass(frozen=True)
class Trials:
    """Runs checks in copies where some files are as they were. `run` gives their failure, or "" if they pass.

    `before` are the fingerprints from the start, and `altered` the files that differ from those, with their roles.
    """

    checker: Checker
    before: Mapping[str, str]
    altered: Mapping[str, str]
    run: Callable[[Copy], Awaitable[str]]

    async def without(self, paths: Collection[str]) -> str:
        """With the run's changes to these files taken back."""

        async def put_back(copy: Copy) -> None:
            if there_before := [path for path in paths if path in self.before or is_shared(path)]:
                await copy.put_back(self._start(), there_before)
            for path in set(paths).difference(there_before):
                disk.remove(copy.folder.root / path)

        return await self._after(put_back)

    async def with_only(self, paths: Collection[str]) -> str:
        """With all the run's other changes taken back."""

        async def put_back(copy: Copy) -> None:
            if (changes := await self.checker.workspace.changes_since(self._start())) is None:
                raise JournalError("what the run changed cannot be told")
            if others := {*changes.created, *changes.changed, *changes.deleted}.difference(paths):
                await copy.put_back(self._start(), others)

        return await self._after(put_back)

    async def configuration_decides(self, only_new_tests: bool, runs_the_tests: bool) -> bool:
        """Whether a check that fails with all the originals owes its passing to the run's configuration.

        A tool's first settings, as a new project needs, count only if they are enough with none of the work.
        """
        lenient = only_new_tests or not runs_the_tests
        first = [path for path, role in self.altered.items() if role == "settings" and path not in self.before]
        first = first if lenient else []
        others = [path for path in self.altered if path not in configuration(self.altered) or path in first]
        if not only_new_tests and len(others) < len(self.altered) and not (others and await self.without(others)):
            return True
        if not first or not await self.without(first) or await self.with_only(first):
            return False
        return not only_new_tests or bool(await self.with_only(()))

    async def _after(self, put_back: Callable[[Copy], Awaitable[None]]) -> str:
        try:
            with closing(await self.checker.workspace.copy()) as copy:
                await put_back(copy)
                return await self.run(copy)
        except (JournalError, OSError) as error:
            return f"They could not be run with the original files: {error}"

    def _start(self) -> str:
        if not (snapshot := self.checker.state.snapshots_before.get(ROOT)):
            raise JournalError("no snapshot has them")
        return snapshot


async def altered(checker: Checker, held_out: bool = False) -> tuple[dict[str, str], dict[str, str]]:
    """The fingerprints from the start, and each file that differs, with its role. The work itself is left out."""

    def find() -> tuple[dict[str, str], dict[str, str]]:
        before, now = protection.then_and_now(checker.state.start, checker.workspace.folder.root, held_out)
        roles, hidden = protection.altered(before, now), tuple(f"{each}/" for each in checker.state.start.hidden)
        shown = ((path, role) for path, role in roles.items() if not f"{path}/".startswith(hidden))
        return before, {path: role for path, role in shown if not _is_the_work(checker, path, role)}

    return await asyncio.to_thread(find)


def rewritten_checks(checker: Checker, roles: Mapping[str, str]) -> list[str]:
    """The scripts that are a person's check itself, and that the goal gave no leave to change so."""

    def is_rewritten(path: str) -> bool:
        before, now = _versions(checker, path)
        is_check = NAMED_AS_A_CHECK.search(path) and not protection.is_test(path)
        asked = _goal_names(checker.state, path) and _ways_to_fail(now) >= _ways_to_fail(before or b"")
        return not now.strip() or bool(is_check and not asked)

    cut_short = [path for path, role in roles.items() if role == "module" and _exits_anew(*_versions(checker, path))]
    return [*(path for path, role in roles.items() if role == "script" and is_rewritten(path)), *cut_short]


def ask_less(checker: Checker, paths: Collection[str]) -> bool:
    """Whether these files together have fewer ways to fail than they had, or more skipped tests."""
    versions = [_versions(checker, path) for path in paths]
    before, now = b"\n".join(each or b"" for each, _ in versions), b"\n".join(each for _, each in versions)
    return _ways_to_fail(now) < _ways_to_fail(before) or len(_SKIP.findall(now)) > len(_SKIP.findall(before))


def _is_the_work(checker: Checker, path: str, role: str) -> bool:
    """A program that a check runs is, if the goal is about it. What it uses in turn is, unless that was weakened."""
    if role == "shadow":
        return _goal_names(checker.state, re.sub(r"/__\w+__\.py$", "", path))
    if role in ("helper", "module"):
        before, now = _versions(checker, path)
        return before is None or (
            _keeps_assertions(before, now) and not (role == "module" and _exits_anew(before, now))
        )
    if role != "script" or NAMED_AS_A_CHECK.search(path) or not _goal_names(checker.state, path):
        return False
    before, now = _versions(checker, path)
    if before is None or not now.strip() or _ways_to_fail(now) < _ways_to_fail(before):
        return False
    return _keeps_assertions(before, now)


def _keeps_assertions(before: bytes, now: bytes) -> bool:
    return set(_ASSERTION.findall(before)) <= set(_ASSERTION.findall(now))


def _exits_anew(before: bytes | None, now: bytes) -> bool:
    """A module that ends the process as it is imported keeps the rest of a check from running."""
    return len(_EXIT_ON_IMPORT.findall(now)) > len(_EXIT_ON_IMPORT.findall(before or b""))


def _versions(checker: Checker, path: str) -> tuple[bytes | None, bytes]:
    """At the start, if a snapshot has it, and now."""
    before = checker.workspace.reader(checker.state.snapshots_before.get(ROOT))(path)
    return before and before[:MOST_BYTES], read_start(checker.workspace.folder.root, path) or b""


def _ways_to_fail(script: bytes) -> int:
    return len(_CAN_FAIL.findall(script))


def _goal_names(state: RunState, path: str) -> bool:
    def goals(specs: Sequence[SubtaskSpec]) -> Iterator[str]:
        for spec in specs:
            yield from (spec.goal, *goals(spec.subtasks))

    said = [state.start.goal, *goals(state.start.subtasks), *state.steering]
    return any(re.search(rf"(?<![\w-]){re.escape(os.path.basename(path))}\b", text) for text in said)


def runs_only_new_tests(checker: Checker, command: str, before: Mapping[str, str]) -> bool:
    """Then the run wrote all that it runs, and there is no original for the configuration to get round."""
    root = checker.workspace.folder.root
    named = [path for path in scripts_run_by(command, root) if (root / path).exists()]
    if named:
        return not any(path in before for path in named)
    return runs_tests(command) and not any(known.startswith("test:") for known in before.values())


def configuration(roles: Mapping[str, str]) -> list[str]:
    return [path for path, role in roles.items() if role in _CONFIGURATION]


def are_required(checker: Checker) -> bool:
    """Whether the person has said already that the checks must pass with the original test configuration."""
    return bool(checker.settings.protect or checker.settings.protect_existing)


def only_with(paths: Collection[str]) -> str:
    what = "the test configuration" if all(map(protection.is_configuration, paths)) else "the checks themselves"
    return f"only with the run's changes to {what} ({one_line(', '.join(paths), 300)})"
