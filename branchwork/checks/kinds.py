"""How each kind of check gives its verdict.

A new built-in kind is a case here. mypy then asks for it in the `Check` union, beside which `Milestone` spells it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import assert_never

from branchwork.checks.scripts import was_cut_short
from branchwork.data_structure.plan import (
    ANSWER_FILE,
    AddedCheck,
    Check,
    CommandCheck,
    FileCheck,
    FunctionCheck,
    Milestone,
)
from branchwork.data_structure.text import clip
from branchwork.data_structure.verdicts import Verdict
from branchwork.workspace.workspace import Workspace

EVIDENCE = 2_000

_HUNG = (
    "[the check timed out after {:g} seconds, far longer than any command has needed here. If it is slow and not "
    "hung, first run it to its end as a command, with a longer timeout]"
)
_CUT_SHORT = "[exit code 0, but the tests gave no summary: something ended the process before they had all run]"


Call = Callable[[FunctionCheck | AddedCheck], Awaitable[tuple[bool, str]]]
"""Calls a check that is written in Python, and gives whether it holds, with the evidence."""


async def verdict_of(
    milestone: Milestone,
    workspace: Workspace,
    result: str,
    seconds: float,
    call: Call | None = None,
    hung_after: float | None = None,
) -> Verdict:
    """`result` is what was submitted. The first check that fails is the last to run.

    A command is stopped sooner than `seconds` if it counts as `hung_after` fewer.
    """
    evidence = []
    for check in milestone.checks:
        holds, found = await _holds(check, workspace, result, seconds, call, hung_after or seconds)
        if not holds:
            return Verdict(outcome="failed", evidence=found)
        evidence.append(found)
    return Verdict(outcome="checked", evidence="\n".join(evidence))


async def _holds(
    check: Check, workspace: Workspace, result: str, seconds: float, call: Call | None, hung_after: float
) -> tuple[bool, str]:
    match check:
        case CommandCheck(command):
            ran = await workspace.run(command, {ANSWER_FILE: result}, hung_after)
            if ran.timed_out:
                why = _HUNG.format(hung_after) if hung_after < seconds else _too_long(seconds)
                return False, f"{clip(ran.output, EVIDENCE)}\n{why}".strip()
            if ran.ok and was_cut_short(command, ran.output):
                return False, f"{clip(ran.output, EVIDENCE)}\n{_CUT_SHORT}".strip()
            return ran.ok, clip(f"exit 0\n{ran.output}".strip(), EVIDENCE // 4) if ran.ok else clip(ran.text, EVIDENCE)
        case FileCheck(path, contains):
            return await asyncio.to_thread(workspace.folder.check_file, path, contains)
        case FunctionCheck() | AddedCheck():
            assert call, "a check in Python needs a way to call it"
            try:
                holds, found = await call(check)
            except TimeoutError:
                return False, _too_long(seconds)
            return holds, clip(found, EVIDENCE)
        case _:
            assert_never(check)


def _too_long(seconds: float) -> str:
    return f"[the check timed out after {seconds:g} seconds; --check-timeout raises the limit]"


def unmet(outcomes: Iterable[tuple[Milestone, Verdict]]) -> str:
    """The failed milestones with their evidence, or "" if there are none."""
    return "\n".join(
        f"Not met: {clip(milestone.describe(), 500)}\n{verdict.evidence}"
        for milestone, verdict in outcomes
        if verdict.outcome == "failed"
    )
