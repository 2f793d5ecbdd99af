import asyncio
import subprocess
import sys

import pytest

import branchwork
from branchwork import Response
from branchwork.config.sources import default_home
from branchwork.data_structure.edits import Add, Delete
from branchwork.data_structure.plan import SubtaskSpec
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.sandbox.runner import Sandbox
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, write

ACCEPT = Response(action="accept")
UNDO = Response(action="undo")
TWO = split(subtask("A"), subtask("B"))
ADD_C = steps(call("SUBTASK_ADD", target_subtask_id="2", subtasks=[subtask("C")]), call("REFINE_SUBMIT"))
WRITE_A = {"plan": split(subtask("A")), "execute": steps(write("a.txt"), submit())}


class Person:
    """Gives these responses in turn, and then leaves. A function is awaited for the response."""

    def __init__(self, *responses):
        self.responses, self.questions, self.plans = list(responses), [], []

    async def respond(self, question, run):
        self.questions.append(question)
        self.plans.append([f"{task.id} {task.name}" for task in run.tasks if not task.deleted])
        response = self.responses.pop(0) if self.responses else None
        return await response(question, run) if callable(response) else response


@pytest.fixture
def start(workspace):
    return lambda model, **more: branchwork.run("The goal", model=model, workspace=workspace, **more)


def scripted(**stages):
    return ScriptedModel(script(**stages))


def requests(model, name):
    return [seen for seen in model.requests if stage(seen) == name]


def add(name):
    return Response(action="edit", edits=[Add(target="2", subtasks=[SubtaskSpec(name=name, goal=name)])])


def in_another_process(statement):
    code = (
        "from branchwork import Response\n"
        "from branchwork.config.sources import default_home\n"
        "from branchwork.journal.records import Records\n"
        "with Records(default_home()) as records:\n"
        f"    run = records.runs()[0].id\n    assert {statement}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_with_nobody_to_ask_a_review_pauses_before_any_work(start):
    model = scripted(plan=TWO)
    paused = start(model, review=True)
    assert (paused.status, [question.kind for question in paused.questions]) == ("paused", ["review"])
    assert [stage(seen) for seen in model.requests] == ["plan"]
    assert branchwork.resume(paused.run_id, model=model, human=Person(ACCEPT)).status == "done"
    assert len(requests(model, "plan")) == 1


def test_a_pending_question_survives_a_restart(start):
    model = scripted(plan=split(subtask("A")), execute=steps(call("ask_human", question="Which city?"), submit()))
    paused = start(model, ask=True, human=Person())
    assert "Which city?" in paused.message
    person = Person(Response(action="reply", text="Oslo"))
    assert branchwork.resume(paused.run_id, model=model, human=person).status == "done"
    assert tuple(person.questions) == paused.questions
    assert ["Oslo" in seen.last for seen in requests(model, "execute")] == [False, True]


def test_a_pending_approval_can_be_answered_while_no_process_holds_the_run(start, workspace):
    model = scripted(**WRITE_A)
    paused = start(model, approve=True)
    assert branchwork.resume(paused.run_id, model=model).questions == paused.questions
    assert not (workspace / "a.txt").exists()
    with Records(default_home()) as records:
        records.respond(paused.run_id, paused.questions[0].id, ACCEPT)
    assert branchwork.resume(paused.run_id, model=model).status == "done"
    assert (workspace / "a.txt").read_text() == "content"


def test_a_response_from_another_process_cancels_the_wait_here(start, workspace):
    cancelled = []

    async def elsewhere(question, run):
        in_another_process(f"records.respond(run, {question.id!r}, Response(action='accept'))")
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(question.kind)

    assert start(scripted(**WRITE_A), approve=True, human=Person(elsewhere)).status == "done"
    assert cancelled == ["approve"]
    assert (workspace / "a.txt").exists()


def test_steering_from_another_process_changes_the_subtask_under_way_at_the_next_step(start, workspace):
    def steered_meanwhile(seen):
        in_another_process("records.steer(run, 'use French')")
        return write("english.txt")

    model = scripted(
        plan=split(subtask("English")),
        execute=by_task(English=steered_meanwhile, French=steps(write("french.txt"), submit())),
        refine=steps(call("SUBTASK_MODIFY", target_subtask_id="1", name="French"), call("REFINE_SUBMIT")),
    )
    result = start(model)
    assert [stage(seen) for seen in model.requests[:3]] == ["plan", "execute", "refine"]
    assert "use French" in model.requests[2].text
    assert (result.status, [path.name for path in workspace.iterdir()]) == ("done", ["french.txt"])


def test_steering_does_not_wait_for_an_open_review(start):
    async def elsewhere(question, run):
        with Records(default_home()) as records:
            records.steer(run.run_id, "also C")
        await asyncio.Event().wait()

    person = Person(elsewhere, UNDO, ACCEPT)
    assert start(scripted(plan=TWO, refine=ADD_C), review=True, human=person).status == "done"
    assert person.plans == [["1 A", "2 B"], ["1 A", "2 B", "3 C"], ["1 A", "2 B"]]
    assert [question.error for question in person.questions] == ["", "", ""]


def test_undo_takes_back_feedback_and_what_came_of_it(start):
    model = scripted(plan=TWO, refine=ADD_C)
    person = Person(Response(action="reply", text="mention zebras"), UNDO, UNDO, ACCEPT)
    assert start(model, review=True, human=person).status == "done"
    assert person.plans == [["1 A", "2 B"], ["1 A", "2 B", "3 C"], ["1 A", "2 B"], ["1 A", "2 B"]]
    assert person.questions[-1].error == "there is nothing to undo"
    assert {stage(seen) for seen in model.requests if "zebras" in seen.text} == {"refine"}


def test_an_id_is_not_given_again_after_undo_or_a_restart(start):
    model = scripted(plan=TWO)
    paused = start(model, review=True, human=Person(add("C")))
    result = branchwork.resume(paused.run_id, model=model, human=Person(UNDO, add("D"), ACCEPT))
    assert [(task.id, task.name) for task in result.tasks] == [("1", "A"), ("2", "B"), ("4", "D")]


def test_one_refused_edit_keeps_the_others_from_happening(start):
    person = Person(Response(action="edit", edits=[Delete(target="1"), Delete(target="9")]))
    start(scripted(plan=TWO), review=True, human=person)
    assert person.plans[1] == ["1 A", "2 B"]
    assert "no subtask '9'" in person.questions[1].error


def test_a_refused_call_is_not_run_and_the_model_hears_why(start, workspace):
    model = scripted(plan=split(subtask("A")), execute=steps(call("list_files"), write("a.txt", "x" * 9000), submit()))
    person = Person(Response(action="reject", text="not that file"))
    assert start(model, approve=True, human=person).status == "done"
    assert [question.text for question in person.questions] == [f"write_file: path=a.txt, content={'x' * 9000}"]
    assert not (workspace / "a.txt").exists()
    assert "not that file" in requests(model, "execute")[-1].last


@pytest.mark.parametrize("action", ["accept", "reject"])
def test_a_check_needs_approval_if_a_model_wrote_it(start, workspace, action):
    model = scripted(plan=split(subtask("A", {"run": "touch checked"})))
    person = Person(Response(action=action))
    result = start(model, approve=True, human=person, checks=["true"])
    assert [question.text for question in person.questions] == ["check: touch checked"]
    assert (workspace / "checked").exists() == (result.status == "done") == (action == "accept")


def test_with_no_sandbox_each_command_is_asked_for(start, workspace, monkeypatch):
    monkeypatch.setattr(Sandbox, "kind", "unavailable")
    execute = steps(call("shell", command="touch one"), call("shell", command="touch two"), write("three"), submit())
    model = scripted(plan=split(subtask("A", file("three"))), execute=execute)
    with pytest.raises(branchwork.UsageError, match="--sandbox none"):
        start(model, sandbox="auto")
    person = Person(ACCEPT, Response(action="reject"))
    assert start(model, sandbox="auto", human=person).status == "done"
    assert [question.text for question in person.questions] == ["shell: touch one", "shell: touch two"]
    assert sorted(path.name for path in workspace.iterdir()) == ["one", "three"]


def test_a_faulty_human_is_named_and_the_run_can_go_on(start, workspace):
    model = scripted(plan=TWO)
    with pytest.raises(branchwork.UsageError, match="return a Response"):
        start(model, review=True, human=Person("yes"))
    assert branchwork.resume(workspace=workspace, model=model, human=Person(ACCEPT)).status == "done"


def test_a_subtask_that_is_added_after_an_undo_gets_the_checks_for_every_subtask(start):
    person = Person(add("C"), UNDO, add("D"), ACCEPT)
    result = start(scripted(plan=TWO), review=True, human=person, check_each=["true"])
    assert [task.name for task in result.tasks if any(each.run == "true" for each in task.milestones)] == list("ABD")
