import asyncio
import os
from pathlib import Path

import pytest

from branchwork.data_structure.run import events as ev
from branchwork.testing import ScriptedModel, call
from tests.scripts import file, script, split, stage, steps, submit, subtask, turn
from tests.workflow.playing import Killed
from tests.workflow.scenarios import events_of, plan, resume, start

ONE = plan(subtask("solve", file("out.txt", "good")))


def writing(texts, **stages):
    """Rival N writes the Nth text, and a file that only it has."""

    def execute(seen):
        number = int(seen.task.removeprefix("1#"))
        command = f"echo {texts[number - 1]} > out.txt; touch by{number}"
        return submit(f"result {number}") if turn(seen) else call("shell", command=command)

    return script(execute=execute, **stages)


def names(workspace):
    return sorted(path.name for path in workspace.iterdir())


def choosing(model):
    return [seen for seen in model.requests if stage(seen) == "choose"]


def test_the_evaluator_chooses_among_those_that_pass_and_the_others_leave_nothing(workspace):
    model = ScriptedModel(writing(["bad", "good", "very good"], choose=call("ATTEMPT_CHOICE", reason="r", attempt=2)))
    result = start(ONE, workspace, model, best_of=3)
    assert (result.status, names(workspace)) == ("done", ["by3", "out.txt"])
    [task], [asked] = result.tasks, choosing(model)
    assert (task.result, task.subtasks, task.milestones[0].outcome) == ("result 3", (), "checked")
    assert "+good" in asked.text and "+very good" in asked.text and "+bad" not in asked.text
    assert task.usage.calls == 7
    assert not list(Path(os.environ["BRANCHWORK_HOME"]).glob("work/*"))


def test_the_only_one_that_passes_is_kept_without_asking(workspace):
    model = ScriptedModel(writing(["bad", "good"]))
    assert start(ONE, workspace, model, best_of=2).status == "done"
    assert (names(workspace), choosing(model)) == (["by2", "out.txt"], [])


def test_if_none_passes_the_next_attempts_hear_why_and_nothing_is_left(workspace):
    model = ScriptedModel(writing(["bad"] * 2))
    result = start(ONE, workspace, model, best_of=2)
    assert (result.status, result.tasks[0].attempts, names(workspace)) == ("failed", 2, [])
    assert any(seen.task == "1#1" and "does not contain 'good'" in seen.text for seen in model.requests)


@pytest.mark.parametrize("reply", ["I like both.", call("ATTEMPT_CHOICE", reason="r", attempt=7)])
def test_with_no_usable_choice_the_first_that_passed_is_kept(workspace, reply):
    assert start(ONE, workspace, ScriptedModel(writing(["good"] * 2, choose=reply)), best_of=2).status == "done"
    assert names(workspace) == ["by1", "out.txt"]


def test_the_attempts_run_at_once_and_other_subtasks_wait_their_turn(workspace):
    barrier, began = asyncio.Barrier(3), []

    class Meeting(ScriptedModel):
        async def complete(self, request):
            if request.ability == "task_execution":
                await asyncio.wait_for(barrier.wait(), 30)
            return await super().complete(request)

    def note(event, state):
        if isinstance(event, ev.Forked | ev.TaskDone):
            began.append(event.task)

    model = Meeting(script(choose=call("ATTEMPT_CHOICE", reason="r", attempt=1)))
    result = start(plan(subtask("a"), subtask("b", needs=[])), workspace, model, (), note, best_of=3)
    assert (result.status, began) == ("done", ["1", "1", "2", "2", "0"])


@pytest.mark.parametrize("after", [ev.Forked, ev.CallFinished, ev.RivalEnded, ev.Chosen, ev.Merged])
def test_it_resumes_from_any_stage(workspace, after):
    def stop(event, state):
        if isinstance(event, after):
            raise Killed

    texts = writing(["good", "very good"], choose=call("ATTEMPT_CHOICE", reason="r", attempt=2))

    def careful(seen):
        unknown = stage(seen) == "execute" and "unknown" in seen.last
        return call("shell", command="echo very good > out.txt; touch by2") if unknown else texts(seen)

    with pytest.raises(Killed):
        start(ONE, workspace, ScriptedModel(careful), (), stop, best_of=2)
    assert resume(workspace, ScriptedModel(careful)).status == "done"
    assert (names(workspace), (workspace / "out.txt").read_text()) == (["by2", "out.txt"], "very good\n")


def test_with_a_tool_of_the_users_it_makes_one_attempt_and_says_why(workspace):
    def deploy():
        """It works on the real folder."""

    result = start(plan(subtask("a")), workspace, ScriptedModel(script()), [deploy], best_of=3)
    assert not any(isinstance(event, ev.Forked) for event in events_of(workspace))
    assert any("--best-of is ignored" in warning and "deploy" in warning for warning in result.warnings)


def test_rivals_are_no_subtasks_so_a_later_split_numbers_its_parts_from_one(workspace):
    shown = []
    refine = steps(split(subtask("part")), call("REFINE_SUBMIT"))
    replies = script(refine=refine, choose=call("ATTEMPT_CHOICE", reason="r", attempt=1))
    result = start(
        ONE, workspace, ScriptedModel(replies), (), lambda event, _: shown.append(event), best_of=2, max_refinements=1
    )
    assert [each.id for each in result.tasks[0].subtasks] == ["1.1"]
    assert {(each.task, each.rival) for each in shown if each.type == "rival_ended"} == {
        ("1", 1),
        ("1", 2),
        ("1.1", 1),
        ("1.1", 2),
    }
