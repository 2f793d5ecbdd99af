import asyncio

import pytest

from branchwork.data_structure.run import events as ev
from branchwork.errors import UsageError
from branchwork.testing import ScriptedModel, call
from tests.scripts import by_task, file, script, steps, submit, subtask, task_name
from tests.workflow.scenarios import events_of, plan, resume, start, statuses


@pytest.mark.parametrize("parallel", [1, 3])
def test_as_many_ready_subtasks_run_at_once_as_is_allowed(workspace, parallel):
    barrier, inside, peaks = asyncio.Barrier(parallel), [], []

    async def meet():
        inside.append(1)
        peaks.append(len(inside))
        await asyncio.wait_for(barrier.wait(), 30)
        await asyncio.sleep(0.005)
        return inside.pop()

    model = ScriptedModel(script(execute=steps(call("meet"), submit())))
    six = plan(*(subtask(f"part {number}", needs=[]) for number in range(6)))
    assert start(six, workspace, model, [meet], parallel=parallel).status == "done"
    assert (len(peaks), max(peaks)) == (6, parallel)


def test_a_subtask_waits_for_what_it_needs_and_sees_only_those_results(workspace):
    joined = asyncio.Event()

    async def linger():
        await asyncio.wait_for(joined.wait(), 30)

    def on_event(event, state):
        if isinstance(event, ev.TaskDone) and event.task == "3":
            joined.set()

    model = ScriptedModel(
        script(
            execute=by_task(
                quick=submit("QUICK"), slow=steps(call("linger"), submit("SLOW")), next=submit(), all=submit()
            )
        )
    )
    four = plan(subtask("quick"), subtask("slow", needs=[]), subtask("next", needs=["quick"]), subtask("all"))
    start(four, workspace, model, [linger], on_event, parallel=4)

    assert [event.task for event in events_of(workspace) if isinstance(event, ev.TaskDone)] == ["1", "3", "2", "4", "0"]
    told = {task_name(seen): seen.text for seen in model.requests if "linger" in seen.functions}
    assert "QUICK" in told["next"] and "SLOW" not in told["next"]
    assert "QUICK" in told["all"] and "SLOW" in told["all"]


@pytest.mark.parametrize("parallel", [1, 4])
def test_a_failure_holds_back_only_what_depends_on_it(workspace, parallel):
    model = ScriptedModel(script(execute=lambda seen: submit(success=task_name(seen) != "bad")))
    tasks = plan(
        subtask("bad"),
        subtask("good", needs=[]),
        subtask("after bad", needs=["bad"]),
        subtask("after good", needs=["good"]),
        subtask("after that", needs=["after bad"]),
    )
    result = start(tasks, workspace, model, parallel=parallel)
    assert (result.status, statuses(result)) == ("failed", ["failed", "done", "skipped", "done", "skipped"])


@pytest.mark.parametrize("needs", [["b"], ["a"], ["nobody"]])
def test_cycles_and_unknown_names_are_refused_before_any_call(workspace, needs):
    model = ScriptedModel(script())
    with pytest.raises(UsageError, match=needs[0]):
        start(plan(subtask("a", needs=needs), subtask("b", needs=["a"])), workspace, model, parallel=2)
    assert model.requests == []


def test_a_step_that_lands_as_another_ends_the_run_leaves_the_journal_readable(workspace):
    (workspace / "rules.txt").write_text("fixed")
    waiting, ended = asyncio.Event(), asyncio.Event()

    async def wait():
        waiting.set()
        await ended.wait()

    async def overwrite():
        await waiting.wait()
        (workspace / "rules.txt").write_text("changed")

    def on_event(event, state):
        if isinstance(event, ev.RunEnded):
            ended.set()

    model = ScriptedModel(script(execute=by_task(a=steps(call("overwrite"), submit()), b=call("wait"))))
    two = plan(subtask("a", file("rules.txt")), subtask("b", needs=[]))
    result = start(two, workspace, model, [wait, overwrite], on_event, parallel=2, protect=["rules.txt"])

    assert result.status == "failed" and "protected" in result.message
    assert isinstance(events_of(workspace)[-1], ev.RunEnded)
    assert resume(workspace) == result
