"""How what a person says and does changes a run's state."""

from dataclasses import replace

from branchwork.data_structure.edits import reopen_ancestors, status_to_start
from branchwork.data_structure.questions import SEE_THE_MESSAGE, Response
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.folding.backlog import take_answer
from branchwork.data_structure.run.folding.effects import remember_for_undo
from branchwork.data_structure.run.retry import retry
from branchwork.data_structure.run.stall_detection import StallDetector
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import Subtask
from branchwork.data_structure.text import one_line
from branchwork.data_structure.verdicts import Verification


def apply_person(state: RunState, task: Subtask, event: ev.Event) -> bool:
    match event:
        case ev.Asked():
            state.questions[event.question.id] = event.question
            state.asking.add(event.question.id)
        case ev.Responded():
            _respond(state, event.question, event.response)
        case ev.Steered():
            remember_for_undo(state)
            state.steering.append(event.text)
            for question in list(state.blocked.values()):
                _respond(state, question.id, SEE_THE_MESSAGE)
            state.review.revisions = ()
            state.stalls = StallDetector()
            state.letters_read = max(state.letters_read, event.letter)
        case ev.Reviewed():
            review = state.review
            review.round, review.error = review.round + 1, event.error
            if event.outcome == "accepted":
                review.due, review.history, review.revisions = False, [], ()
            elif event.outcome == "undone":
                tree, heard, state.assumptions = review.history.pop()
                state.tree, review.revisions = replace(tree, issued=state.tree.issued), ()
                del state.steering[heard:]
                state.steering_heard = min(state.steering_heard, heard)
        case ev.Retried():
            for reopened in retry(state.tree, task):
                state.snapshots_after.pop(reopened, None)
                state.copies.pop(reopened, None)  # Its work there would be done twice.
                # What follows it will start from the new attempt's files, not those of the first time.
                if reopened != task.id:
                    state.snapshots_before.pop(reopened, None)
            task.note = event.note
            state.repairs = state.replans = 0
            state.stalls, state.verification = StallDetector(), Verification()
        case ev.Unblocked():
            for failed in [each for each in state.tree.walk(task) if each.status == "failed" and not each.excused]:
                failed.reopen(status_to_start(state.tree, failed))
                failed.repairs = 0
                reopen_ancestors(state.tree, failed)
            state.stalls = StallDetector()
        case _:
            return False
    return True


def _respond(state: RunState, question: str, response: Response) -> None:
    asked = state.questions.pop(question, None)
    if asked and asked.kind == "ask":
        state.answers.append(f'Asked "{one_line(asked.text, 200)}": {response.text}')
    state.responses[question] = response
    state.asking.discard(question)
    take_answer(state, question, state.steering[-1] if response is SEE_THE_MESSAGE else response.text)
