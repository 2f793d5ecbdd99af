"""Running the commands of findings and proofs again. Nothing else closes a finding that has one."""

from collections.abc import Sequence

from branchwork.checks.checker import Checker
from branchwork.data_structure.findings import Finding
from branchwork.data_structure.plan import ANSWER_FILE
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.verdicts import Requirement


def findings_to_confirm(state: RunState, task: Subtask) -> list[Finding]:
    """Its own, and those that finished subtasks have fixed.

    A copy may be older than another subtask's fix, so those wait for the merge. Items leave them to their parent.
    """
    alone = task.in_copy or state.tree.in_item(task)

    def is_due(finding: Finding) -> bool:
        if (owner := state.tree[state.owner_of(finding)]).id == task.id:
            return True
        return not (alone or _reads_answer(finding.run)) and finding.status == "fixed" and owner.status == "done"

    return [each for each in state.findings.values() if each.run and each.status != "concern" and is_due(each)]


def proofs_to_confirm(state: RunState, task: Subtask) -> list[Requirement]:
    """Its own from earlier rounds and, for the goal, those of all its subtasks."""
    below = [each for each in state.tree.walk(task) if each.status == "done"] if task.parent is None else []
    theirs = (proof for each in below for proof in each.hunt.proofs if not _reads_answer(proof.run))
    return list({each.run: each for each in (*theirs, *task.hunt.proofs)}.values())


async def confirm(checker: Checker, task: Subtask, result: str) -> ev.Confirmed:
    """A fix that breaks the subtask's own proof makes a finding of it. Its subtasks' are for its evaluator to weigh."""
    findings, proofs = findings_to_confirm(checker.state, task), proofs_to_confirm(checker.state, task)
    await checker.require_protection()
    failing = await _failing(checker, task, result, [each.run for each in findings if each.status == "open"], False)
    held = [*(each.run for each in findings if each.status == "fixed"), *(each.run for each in proofs)]
    failing |= await _failing(checker, task, result, held, True)
    news = [now for each in findings if (now := _as_it_stands(each, task, failing.get(each.run))) != each]
    own = {each.run for each in task.hunt.proofs if not _reads_answer(each.run)} - {each.run for each in findings}
    lapsed = []
    for proof in (each for each in proofs if each.run in failing):
        output, words = failing[proof.run], f"No longer so: {proof.description}"
        if proof.run in own:
            news.append(Finding(task=task.id, owner=task.id, description=words, run=proof.run, output=output))
        else:
            lapsed.append(proof.model_copy(update={"met": False, "output": output}))
    return ev.Confirmed(task=task.id, findings=tuple(news), lapsed=tuple(lapsed))


def _as_it_stands(finding: Finding, task: Subtask, failure: str | None) -> Finding:
    if failure is None:
        return finding.model_copy(update={"status": "fixed"})
    # The subtask that breaks another's fix has all its own tries at it.
    fixes = 0 if finding.status == "fixed" and finding.owner != task.id and not task.children else finding.fixes
    return finding.model_copy(update={"status": "open", "output": failure, "owner": task.id, "fixes": fixes})


async def _failing(
    checker: Checker, task: Subtask, result: str, commands: Sequence[str | None], expected_to_pass: bool
) -> dict[str | None, str]:
    """The output of each that fails in a copy of its own. Where all should pass, they first try sharing one."""
    passed = await checker.known_to_pass(commands, result)
    claims = [Requirement(description="", met=True, run=run) for run in dict.fromkeys(commands) if run not in passed]
    if expected_to_pass and len(claims) > 1:
        async with checker.scratch() as copy:
            claims = [each for each in claims if not (await checker.tested(task, each, result, copy)).met]
    return {each.run: each.output for each in await checker.prove(task, claims, result) if not each.met}


def _reads_answer(command: str | None) -> bool:
    return ANSWER_FILE in (command or "")
