import asyncio
import json
from pathlib import Path

import pytest
from pydantic import BaseModel, ValidationError

import branchwork
from branchwork import BaseAgent, Milestone, Plan, Subtask
from branchwork.config.plan_file import dump_plan, parse_plan
from branchwork.testing import ScriptedModel, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import by_task, script, split, stage, steps, submit, subtask, task_name, turn, write


class Size(BaseModel):
    width: int


def passes(context):
    return True


def agent(work):
    return type("Worker", (BaseAgent,), {"abilities": ("job",), "work": work})


def job(name, **more):
    return Subtask(**{"name": name, "goal": "Do {item}", "ability": "job", "milestones": [passes]} | more)


@pytest.fixture
def run(workspace):
    def run(*subtasks, work=None, stages=None, **keywords):
        run.model = ScriptedModel(script(**stages or {}))
        keywords = {"plan": Plan(goal="All", subtasks=subtasks)} | keywords if subtasks else keywords
        agents = [agent(work)] if work else []
        return branchwork.run(model=run.model, agents=agents, workspace=workspace, **keywords)

    run.asked = lambda *wanted: [seen for seen in run.model.requests if stage(seen) in wanted]
    return run


def test_a_result_of_the_wrong_type_goes_back_and_the_right_one_reaches_later_commands(run):
    show = call("shell", command='cat "$BRANCHWORK_RESULTS_FILE"')
    execute = by_task(
        Measure=steps(submit('{"width": "wide"}'), submit({"width": 3})),
        Use=lambda seen: submit(seen.last) if turn(seen) else show,
    )
    typed, later = Subtask(name="Measure", goal="Measure", returns=Size), Subtask(name="Use", goal="Use it")
    result = run(typed, later, stages={"execute": execute})
    first, second, third, _ = run.asked("execute")
    assert '"required": ["width"]' in first.text and "$.width, 'wide' is not of type 'integer'" in second.last
    assert "$BRANCHWORK_RESULTS_FILE" in third.text and "RESULTS_FILE" not in first.text
    assert (result.tasks[0].value, json.loads(result.tasks[1].result)) == ({"width": 3}, {"Measure": {"width": 3}})


@pytest.mark.parametrize(
    ("kind", "wrong", "right"), [(Size, 5, Size(width=3)), (str, None, "12"), (None | int, "a", None)]
)
def test_a_python_agent_is_held_to_the_type(run, kind, wrong, right):
    result = run(job("One", returns=kind), work=lambda self, task, context: right if context.failure else wrong)
    assert (result.status, result.tasks[0].attempts) == ("done", 2)
    assert result.tasks[0].value == (right.model_dump() if kind is Size else right)


def test_a_typed_subtask_that_is_split_takes_its_last_childs_result(run):
    whole = Subtask(name="Whole", goal="Measure", returns=int, subtasks=[job("Look"), job("Tell")])
    result = run(whole, work=lambda self, task, context: 7 if task.name == "Tell" else "looked")
    assert [(task.result, task.value) for task in (result.tasks[0], result.tasks[0].subtasks[0])] == [
        ("7", 7),
        ("looked", None),
    ]


def test_items_cost_no_planning_call_and_no_growth_in_any_prompt(run):
    def sizes(count):
        collector = Subtask(name="Sum", goal="Add them up")
        each = job("Each", for_each=range(count), returns=str)
        result = run(each, collector, work=lambda *_: "x" * 3_000, max_refinements=0)
        assert (result.status, len(result.tasks[0].value)) == ("done", count)
        assert not run.asked("plan", "refine")
        return [len(seen.text) for seen in run.model.requests]

    assert all(many < few * 1.05 for few, many in zip(sizes(50), sizes(150), strict=True))


def test_items_run_side_by_side_and_the_stated_number_may_fail(run):
    async def work(self, task, context):
        if task.name == "Collect":
            return context.results["Each"]
        if task.attempt == 1:
            await asyncio.wait_for(together.wait(), 20)
        return 6 // task.item

    together = asyncio.Barrier(3)
    result = run(job("Each", for_each=[1, 0, 3], may_fail=1, returns=int), job("Collect"), work=work, parallel=3)
    first, failed, last = json.loads(result.tasks[1].result)
    assert (result.status, first, last) == ("done", {"item": 1, "result": 6}, {"item": 3, "result": 2})
    assert "ZeroDivisionError" in failed["error"] and not run.asked("refine", "reflect")
    assert "1 of the 3 items of subtask 1 failed, as may_fail allows: 1.2" in result.warnings


def test_one_failure_too_many_stops_the_rest_and_no_model_can_drop_it(run):
    refine = steps(call("SUBTASK_DELETE", target_subtask_id="1.2"), call("REFINE_SUBMIT"))
    each = job("Each", for_each=[0, 0, 1], may_fail=1, milestones=[])
    result = run(each, work=lambda self, task, context: 1 // task.item, stages={"refine": refine})
    assert (result.status, [task.status for task in result.tasks[0].subtasks]) == (
        "failed",
        ["failed", "failed", "skipped"],
    )
    assert result.message.startswith("Subtask 1.2 ")


def test_the_planner_maps_over_an_earlier_result(run):
    each = subtask("Write {item}", {"file": "{item}.txt"}, for_each="list", needs=[])

    def execute(seen):
        name = task_name(seen)
        return (
            steps(submit("a and b"), submit('["a", "b"]'))
            if name == "List"
            else steps(write(f"{name[-1]}.txt"), submit())
        )(seen)

    result = run(
        goal="All", stages={"plan": split(subtask("List"), each), "execute": execute}, parallel=2, replan="always"
    )
    assert [(task.name, task.status) for task in result.tasks[1].subtasks] == [("Write a", "done"), ("Write b", "done")]
    assert (result.status, result.tasks[1].milestones[0].outcome, len(run.asked("refine"))) == ("done", "checked", 2)


@pytest.mark.parametrize(
    "command", ["test -s {item}", "test -s '{item}'", 'test -s "./{item}"', 'test -n "$(cat {item})"']
)
def test_a_glob_gives_files_whose_names_stay_text_in_a_command(run, put, workspace, command):
    names = ["in/a.txt", 'in/it\'s "$(touch made)" here.txt']
    for name in [*names, "in/other.md"]:
        put(name, "content")
    result = run(job("Each", for_each="in/*.txt", milestones=[Milestone(run=command)]), work=lambda *_: "ok")
    assert (result.status, [each["item"] for each in result.tasks[0].value]) == ("done", names)
    assert not (workspace / "made").exists()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"for_each": "*.csv"}, "matches no file"),
        ({"for_each": [{"a": 1}], "goal": "Do {item.b}"}, "has no 'b'"),
        ({"for_each": [""], "milestones": [Milestone(description="written", file="{item}")]}, "file empty"),
    ],
)
def test_items_that_cannot_be_used_fail_the_subtask_with_the_cause(run, fields, message):
    result = run(job("Each", **fields), work=lambda *_: "ok", max_repairs=0)
    assert result.status == "failed" and message in result.message


def test_a_retry_of_the_source_maps_over_its_new_result(run, workspace):
    lists = iter([["a", "b"], ["c"]])

    def work(self, task, context):
        return task.item or next(lists)

    first = run(job("List", milestones=[]), job("Each", for_each="List", milestones=[]), work=work)
    options = Options(model=run.model, agents=[agent(work)])
    again = asyncio.run(runner.resume(first.run_id, {}, options, retry=runner.Retry("1")))
    assert (again.status, again.tasks[1].value) == ("done", [{"item": "c", "result": "c"}])


def test_a_plan_file_keeps_items_as_typed_and_is_written_back_whole():
    fields = "for_each: [no, 1.10, {a: 1}], may_fail: 1, returns: {type: integer, minimum: 0}"
    text = f"goal: All\nsubtasks:\n- {{name: Each, goal: Do, {fields}}}"
    plan = parse_plan(text, "plan.yaml")
    assert plan.subtasks[0].for_each == ("no", "1.10", {"a": 1})
    assert parse_plan(dump_plan(plan), "plan.yaml") == plan
    with pytest.raises(branchwork.UsageError, match=r"plan.yaml:3: 'returns' .* no JSON Schema"):
        parse_plan(text.replace("integer", "int"), "plan.yaml")


def test_python_items_become_json_and_their_number_is_limited():
    assert job("Each", for_each=iter([Path("a"), Size(width=1)])).for_each == ("a", {"width": 1})
    with pytest.raises(ValidationError, match="at most 5,000"):
        job("Each", for_each=range(10**9))


@pytest.mark.parametrize("rule", ["*.csv", "data/", "data/*", "b.csv"])
def test_a_glob_that_names_a_folder_finds_its_ignored_files(run, put, rule):
    for name in ("data/a.csv", "data/b.csv", "data/.env"):
        put(name)
    put(".gitignore", rule)
    result = run(job("Each", for_each="data/*"), work=lambda *_: "ok")
    assert [each["item"] for each in result.tasks[0].value] == ["data/a.csv", "data/b.csv"]
