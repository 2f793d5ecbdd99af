"""Findings in words, for their author and for the next evaluator."""

from collections.abc import Iterable, Sequence

from branchwork.checks.proof_files import FOLDER
from branchwork.data_structure.findings import Finding
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import clip, one_line

_MOST_FIXED = 60

_FAULTS = (
    "An independent evaluator tested the work and found these faults. Fix the cause of each, for every input of its "
    "kind, and look for the same mistake elsewhere. Where the project has tests, add one. A command below must exit 0 "
    "afterwards: run it yourself. If you are sure that a finding or its command is wrong, say why in your result."
)
_FILES = f"The files in {FOLDER} are there whenever a call names them, and you cannot change them."
_CONCERNS = (
    "The evaluator also has these concerns. You get one pass at them: mend those that the user would want mended as a "
    "part of this work, and say in your result why you left any other."
)
_SUBMIT = (
    "Then submit again, with a result and any answer that are true of all the work, for readers who have not seen "
    "these findings. Your notes and assumptions stand if you give none; new ones replace them."
)


def listed(findings: Iterable[Finding]) -> str:
    return "\n\n".join(map(_whole, findings))


def _whole(finding: Finding) -> str:
    evidence = "" if finding.evidence == finding.description else finding.evidence
    command = f"$ {finding.run}\n{finding.output}" if finding.run else ""
    return "\n".join(filter(None, [f"{finding.id}: {finding.description}", evidence, command]))


def for_author(faults: Sequence[Finding], concerns: Sequence[Finding], follows_up: bool = True) -> str:
    files = _FILES if any(FOLDER in (each.run or "") for each in faults) else ""
    parts = [f"{_FAULTS} {files}".strip(), listed(faults)] if faults else []
    parts += [_CONCERNS if faults else _CONCERNS.replace(" also", ""), listed(concerns)] if concerns else []
    return "\n\n".join([*parts, _SUBMIT] if parts and follows_up else parts)


def for_new_attempt(state: RunState, task: Subtask) -> str:
    """What is open in it, or in the subtasks that it is a part of."""
    levels = (task, *state.tree.ancestors(task))
    faults = [each for level in levels for each in state.findings_of(level, "open")]
    lone = state.tree.root.children == (task.id,)
    concerns = [each for level in levels[: 1 + lone] for each in state.findings_of(level, "concern") if each.fixes]
    return for_author(faults, concerns, follows_up=False)


def fixed_so_far(state: RunState, task: Subtask) -> str:
    below = {each.id for each in state.tree.walk(task)}
    fixed = [each for each in state.findings.values() if each.status == "fixed" and each.owner in below]
    return "\n".join(f"{each.id}: {one_line(each.description, 200)}" for each in fixed[-_MOST_FIXED:])


def left_over(state: RunState, limit: int) -> str:
    """The concerns that stand, for the final answer."""
    lines = (f"- {each.description}" for each in state.findings.values() if each.status == "concern")
    return clip("\n".join(lines), limit)
