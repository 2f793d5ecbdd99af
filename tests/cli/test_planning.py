import pytest

from branchwork.config.plan_file import parse_plan, read_plan
from branchwork.testing import call
from tests.scripts import script, split, stage, steps, subtask

PLAN = "# my comment\ngoal: Write\nsubtasks:\n  - {name: Draft, goal: Draft it}\n"
ADDING = steps(call("SUBTASK_ADD", target_subtask_id="1", subtasks=[subtask("Proofread")]), call("REFINE_SUBMIT"))


def test_a_written_plan_runs_with_no_further_planning(command, endpoint):
    server = endpoint(script(plan=split(subtask("Draft"), subtask("Polish"))))
    assert command("plan", "Write", "-o", "plan.json", "--check", "true").code == 0
    assert command("runs", "--json").json == []
    result = command("run", "--plan", "plan.json", "--json").json
    assert [(task["name"], task["status"]) for task in result["tasks"]] == [("Draft", "done"), ("Polish", "done")]
    assert result["milestones"][0]["run"] == "true"
    assert [stage(seen) for seen in server.requests].count("plan") == 1


@pytest.mark.parametrize("target", ["missing/plan.yaml", ".", ""])
def test_no_model_is_called_for_a_plan_that_cannot_be_written(command, endpoint, target):
    server = endpoint([])
    ran = command("plan", "Write", "-o", target)
    assert (ran.code, server.requests) == (2, [])
    assert "cannot be written" in ran.err


def test_a_plan_that_was_paid_for_survives_the_loss_of_its_folder(command, endpoint, workspace):
    (workspace / "plans").mkdir()
    endpoint(lambda seen: (workspace / "plans").rmdir() or split(subtask("Draft")))
    ran = command("plan", "Write", "-o", "plans/plan.yaml")
    assert (ran.code, parse_plan(ran.out, "out").subtasks[0].name) == (2, "Draft")


def test_the_fall_back_to_one_subtask_is_told(command, endpoint):
    endpoint(lambda seen: split())
    ran = command("plan", "Write")
    assert "Warning: no valid plan came" in ran.err
    assert [task.goal for task in parse_plan(ran.out, "out").subtasks] == ["Write"]


@pytest.mark.parametrize("target", ["plan.yaml", "other.yaml"])
def test_refine_writes_the_plan_and_shows_the_difference(command, endpoint, workspace, target):
    (workspace / "plan.yaml").write_text(PLAN)
    endpoint(script(refine=ADDING))
    ran = command("refine", "plan.yaml", "Check it too", *([] if target == "plan.yaml" else ["-o", target]))
    assert ran.code == 0 and "Proofread" in ran.out
    assert [task.name for task in read_plan(target).subtasks] == ["Draft", "Proofread"]
    assert ((workspace / "plan.yaml").read_text() == PLAN) == (target != "plan.yaml")


def test_refine_leaves_an_unchanged_plan_as_it_was(command, endpoint, workspace):
    (workspace / "plan.yaml").write_text(PLAN)
    endpoint(script())
    assert command("refine", "plan.yaml", "Fine?").out == "Nothing changed in the plan.\n"
    assert (workspace / "plan.yaml").read_text() == PLAN


def test_no_number_of_refinements_loses_a_plans_comments(command, endpoint, workspace):
    (workspace / "plan.yaml").write_text(PLAN)
    endpoint(script(refine=ADDING))
    assert "plan.yaml.bak" in command("refine", "plan.yaml", "Check it too").err
    assert "plan.yaml.2.bak" in command("refine", "plan.yaml", "And again").err
    assert (workspace / "plan.yaml.bak").read_text() == PLAN
