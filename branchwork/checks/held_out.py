"""Checks that no model sees: neither their commands, nor their files, nor their output."""

import asyncio
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from branchwork.checks import originals
from branchwork.checks.checker import Checker
from branchwork.checks.protection import TEST_DATA, is_test
from branchwork.checks.scripts import runs_tests, scripts_run_by
from branchwork.data_structure.inputs import Inherited
from branchwork.data_structure.run.events import RunStarted
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import one_line
from branchwork.data_structure.verdicts import Requirement, Verdict
from branchwork.workspace.sandbox.runner import Sandbox
from branchwork.workspace.workspace import Workspace

FAILED = (
    "A check that the user holds out failed. Its command and output are not shown, so read the goal again, and make "
    "the work right in general, not only for the visible checks."
)

_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;|&<>()=]+)""")
_KEPT_APART = re.compile(r"test|spec|check|hidden|held|holdout|secret|answer", re.IGNORECASE)


def files_to_hide(root: Path, commands: Sequence[str], said: Iterable[str]) -> list[str]:
    """The scripts that the commands run, and the tests and expected results that they name.

    What the user has `said` to the models is no secret, and may well be what they are to work on.
    """
    scripts = [script for command in commands for script in scripts_run_by(command, root)]
    inside = (path.relative_to(root).as_posix() for path in _named(root, commands) if root in path.parents)
    named = [path for path in inside if _KEPT_APART.search(path) or TEST_DATA.search(path)]
    words = {word.strip("./") for text in said for word in re.findall(r"[\w./-]+", text)}
    within = [path for path in dict.fromkeys([*scripts, *named]) if (root / path).exists() and path not in words]
    # Commands can read the rest of a repository that the workspace is a part of.
    repository = _repository(root)
    beside = (path for path in _outside(root, commands) if repository in path.parents and path.parent.name != "bin")
    return [*within, *map(str, beside)]


def commands_in(inherited: Iterable[Inherited]) -> list[str]:
    return [each.milestone.run for each in inherited if each.kind == "holdout" and each.milestone.run]


def resting_on_changes(state: RunState) -> list[tuple[str, Verdict]]:
    """The commands that pass only with the run's own tests or scripts. One that is `unproven` is for a person."""
    own = (
        (each.description, Verdict(outcome=each.outcome, evidence=each.evidence))
        for each in state.verification.held_out or ()
    )
    earlier = ((each.milestone.description, said) for each, said in state.inherited if each.kind == "holdout")
    return [(command, said) for command, said in (*own, *earlier) if said.evidence and said.outcome != "failed"]


def left_open(root: Path, earlier: RunStarted) -> set[str]:
    """What the held-out checks of an earlier run use, and it was free to write. That is the work, and no secret."""
    return set(files_to_hide(root, [*earlier.holdout, *commands_in(earlier.inherited)], ())).difference(earlier.hidden)


async def check_held_out(checker: Checker, commands: Sequence[str]) -> tuple[Requirement, ...]:
    async with checker.scratch() as copy:
        return await check_in(checker, copy, commands)


async def check_in(checker: Checker, copy: Workspace, commands: Sequence[str]) -> tuple[Requirement, ...]:
    """One fails if it owes its passing to the run's configuration, and is `unproven` if to weaker tests or scripts."""
    results = await _results_in(checker, copy, commands)
    before, altered = await originals.altered(checker, held_out=True)
    return tuple([await _unaided(checker, each, before, altered) if each.met and altered else each for each in results])


async def changed_tests(checker: Checker) -> list[str]:
    """Which of them a held-out check runs is not looked into, since that would tell models of its files."""
    changes = await checker.workspace.changes_since(checker.state.snapshots_before.get(ROOT))
    paths = (*changes.created, *changes.changed, *changes.deleted) if changes else ()
    return [path for path in paths if is_test(path) and path not in checker.state.start.hidden]


async def _unaided(
    checker: Checker, passed: Requirement, before: dict[str, str], altered: dict[str, str]
) -> Requirement:
    """No evaluator can be shown the two outcomes, so code tells tests that follow new behaviour from weakened ones."""

    async def run(copy: Workspace) -> str:
        (now,) = await _results_in(checker, copy, [command])
        return "" if now.met else now.output or "It failed."

    command = passed.description
    trials = originals.Trials(checker, before, altered, run)
    if not (failure := await trials.without(altered)):
        return passed
    is_inside = not _outside(checker.workspace.folder.root, [re.sub(r"\S*bin/\S+", "", command)])
    only_new = is_inside and originals.runs_only_new_tests(checker, command, before)
    if await trials.configuration_decides(only_new, runs_tests(command)):
        note = f"It passes {originals.only_with(originals.configuration(altered))}. Without:\n{failure}"
        return passed.model_copy(update={"met": False, "output": note})
    tests = [path for path in altered if path not in originals.configuration(altered)]
    if only_new or not tests:
        return passed
    # Tests that follow a change of behaviour passed before it, and in their new form fail without it.
    asks_less = await asyncio.to_thread(originals.ask_less, checker, tests)
    follows = not asks_less and not await trials.with_only(()) and bool(await trials.with_only(altered))
    evidence = f"passes only with the run's changes to {one_line(', '.join(tests), 300)}"
    return passed.model_copy(
        update={"unproven": not follows, "evidence": evidence, "output": f"With the originals:\n{failure}"}
    )


async def _results_in(checker: Checker, copy: Workspace, commands: Sequence[str]) -> tuple[Requirement, ...]:
    open_to(copy, checker.workspace.folder.root, commands)
    goal = checker.state.tree.root
    claims = [Requirement(description=command, met=True, run=command) for command in commands]
    return tuple([await checker.tested(goal, claim, goal.result, copy) for claim in claims])


def open_to(copy: Workspace, root: Path, commands: Sequence[str]) -> None:
    """In this copy of `root`, the hidden files are back, and what the commands name outside it can be read."""
    outside = _outside(root, commands)
    copy.sandbox.close()  # What commands can see is settled when the first of them starts.
    # A script may need the files beside it.
    copy.guard(
        (), (), [path.parent if path.is_file() and path.parent not in root.parents else path for path in outside]
    )


def missing_outside(root: Path, command: str) -> list[str]:
    """The paths outside the workspace that it names, and that this machine lacks."""
    words = ("".join(groups).partition("::")[0] for groups in _WORD.findall(command))
    paths = (word for word in words if re.fullmatch(r"(\.\.|~)?/[^*?$]+", word))
    return [path for path in paths if not os.path.exists(root / os.path.expanduser(path))]


def warnings(state: RunState, sandbox: Sandbox) -> list[str]:
    """Files in the workspace cannot always be kept from a model."""
    hidden, lines = one_line(", ".join(state.start.hidden), 300), []
    if state.start.holdout and sandbox.kind in ("none", "unavailable"):
        lines.append("with no sandbox, a command can read the held-out checks' files")
    elif hidden and not sandbox.backend.guards_files:
        lines.append(f"this sandbox cannot hide {hidden} from commands; keep held-out files outside the workspace")
    elif hidden and _repository(Path(state.start.workspace)):
        lines.append(f"git may still show {hidden}, if it was ever added; keep held-out files outside the workspace")
    return lines


def _repository(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), None)


def _outside(root: Path, commands: Sequence[str]) -> list[Path]:
    return [path for path in _named(root, commands) if not path.is_relative_to(root) and path not in root.parents]


def _named(root: Path, commands: Sequence[str]) -> Iterator[Path]:
    for command in commands:
        for groups in _WORD.findall(command):
            path = Path(os.path.realpath(root / os.path.expanduser("".join(groups).partition("::")[0])))
            if os.path.exists(path) and not str(path).startswith(("/dev/", "/proc/")):
                yield path
