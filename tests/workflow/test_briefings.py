"""What must reach each agent's prompt for it to be able to do its job."""

import json

import pytest

import branchwork
from branchwork.cli import main
from branchwork.config.plan_file import read_plan
from branchwork.config.sources import default_home
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, ScriptedServer, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, turn, verdicts, write

END = call("REFINE_SUBMIT")


class Played:
    def __init__(self, workspace, goal="The goal", keywords=None, **stages):
        self.model = ScriptedModel(script(**stages))
        self.result = branchwork.run(goal, model=self.model, workspace=workspace, **(keywords or {}))

    def prompts(self, wanted):
        return [seen.text for seen in self.model.requests if stage(seen) == wanted]


@pytest.fixture
def steer(workspace):
    def send(message):
        with Records(default_home()) as records:
            records.steer(records.find(None, workspace), message)

    return send


def test_plan_refine_sees_every_milestone_whole(workspace):
    checks = [f"check {number} " + "x" * 250 for number in range(7)]
    played = Played(workspace, plan=split(subtask("A", *checks)), execute=submit(success=False))

    assert all(check in played.prompts("refine")[0] for check in checks)


def test_the_judge_sees_a_whole_document_and_every_subtask(workspace):
    text = "".join(f"Ligne {number} du texte.\n" for number in range(300))
    names = [f"T{number}" for number in range(10)]
    work = {name: steps(call("calculate", expression=f"7000 + {place}"), submit()) for place, name in enumerate(names)}
    played = Played(
        workspace,
        "Translate it into fr.txt",
        {"max_width": 11},
        plan=split(*map(subtask, names), subtask("Write", file("fr.txt"))),
        execute=by_task(**work, Write=steps(write("fr.txt", text), submit())),
    )

    prompt = played.prompts("judge")[-1]
    assert "\n+".join(text.splitlines()) in prompt
    assert all(f"=> {7000 + place}" in prompt for place in range(10))


def test_a_steering_message_reaches_the_attempt_under_way(workspace, steer):
    def execute(seen):
        if turn(seen):
            return submit()
        steer("use tabs")
        return call("list_files")

    assert "use tabs" in Played(workspace, plan=split(subtask("A")), execute=execute).prompts("execute")[1]


def test_an_answer_is_written_again_after_a_steering_message(workspace, steer):
    def answer(seen):
        if "in French" in seen.text:
            return "La réponse."
        steer("in French")
        return "The answer."

    assert Played(workspace, plan=split(subtask("A")), answer=answer).result.answer == "La réponse."


def test_a_parents_milestones_reach_its_planner_and_its_children(workspace):
    def plan(seen):
        big = subtask("Big", file("parser_v2.py"), expand=True, criticism="mind the encoding")
        return split(subtask("Part") if "Task to plan: Do Big" in seen.text else big)

    played = Played(workspace, plan=plan, execute=steps(write("parser_v2.py"), submit()))

    assert "parser_v2.py" in played.prompts("plan")[1]
    assert "mind the encoding" in played.prompts("plan")[1]
    assert "parser_v2.py" in played.prompts("execute")[0]


def test_a_rejected_answer_is_shown_and_can_be_written_again(workspace):
    played = Played(
        workspace,
        keywords={"checks": ['test "$(wc -w < $BRANCHWORK_ANSWER_FILE)" = 1']},
        plan=split(subtask("A")),
        answer=lambda seen: "42" if "The answer is 42." in seen.text else "The answer is 42.",
        refine=call("REFINE_SUBMIT", goal_reached=True),
    )

    assert (played.result.status, played.result.answer) == ("done", "42")
    assert "The answer is 42." in played.prompts("reflect")[0]
    assert "The answer is 42." in played.prompts("refine")[0]


def test_the_executor_is_told_its_rules(workspace):
    (workspace / "kept.txt").write_text("x")
    keywords = {"checks": ["test -f kept.txt"], "protect": ["kept.txt"], "command_timeout": 33, "max_steps": 9}

    [prompt] = Played(workspace, keywords=keywords, plan=split(subtask("A"))).prompts("execute")

    for rule in ("test -f kept.txt", "must not change: kept.txt", "33 seconds", "9 replies"):
        assert rule in prompt


def test_work_that_was_dropped_reaches_the_answer_and_the_warnings(workspace):
    played = Played(
        workspace,
        plan=split(subtask("Make"), subtask("Upload")),
        execute=by_task(Make=submit(), Upload=submit("no network", success=False)),
        refine=steps(call("SUBTASK_DELETE", target_subtask_id="Upload"), END),
    )

    assert "no network" in played.prompts("answer")[0]
    assert any("Do Upload" in warning and "dropped" in warning for warning in played.result.warnings)


def test_a_long_text_survives_a_retry_and_reaches_the_answer_whole(workspace):
    essay = " ".join(f"Sentence {number}." for number in range(1_300))
    played = Played(
        workspace,
        plan=split(subtask("Essay")),
        execute=lambda seen: submit(essay if "F1" in seen.text else "my first draft"),
        judge=lambda seen: verdicts(seen, met="my first draft" not in seen.text),
    )

    assert played.result.status == "done"
    assert essay in played.prompts("answer")[0]


def test_a_corrected_check_is_a_warning(workspace):
    played = Played(
        workspace,
        plan=split(subtask("A", file("typo.txt"))),
        execute=steps(write("a.txt"), submit()),
        refine=steps(call("SUBTASK_MODIFY", target_subtask_id="1", milestones=[file("a.txt")]), END),
    )

    assert played.result.status == "done"
    assert any("typo.txt" in warning for warning in played.result.warnings)


def test_an_answer_from_the_user_reaches_later_subtasks(workspace):
    class Person:
        async def respond(self, question, run):
            return branchwork.Response(action="reply", text="Always use CHF")

    played = Played(
        workspace,
        keywords={"ask": True, "human": Person()},
        plan=split(subtask("A"), subtask("B")),
        execute=by_task(A=steps(call("ask_human", question="Which currency?"), submit()), B=submit()),
    )

    assert "Always use CHF" in played.prompts("execute")[-1]
    assert "Always use CHF" in played.prompts("answer")[0]


def test_a_person_may_ask_for_more_subtasks_than_a_model_may_plan(workspace):
    path = workspace / "plan.json"
    path.write_text(json.dumps({"goal": "g", "subtasks": [subtask(f"T{number}") for number in range(8)]}))
    add = call("SUBTASK_ADD", target_subtask_id="8", subtasks=[subtask("Ninth")])

    with ScriptedServer([add, END]) as server:
        assert main(["refine", str(path), "add a ninth", "-C", str(workspace), "--base-url", server.url]) == 0

    assert read_plan(path).subtasks[-1].name == "Ninth"


def test_a_steering_message_that_is_refused_is_a_warning(workspace, steer):
    path = workspace / "plan.json"
    path.write_text(json.dumps({"goal": "g", "subtasks": [subtask("A"), subtask("B", "it is mine")]}))

    def first():
        steer("skip B")
        return submit()

    refine = steps(call("SUBTASK_DELETE", target_subtask_id="2"), END)
    played = Played(workspace, None, {"plan": path}, execute=by_task(A=lambda _: first(), B=submit()), refine=refine)

    assert any("did not change the plan" in warning for warning in played.result.warnings)


def test_a_run_whose_protected_path_changed_in_a_pause_is_not_resumed(workspace):
    (workspace / "kept.txt").write_text("x")
    played = Played(workspace, keywords={"protect": ["kept.txt"], "max_tokens": 1}, plan=split(subtask("A")))
    (workspace / "kept.txt").write_text("y")

    with pytest.raises(branchwork.UsageError, match=r"kept\.txt is protected and has changed"):
        branchwork.resume(workspace=workspace, model=played.model, max_tokens=100_000)

    assert not played.model.requests
    (workspace / "kept.txt").write_text("x")
    assert branchwork.resume(workspace=workspace, model=played.model, max_tokens=100_000).status == "done"


def test_plan_keeps_the_file_that_it_replaces(workspace):
    path = workspace / "plan.yaml"
    path.write_text("goal: written by hand\n")

    with ScriptedServer([split(subtask("A"))]) as server:
        assert main(["plan", "g", "-o", str(path), "-C", str(workspace), "--base-url", server.url]) == 0

    assert (workspace / "plan.yaml.bak").read_text() == "goal: written by hand\n"
