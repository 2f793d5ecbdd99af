"""What the goal left open: stated, settled in review, told to later agents, and shown."""

import json

import pytest

import branchwork
from branchwork import Response
from branchwork.cli import main
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.scripts import by_task, script, split, stage, steps, submit, subtask
from tests.workflow.test_person import ACCEPT, UNDO, Person

DATES, DOLLARS, ROWS = "Dates are ISO.", "Amounts are in dollars.", "Empty [b]rows\x1b[2J are <skipped>."
PLAN = split(subtask("A"), subtask("B"), assumptions=[DATES, DOLLARS, " "])
WORK = by_task(A=submit(assumptions=[DATES, ROWS]), B=submit())


def run(workspace, human=None, plan=PLAN, **keywords):
    model = ScriptedModel(script(plan=plan, execute=WORK))
    return branchwork.run("The goal", model=model, workspace=workspace, human=human, **keywords), model.requests


def confirm(*names):
    return Response(action="confirm", assumptions=names)


def correct(name, text):
    return Response(action="correct", assumptions=[name], text=text)


def test_unattended_the_run_goes_on_and_later_agents_are_told(workspace):
    result, (planner, first, *later) = run(workspace)
    assert (result.status, result.assumptions) == ("done", (DATES, DOLLARS, ROWS))
    assert [(each.id, each.task) for each in result.assumption_details] == [("A1", "0"), ("A2", "0"), ("A3", "1")]
    assert "ask_human" not in [*planner.functions, *planner.text.split()] and DOLLARS in first.text
    assert {stage(seen) for seen in later} == {"execute", "judge", "answer"}
    assert all(DOLLARS in seen.text and ROWS in seen.text for seen in later)


def test_each_is_confirmed_or_corrected_and_a_correction_reaches_the_planner(workspace):
    person = Person(confirm("A1"), correct("A2", "They are in euros."), ACCEPT)
    result, requests = run(workspace, person, review=True)
    assert [each.status for each in result.assumption_details] == ["confirmed", "corrected", "assumed"]
    assert result.assumptions[1].startswith("They are in euros.")
    assert [stage(seen) for seen in requests[:3]] == ["plan", "refine", "execute"]
    assert all("A2: They are in euros." in seen.text and "A1 (confirmed" in seen.text for seen in requests[1:])


def test_undo_takes_back_a_correction_and_a_confirmation_in_turn(workspace):
    person = Person(confirm("A1"), correct("A2", "Euros."), confirm("A1"), UNDO, UNDO, ACCEPT)
    result, requests = run(workspace, person, review=True)
    assert [each.status for each in result.assumption_details] == ["confirmed", "assumed", "assumed"]
    assert "Euros." not in requests[-1].text


def test_a_wrong_response_is_refused_with_its_cause(workspace):
    person = Person(confirm("A1", "A9"), confirm(), correct("A1", " "), correct("A1", "No."), confirm("A1"), ACCEPT)
    run(workspace, person, review=True)
    causes = ["", "no assumption A9", "by its id", "say what is right", "", "has been corrected"]
    assert all(cause in question.error for cause, question in zip(causes, person.questions, strict=True))


@pytest.mark.parametrize("flag", ["review", "ask"])
def test_the_planner_may_ask_first_when_a_person_is_there(workspace, flag):
    person = Person(Response(action="reply", text="In euros."), ACCEPT)
    asks = steps(call("ask_human", question="Which currency?"), PLAN)
    result, (first, *later) = run(workspace, person, asks, **{flag: True})
    assert (result.status, person.questions[0].text, person.plans[0]) == ("done", "Which currency?", [])
    assert "ask_human" in first.functions and all("In euros." in seen.text for seen in later)


def test_of_too_many_a_briefing_keeps_the_corrected_and_the_result_has_all(workspace):
    many = [f"Point {number} is settled".ljust(100, ".") for number in range(300)]
    person = Person(correct("A150", "Otherwise."), ACCEPT)
    result, requests = run(workspace, person, split(subtask("B"), assumptions=many), review=True)
    worker = next(seen.text for seen in requests if stage(seen) == "execute")
    assert len(result.assumptions) == 300 and len(worker) < 6_000
    assert "A150: Otherwise." in worker and "recall id assumptions" in worker


def test_the_commands_show_them_all(workspace, capsys):
    def command(*words):
        assert main([*words, "-C", str(workspace)]) == 0
        return capsys.readouterr()

    with ScriptedServer(script(plan=PLAN, execute=WORK)) as server:
        endpoint = ["--base-url", server.url, "--model", "scripted"]
        assert DOLLARS in command("plan", "The goal", *endpoint).err
        ran = command("run", "The goal", "--json", *endpoint)
    assert json.loads(ran.out)["assumptions"] == [DATES, DOLLARS, ROWS]
    for shown in (ran.err, command("show").out):
        assert f"Assumptions:\n  A1 {DATES}\n" in shown and "A3 (subtask 1) Empty [b]rows\\x1b[2J" in shown
    summary = command("report", "--summary").out
    assert f"## What was assumed\n\n- A1: {DATES}" in summary and "- A3: Empty" in summary
    assert "<skipped>" not in summary and "\x1b" not in summary
