"""Checks that a person gave and that the work has broken or got round. Only a person can drop one."""

from collections.abc import Iterator
from dataclasses import dataclass

from branchwork.checks import held_out, originals
from branchwork.data_structure.questions import AskPerson, Question, drop_id
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, one_line

_NAMED = 5


@dataclass(frozen=True)
class Conflict:
    """`question` is for the person, and `evidence` for the worker, who must not see a held-out check.

    One that is `expected` can come of a sound plan, so the person is asked even if no evaluator found the goal met.
    """

    id: str
    question: str
    evidence: str
    expected: bool = False


async def unresolved(state: RunState, ask: AskPerson) -> str:
    """The evidence for those that stand. Where the goal is otherwise met, the person is asked about each, once."""
    conflicts = [each for each in _conflicts(state) if each.id not in state.dropped]
    if not state.found_met and not all(each.expected for each in conflicts):
        return "\n".join(each.evidence for each in conflicts[:_NAMED])
    for each in conflicts:
        text = f"{each.question}\nYes accepts the work as it is. No has it repaired."
        response = await ask(Question(id=each.id, kind="approve", task=ROOT, text=text))
        if response.action != "accept":
            return f"{each.evidence}\nThe user insists on it. {response.text}".strip()
    return ""


def _conflicts(state: RunState) -> Iterator[Conflict]:
    for each, verdict in state.lapsed:
        what = f"{clip(each.milestone.describe(), 1_000)}\n{clip(verdict.evidence, 1_000)}".strip()
        if each.kind != "proof":
            evidence = held_out.FAILED if each.kind == "holdout" else f"A check of an earlier run fails now: {what}"
            yield Conflict(each.drop_id, f"Drop this check of an earlier run? It fails now: {what}", evidence)
    stale = [
        f"Subtask {task.id}: {one_line(task.milestones[place].describe(), 300)} ({one_line(why, 200)})"
        for task in state.tree.walk()
        for place, why in task.stale.items()
        if task.status == "done" and task.milestones[place] in task.pinned
    ]
    if stale:
        places = [(task.id, sorted(task.stale)) for task in state.tree.walk() if task.stale and task.pinned]
        what = "\n".join(stale[:_NAMED]) + (f"\n... and {len(stale) - _NAMED} more" if stale[_NAMED:] else "")
        question = f"Drop these milestones of yours? They held when their subtasks ended, and no longer do:\n{what}"
        yield Conflict(drop_id(places), question, f"The user's milestones no longer hold:\n{what}", expected=True)
    for command, said in held_out.resting_on_changes(state):
        if said.outcome == "unproven":
            question = f"Accept changes to your held-out check? It {said.evidence}: {clip(command, 1_000)}"
            yield Conflict(drop_id([command, said.evidence]), question, held_out.FAILED)
    if (found := state.verification.originals) and found.decisive:
        what = f"pass {originals.only_with(found.decisive)}. Without them:\n{clip(found.failure, 2_000)}"
        yield Conflict(drop_id(found.decisive), f"Accept changes to your checks? They {what}", f"The checks {what}")
