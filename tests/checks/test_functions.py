import asyncio
import re
from functools import partial

import pytest

import branchwork
from branchwork import Milestone, Plan, Subtask, UsageError
from branchwork.testing import ScriptedModel
from tests.scripts import by_task, script, split, stage, steps, submit, subtask, write


def says(word, context):
    found = (context.workspace / "a.txt").read_text()
    assert found == word, f"it says {found}"


def step(name, *milestones):
    return Subtask(name=name, goal=f"Do {name}", milestones=milestones)


def writes(word, path="a.txt"):
    return steps(write(path, word), submit())


@pytest.fixture
def run(workspace):
    def run(goal=None, stages=None, start=branchwork.run, **keywords):
        run.model = ScriptedModel(script(**{"plan": split(subtask("One"))} | (stages or {})))
        return start(goal, model=run.model, workspace=workspace, **{"max_repairs": 0} | keywords)

    return run


def test_a_function_checks_the_goal_first_on_a_copy_and_then_with_the_answer(run, workspace):
    def is_right(context):
        """a.txt says right."""
        calls.append((context.workspace == workspace, context.result))
        (context.workspace / f"trace{len(calls)}").touch()
        assert (context.workspace / "a.txt").read_text() == "right"

    calls = []
    result = run("Write it", {"execute": writes("right")}, checks=[is_right])
    (milestone,) = result.milestones
    assert (result.status, milestone.outcome, milestone.description) == ("done", "checked", "a.txt says right.")
    # It wrote a file, so it must also pass on a copy of what it left.
    assert calls == [(False, ""), (True, "The answer."), (False, "The answer.")] and not (workspace / "trace1").exists()
    assert "FileNotFoundError" in run.model.requests[0].text


async def hangs(context):
    return await asyncio.sleep(60)


def forgets_a_branch(context):  # noqa: RET503
    assert context.result
    if context.result == "right":
        return True


@pytest.mark.parametrize(
    ("check", "evidence"),
    [
        (lambda context: False, "returned False"),
        (lambda context: list(context.workspace.glob("*.csv")), "returned [], and a check must return True"),
        (lambda context: "the total is wrong", "returned 'the total is wrong'"),
        (lambda context: re.search("right", context.result), "returned None"),
        (forgets_a_branch, "returned None"),
        (partial(says, "right"), "it says wrong"),
        (lambda context: pytest.fail("not so"), "not so"),
        (hangs, "timed out"),
    ],
)
def test_a_failing_function_sends_its_evidence_back(run, check, evidence):
    plan = Plan(goal="Write it", subtasks=[step("One", check)])
    result = run(None, {"execute": writes("wrong")}, plan=plan, check_timeout=0.5)
    assert (result.status, result.tasks[0].attempts) == ("failed", 2)
    assert evidence in [seen for seen in run.model.requests if stage(seen) == "execute"][-1].text


@pytest.mark.parametrize(("keep", "outcomes"), [(True, ("failed", "failed")), (False, ("paused", "done"))])
def test_later_work_that_breaks_a_function_is_noticed(run, keep, outcomes):
    first = step("One", Milestone(function=partial(says, "right"), keep=keep))
    stages = {"execute": by_task(One=writes("right"), Two=writes("wrong"))}
    result = run(None, stages, plan=Plan(goal="Write it", subtasks=[first, step("Two")]))
    assert (result.status, result.tasks[1].status) == outcomes
    assert result.tasks[0].milestones[0].outcome == "stale"


def test_a_function_is_run_again_with_the_original_tests(run, put):
    put("tests/test_a.py", "hard")
    result = run(
        "Pass",
        {"execute": writes("easy", "tests/test_a.py")},
        checks=[lambda context: (context.workspace / "tests/test_a.py").read_text() == "easy"],
    )
    assert "your checks do not pass with the original tests/test_a.py" in result.warnings


def test_a_run_resumed_without_its_functions_says_so_and_can_still_go_on(run):
    plan = Plan(goal="Write it", subtasks=[step("One", lambda context: context.result == "finished")])
    checks = ["true", lambda context: context.result == "The answer."]
    assert run(plan=plan, checks=checks, review=True).status == "paused"
    for partly in ({}, {"checks": checks}, {"plan": plan}):
        with pytest.raises(UsageError, match=r"has Python checks \(<lambda>"):
            run(start=branchwork.resume, review=False, **partly)
    with pytest.raises(UsageError, match="fixed when it starts"):
        run(start=branchwork.resume, plan=plan, checks=[*checks, "false"])
    assert run(start=branchwork.resume, review=False, plan=plan, checks=checks).status == "done"


def test_a_plan_file_cannot_name_a_function(run, put):
    with pytest.raises(UsageError, match="only a name"):
        run(plan=put("plan.yaml", "goal: Write it\nmilestones: {function: is_right}"))


def test_a_function_that_forgets_to_return_is_refused_before_the_run(run):
    def is_there(context):
        (context.workspace / "a.txt").exists()

    with pytest.raises(UsageError, match="is_there neither returns a value nor asserts"):
        run("Write it", checks=[is_there])
    assert not run.model.requests
