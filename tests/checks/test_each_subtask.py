"""Milestones that every subtask gets."""

import json
import subprocess
import sys

import pytest

import branchwork
from branchwork import BaseAgent, Milestone, Plan, Response, Subtask
from branchwork.cli.person.editable_plan import editable_text, read_edits
from branchwork.config.plan_file import dump_plan, parse_plan
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, write

TIDY = "! grep -rq TODO ."
REVIEWED = Milestone(description="It is tidy", ability="review")


def reviewer(judged, refuses=()):
    class Reviewer(BaseAgent):
        abilities = ("review",)

        def work(self, task, context):
            judged.append(task.name)
            return task.name not in refuses or judged.count(task.name) > 1

    return Reviewer


def test_a_planned_subtask_is_sent_back_until_it_passes_and_verify_runs_the_check_once(workspace):
    def first(seen):
        return steps(write("a.txt", "fine" if "Not met" in seen.text else "TODO"), submit())(seen)

    model = ScriptedModel(
        script(plan=split(subtask("A", file("a.txt")), subtask("B")), execute=by_task(A=first, B=submit()))
    )
    result = branchwork.run("Write", model=model, workspace=workspace, check_each=[TIDY])

    assert (result.status, [task.attempts for task in result.tasks]) == ("done", [2, 1])
    assert [
        (each.description, each.outcome, each.by_person, each.each_subtask) for each in result.tasks[1].milestones
    ] == [
        ("Do B", "judged", False, False),
        (TIDY, "checked", True, True),
    ]
    assert all(TIDY in seen.text for seen in model.requests if stage(seen) in ("plan", "execute"))
    verify = [sys.executable, "-m", "branchwork", "verify", "--json", "-C", workspace]
    assert [each["run"] for each in json.loads(subprocess.check_output(verify))] == [TIDY]

    spoiler = script(plan=split(subtask("C")), execute=steps(write("c.txt", "TODO"), submit()))
    later = branchwork.run("More", model=ScriptedModel(spoiler), workspace=workspace, after="last")
    assert [(each.run, each.outcome) for each in later.inherited] == [(TIDY, "failed")]


def test_a_repair_cannot_drop_them_but_can_delete_a_subtask_and_its_own_subtasks_get_them(workspace):
    refine = steps(
        call("SUBTASK_MODIFY", target_subtask_id="1", milestones=["Anything"]),
        call("SUBTASK_ADD", target_subtask_id="1", subtasks=[subtask("New")]),
        call("SUBTASK_DELETE", target_subtask_id="1"),
        call("REFINE_SUBMIT"),
    )
    model = script(plan=split(subtask("Old")), execute=by_task(Old=submit(success=False), New=submit()), refine=refine)
    old, new = branchwork.run("Go", model=ScriptedModel(model), workspace=workspace, check_each=TIDY).tasks

    assert (old.deleted, [each.description for each in old.milestones]) == (True, ["Anything", TIDY])
    assert (new.milestones[-1].run, new.milestones[-1].outcome) == (TIDY, "checked")


def test_a_parent_is_not_judged_again_and_they_do_not_count_against_its_limit(workspace):
    many = [f"Point {number}" for number in range(20)]
    parts = [Subtask(name="A", goal="a", milestones=many), Subtask(name="Item {item}", goal="b", for_each=[1, 2])]
    plan = Plan(goal="Go", each_subtask=REVIEWED, subtasks=[Subtask(name="Parent", goal="p", subtasks=parts)])
    judged = []
    result = branchwork.run(plan=plan, model=ScriptedModel(script()), workspace=workspace, agents=[reviewer(judged)])

    assert (result.status, judged) == ("done", ["A", "Item 1", "Item 2"])
    assert result.tasks[0].milestones[-1].outcome == "judged"


def test_work_that_was_refused_before_a_split_is_judged_again(workspace):
    refine = steps(split(subtask("Part")), call("REFINE_SUBMIT"))
    model, judged = ScriptedModel(script(plan=split(subtask("Whole")), refine=refine)), []
    plan, agents = Plan(goal="Go", each_subtask=REVIEWED), [reviewer(judged, refuses=["Whole"])]
    result = branchwork.run(plan=plan, model=model, workspace=workspace, agents=agents, max_attempts=1)

    assert (result.status, judged) == ("done", ["Whole", "Part", "Whole"])


def test_they_survive_a_pause_stay_out_of_the_editor_and_cannot_be_added_later(workspace):
    class Accepts:
        async def respond(self, question, run):
            return Response(action="accept")

    def says_something(context):
        return bool(context.result)

    given = {"model": ScriptedModel(script(plan=split(subtask("A")))), "workspace": workspace}
    paused = branchwork.run("Go", check_each=[TIDY, says_something], review=True, **given)
    text = editable_text(paused)
    assert "milestones" not in text
    assert read_edits(text, "plan.yaml", paused) == ()

    with pytest.raises(branchwork.UsageError, match="Python checks"):
        branchwork.resume(**given)
    with pytest.raises(branchwork.UsageError, match="--check-each is fixed"):
        branchwork.resume(check_each=[says_something, "true"], **given)
    result = branchwork.resume(check_each=[says_something], human=Accepts(), **given)
    assert [each.outcome for each in result.tasks[0].milestones] == ["judged", "checked", "checked"]


def test_a_plan_file_keeps_them_in_one_place():
    text = "goal: Go\neach_subtask:\n  - run: make lint\nsubtasks:\n  - name: A\n    goal: a\n"
    assert dump_plan(parse_plan(text, "plan.yaml")) == text


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"goal": "Go", "check_each": [" "]}, "a check is empty"),
        ({"plan": Plan(goal="Go", each_subtask=REVIEWED)}, "no agent judges with the ability 'review'"),
    ],
)
def test_one_that_cannot_be_settled_is_refused_before_the_run(workspace, given, error):
    with pytest.raises(branchwork.UsageError, match=error):
        branchwork.run(model=ScriptedModel([]), workspace=workspace, **given)
