"""How findings, and the hunt for them, change a run's state."""

from collections.abc import Iterable
from dataclasses import replace

from branchwork.data_structure.edits import Split, apply_edit, reopen_ancestors
from branchwork.data_structure.findings import Examination, Finding, Hunt, slice_in
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.verdicts import Verification


def apply_hunting(state: RunState, task: Subtask, event: ev.Event) -> bool:
    hunt = task.hunt
    match event:
        case ev.Confirmed():
            _store(state, event.findings)
            findings = {each.run for each in event.findings}
            proofs = tuple(each for each in hunt.proofs if each.run not in findings)
            task.hunt = replace(hunt, confirmed=True, lapsed=event.lapsed, proofs=proofs)
        case ev.HuntBegan(slices=()):
            task.hunt = replace(hunt, stage="none")
        case ev.HuntBegan():
            hunt = replace(hunt, weighed=hunt.weighed.union(each.run for each in hunt.lapsed))
            asked = replace(hunt, stage="hunting", slices=event.slices, milestones=event.milestones, reports={})
            task.hunt = replace(
                asked, rounds=hunt.rounds + 1, snapshot=event.snapshot, since=hunt.snapshot, result=task.result
            )
        case ev.Examined():
            task.hunt = replace(hunt, reports={**hunt.reports, slice_in(event.conversation): event.report})
            task.close_conversation(event.conversation or "judge")
        case ev.HuntEnded():
            _store(state, event.findings)
            hunt = _with_reports(task) if hunt.stage == "hunting" else hunt
            task.hunt = replace(hunt, stage="ended", confirmed=True, objection=event.objection)
        case ev.SentBack():
            _send_back(state, task, event)
        case ev.FixPlanned():
            apply_edit(state.tree, Split(target=task.id, subtasks=(event.subtask,)), "model")
            task.hunt, fixer = hunt.again(), state.tree[task.children[-1]]
            _hand_over(state, event.findings, fixer)
            fixer.hunt = Hunt(concerns_sent=True)
            state.actions.pop(task.id, None)
        case ev.ProofFilesSaved():
            kept = {path: text for path, text in state.proof_files.items() if path not in event.removed}
            state.proof_files = kept | event.files
        case _:
            return False
    return True


def _store(state: RunState, findings: Iterable[Finding]) -> None:
    for finding in findings:
        name = finding.id or f"F{len(state.findings) + 1}"
        state.findings[name] = finding.model_copy(update={"id": name})


def _with_reports(task: Subtask) -> Hunt:
    hunt, examined, proofs = task.hunt, [], {each.run: each for each in task.hunt.proofs}
    for place, report in sorted(hunt.reports.items()):
        if points := [point for verdict in report.verdicts for point in verdict.requirements]:
            proofs |= {each.run: each for each in points if each.met and each.run}
            names = tuple(each.description + ("" if each.met else " (failed then)") for each in points)
            seen = Examination(task=task.id, round=hunt.rounds, parts=hunt.slices[place], points=names)
            examined.append(seen.model_copy(update={"not_examined": report.not_examined}))
    return replace(hunt, examined=(*hunt.examined, *examined), proofs=tuple(proofs.values()))


def _hand_over(state: RunState, names: Iterable[str], new_owner: Subtask | None = None) -> None:
    for finding in (state.findings[name] for name in names):
        owner = state.tree[state.owner_of(finding)]
        if finding.status == "concern":
            owner.hunt = replace(owner.hunt, concerns_sent=True)
        changes = {"fixes": finding.fixes + 1, "owner": (new_owner or owner).id}
        state.findings[finding.id] = finding.model_copy(update=changes)


def _send_back(state: RunState, task: Subtask, event: ev.SentBack) -> None:
    """With no conversation to take up, a new one begins, and its briefing has the findings."""
    if task.status == "done":  # It is the plan's only subtask, and the findings are the goal's.
        hunt = state.tree.root.hunt
        reopen_ancestors(state.tree, task)
        state.tree.root.hunt = hunt.again()
        state.actions.pop(ROOT, None)
    _hand_over(state, event.findings)
    task.status, task.submitted, task.verdicts, task.stale = "doing", False, {}, {}
    task.hunt, state.answer, state.verification = task.hunt.again(), None, Verification()
    if attempt := task.last_attempt:
        attempt.take_up(event.seq, event.text)
        task.conversations = {attempt.id: attempt}
    state.at_work.setdefault(task.id, state.seconds)
    state.actions[task.id] = "fixing findings"
