"""What a review tells a person of PlanRefine's work, and what becomes of a question given as feedback."""

import pytest

import branchwork
from branchwork import Response
from branchwork.errors import UsageError
from branchwork.testing import ScriptedModel, call
from branchwork.workflow.runner import Retry
from tests.scripts import script, split, stage, steps, subtask
from tests.workflow.playing import DONE, edit, making, play, worker

ACCEPT = Response(action="accept")


def reviewed(workspace, *feedback, **stages):
    """The questions that were asked, and the requests that were not PlanRefine's."""
    said, questions = [Response(action="reply", text=text) for text in feedback], []

    class Person:
        async def respond(self, question, run):
            questions.append(question)
            return said.pop(0) if said else ACCEPT

    model = ScriptedModel(script(**{"plan": split(subtask("A"), subtask("B"))} | stages))
    options = {"workspace": workspace, "review": True}
    assert branchwork.run("The goal", model=model, human=Person(), **options).status == "done"
    return questions, "\n".join(seen.text for seen in model.requests if stage(seen) != "refine")


@pytest.mark.parametrize(
    ("words", "reply", "answered"),
    [
        ("Why is B needed?", call("REFINE_SUBMIT", message="Noted."), True),
        ("Why is B needed?", "Noted.", True),
        ("tell me why B is needed", call("REFINE_SUBMIT", message="Noted.", question=True), True),
        ("Could you use tabs?", call("REFINE_SUBMIT", message="Noted.", question=False), False),
        ("Use tabs", call("REFINE_SUBMIT", message="Noted."), False),
        ("Could you drop B?", steps(edit("DELETE", "2"), call("REFINE_SUBMIT", message="Noted.")), False),
    ],
)
def test_a_question_is_answered_and_only_a_wish_reaches_later_prompts(workspace, words, reply, answered):
    (first, second), prompts = reviewed(workspace, words, refine=reply)
    (revision,) = second.revisions
    assert first.revisions == ()
    assert (revision.reason, revision.cause, revision.reply, revision.answered) == ("person", words, "Noted.", answered)
    assert (words in prompts) == (not answered)


def test_a_review_after_a_failure_says_why_and_what_changed(workspace):
    repair = steps(edit("DELETE", "1"), call("REFINE_SUBMIT", message="A is not needed."))
    (_, second), _ = reviewed(workspace, plan=split(making("A"), making("B")), execute=worker("A"), refine=repair)
    (revision,) = second.revisions
    assert (revision.reason, revision.task, revision.reply) == ("failure", "1", "A is not needed.")
    assert "A.txt does not exist" in revision.cause
    assert [(each.op, each.target) for each in revision.edits] == [("delete", "1")]


def test_a_retry_of_a_skipped_subtask_names_the_failure_that_holds_it_back(workspace):
    plan = split(making("A"), making("B"), making("C", needs=["B"]))
    play(workspace, script(plan=plan, execute=worker("A"), refine=DONE))
    with pytest.raises(UsageError, match=r"subtask 3 needs 1 \(A\), which failed: retry 1 first"):
        play(workspace, script(), retry=Retry("3"))
    assert play(workspace, script(execute=worker()), retry=Retry("1")).result.status == "done"
