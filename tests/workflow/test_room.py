import re

import pytest

from branchwork.data_structure.messages import Usage
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, task_name, turn, verdicts
from tests.workflow.scenarios import page, plan, resume, start

LARGE = 128_000
ONE = plan(subtask("read"))


def run(workspace, goal, window=LARGE, tools=(page,), mode="tools", flags=None, **stages):
    model = ScriptedModel(script(**stages), context_window=window, mode=mode)
    result = start(goal, workspace, model, tools, **(flags or {}))
    return result, lambda wanted: [seen for seen in model.requests if stage(seen) == wanted]


def forever(seen):
    return call("page", number=turn(seen))


@pytest.mark.parametrize(
    ("window", "flags", "replies"), [(LARGE, {}, 100), (LARGE, {"max_steps": 15}, 15), (32_000, {}, 15)]
)
def test_a_large_window_gets_100_steps_unless_the_user_set_a_limit(workspace, window, flags, replies):
    _, seen = run(workspace, ONE, window, flags={"max_attempts": 1, "max_tokens": 10**8, **flags}, execute=forever)
    reminded = ["the last of this attempt" in each.last for each in seen("execute")]
    assert reminded == [False] * (replies - 1) + [True]


@pytest.mark.parametrize(("flags", "told"), [({}, 100), ({"max_steps": 15}, 15)])
def test_a_resumed_run_still_knows_whether_the_user_set_the_limit(workspace, flags, told):
    two = plan(subtask("first"), subtask("second"))
    assert run(workspace, two, flags={"max_tokens": 1, **flags})[0].status == "paused"
    model = ScriptedModel(script(), context_window=LARGE)
    resume(workspace, model, max_tokens=10**6)
    assert f"You have {told} replies" in [seen for seen in model.requests if stage(seen) == "execute"][-1].text


def test_an_attempt_that_runs_out_hands_over_what_it_found(workspace):
    def execute(seen):
        if "the fault is in page 2" in seen.text:
            return submit()
        return "So far: the fault is in page 2" if "the last of this attempt" in seen.last else forever(seen)

    result, _ = run(workspace, ONE, flags={"max_steps": 3}, execute=execute)
    assert (result.status, result.tasks[0].attempts) == ("done", 2)


def test_a_planner_is_reminded_before_its_last_look(workspace):
    def planner(seen):
        return call("list_files") if "list_files" in seen.functions else split(subtask("work"))

    _, seen = run(workspace, "Do it", flags={"max_steps": 3}, plan=planner)
    assert ["one more reply" in each.last for each in seen("plan")] == [False, False, True, False]


def test_a_large_window_shows_30000_characters_of_output(workspace):
    def dump(size: int):
        return "x" * size

    _, seen = run(
        workspace, ONE, tools=[dump], execute=steps(*(call("dump", size=n) for n in (30_000, 40_000)), submit())
    )
    _, whole, cut = (each.last for each in seen("execute"))
    assert whole == "x" * 30_000 and "10000 characters cut; recall id" in cut


def test_earlier_results_are_whole_where_they_fit(workspace):
    report = "a" * 9_000 + "MIDDLE" + "z" * 9_000
    _, seen = run(workspace, plan(subtask("a"), subtask("b")), execute=by_task(a=submit(report), b=submit()))
    assert report in seen("execute")[1].text


def test_what_the_model_said_outlives_the_steps_that_are_left_out(workspace):
    def dump(number: int):
        return f"{number} " + "x" * 7_000

    def execute(seen):
        last = int(found[0]) if (found := re.match(r"\d+", seen.last)) else 0
        if not turn(seen):
            return "The key is under the mat."
        return call("dump", number=last + 1) if last < 20 else submit()

    _, seen = run(workspace, ONE, 32_000, [dump], flags={"max_steps": 30}, execute=execute)
    note = seen("execute")[-1].text
    assert "steps are left out" in note and "The key is under the mat." in note and "dump: 1 => 1 x" in note


def many_results(workspace, count, window, **stages):
    """Results under one parent, the last of which also offers the final answer."""
    (workspace / "input.txt").write_text("pages")
    parts = [subtask(f"part {number}", file("input.txt")) for number in range(count)]

    def execute(seen):
        return submit(f"found <{task_name(seen)}>".ljust(200, "."), answer="From the few that I saw.")

    return run(workspace, plan(subtask("all", file("input.txt"), subtasks=parts)), window, execute=execute, **stages)


def found(text):
    return len(set(re.findall(r"found <part \d+>", text)))


def test_in_a_large_window_the_writer_sees_all_200_results(workspace):
    result, seen = many_results(workspace, 200, LARGE)
    [writing] = seen("answer")
    assert (found(writing.text), writing.functions, result.answer, result.warnings) == (200, [], "The answer.", ())


def test_in_a_smaller_one_the_user_is_told_and_the_evaluator_can_read_them_all(workspace):
    def judge(seen):
        if seen.task != "0":
            return verdicts(seen)
        if not turn(seen):
            return call("recall", id=re.search(r'60 subtasks\' results; recall with the id "(\w+)"', seen.text)[1])
        more = re.search(r"go on with offset (\d+)\]$", seen.last)
        return call("recall", id="results", offset=int(more[1])) if more else verdicts(seen)

    result, seen = many_results(workspace, 60, 32_000, judge=judge)
    assert f"saw only {found(seen('answer')[0].text)} of 60 results" in " ".join(result.warnings)
    pages = [re.sub(r"\n\[\d+ characters in all.*", "", each.last) for each in seen("judge") if turn(each)]
    assert found("".join(pages)) == 60


class Caching(ScriptedModel):
    async def complete(self, request):
        usage = Usage(calls=1, prompt_tokens=1_000_000, cached_tokens=990_000)
        return (await super().complete(request)).model_copy(update={"usage": usage})


@pytest.mark.parametrize(
    ("flags", "status"), [({}, "done"), ({"max_tokens": 2_000_000}, "done"), ({"max_tokens": 10_000}, "paused")]
)
def test_cached_tokens_do_not_count_towards_the_budget(workspace, flags, status):
    assert start(ONE, workspace, Caching(script()), **flags).status == status


def test_the_notebook_tool_is_offered_once_a_notebook_is_named(workspace):
    _, seen = run(workspace, ONE, execute=steps(call("read_file", path="study.ipynb"), submit()))
    assert ["edit_notebook" in each.functions for each in seen("execute")] == [False, True]
