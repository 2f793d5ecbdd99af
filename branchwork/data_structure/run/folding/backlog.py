"""How a run goes on past a subtask: one that waits for an answer, one that is dropped, and the work that it leaves."""

from branchwork.data_structure.edits import Delete, apply_edit
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.effects import add_to_failure, stop_clock
from branchwork.data_structure.run.stall_detection import StallDetector
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import one_line
from branchwork.data_structure.verdicts import Verification


def apply_backlog(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.Blocked():
            task.settled, task.lesson = False, task.lesson or ""
            state.blocked[task.id] = state.questions[event.question.id] = event.question
            state.asking.discard(event.question.id)
            state.tree.rearranged()
        case ev.SkipAsked():
            state.to_skip += [task.id] if task.id == event.task and task.id not in state.to_skip else []
            state.letters_read = max(state.letters_read, event.letter)
        case ev.Dropped():
            state.to_skip = [each for each in state.to_skip if each != task.id]
            if task.status != "done" and not task.dropped:
                _drop(state, task)
        case ev.Ticked():
            (state.ticked.add if event.ticked else state.ticked.discard)(task.id)
        case ev.WorkSetAside() if not state.start.branch:
            state.unverified.pop(task.id, None)
            add_to_failure(task, event.note)
        case _:
            return False
    return True


def take_answer(state: RunState, question: str, answer: str) -> None:
    """PlanRefine looks at the failure again, with the answer."""
    for task in [each for each, asked in state.blocked.items() if asked.id == question]:
        state.answered[task] = f"{state.blocked.pop(task).text}\nThe user answers: {answer}"
        state.tree[task].repairs, state.stalls = 0, StallDetector()
    state.asking -= {each.id for each in state.blocked.values()}


def forget_settled_questions(state: RunState) -> None:
    """After an edit, a subtask may no longer be failed."""
    for task in [*state.blocked, *state.answered]:
        if task not in state.tree.tasks or state.tree[task].status != "failed":
            if question := state.blocked.pop(task, None):
                state.questions.pop(question.id, None)
            if not state.refinement:
                state.answered.pop(task, None)


def _drop(state: RunState, task: Subtask) -> None:
    tree = state.tree
    if not task.deleted:
        apply_edit(tree, Delete(target=task.id), "person")
    task.dropped, gone = True, {each.id for each in tree.walk(task) if each.deleted}
    for each in gone:
        stop_clock(state, each)
    for finding in [each for each in state.findings.values() if each.owner in gone and each.status != "concern"]:
        # Its work is taken back, and with it any harm to what another subtask had fixed.
        is_anothers = finding.task in tree.tasks and tree[finding.task].status == "done"
        now = {"status": "fixed", "owner": finding.task} if is_anothers else {"status": "concern"}
        state.findings[finding.id] = finding.model_copy(update=now)
    state.questions = {key: each for key, each in state.questions.items() if each.task not in gone}
    # Every later briefing holds this, so it must not repeat words that the provider has declined.
    name = "" if task.id in state.declined else f" ({one_line(task.name, 200)})"
    state.answers.append(f"Subtask {task.id}{name} is dropped: it is no part of the goal now.")
    state.answer, state.verification = None, Verification()
    forget_settled_questions(state)
    state.asking -= {each.id for each in state.blocked.values()}
