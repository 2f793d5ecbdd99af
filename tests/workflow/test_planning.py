import pytest

from branchwork.errors import UsageError
from branchwork.testing import call
from tests.scripts import script, split, steps, submit, write
from tests.workflow.playing import making, plan_file, play, worker


def test_success_costs_no_planning_call_after_the_first(workspace):
    run = play(workspace, script(plan=split(making("a"), making("b")), execute=worker()))
    assert run.stages == ["plan", *["execute", "execute", "judge"] * 2, "answer", "judge"]
    assert (run.result.status, run.result.usage.calls) == ("done", 9)


def test_a_subtask_marked_expand_is_planned_when_reached_with_what_is_known_by_then(workspace):
    plans = iter([split(making("a"), making("c", expand=True)), split(making("b"), making("c"))])
    run = play(workspace, script(plan=lambda _: next(plans), execute=worker()))
    assert run.statuses == dict.fromkeys(["0", "1", "2", "2.1", "2.2"], "done")
    assert "wrote a" in run.seen("plan")[1].text
    assert run.tasks["2"].attempts == 0 and "refine" not in run.stages


def test_expanding_stops_at_the_depth_limit(workspace):
    run = play(workspace, script(plan=split(making("a", expand=True)), execute=worker()), max_depth=2)
    assert run.statuses == {"0": "done", "1": "done", "1.1": "done"}


def test_with_no_valid_plan_the_goal_runs_as_one_subtask_under_the_users_check(workspace):
    playing = script(plan="First I would think.", execute=steps(write("a.txt"), submit()))
    run = play(workspace, playing, checks=["test -s a.txt"])
    assert run.statuses == {"0": "done", "1": "done"} and len(run.seen("plan")) == 3
    assert (run.tasks["1"].goal, run.tasks["1"].milestones[0].run) == ("Make the files", "test -s a.txt")
    assert any("runs as one subtask" in warning for warning in run.result.warnings)


def test_a_subtask_that_cannot_be_expanded_is_executed_as_it_is(workspace):
    run = play(workspace, script(plan=split(), execute=worker()), plan_file(making("a", expand=True)))
    assert run.statuses == {"0": "done", "1": "done"}
    assert any("subtask 1 runs as one subtask" in warning for warning in run.result.warnings)


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (split(making("x", needs=["y"]), making("y", needs=["x"])), "cycle"),
        (split(making("x"), making("y", needs=["nobody"])), "'nobody'"),
        (split(making("x", ability="juggling")), "'juggling'"),
        (split(*(making(f"part{number}") for number in range(51))), "--max-width"),
        (split({"name": "x"}, making("y")), "goal: is required"),
        (call("write_file", path="a"), "SUBTASK_SPLIT"),
    ],
)
def test_a_plan_that_breaks_a_rule_goes_back_to_the_planner_with_the_reason(workspace, wrong, reason):
    run = play(workspace, script(plan=steps(wrong, split(making("a"))), execute=worker()))
    assert reason in run.seen("plan")[1].last
    assert (run.statuses, run.order) == ({"0": "done", "1": "done"}, ["a"])


def test_a_plan_file_with_a_cycle_is_refused_before_any_call(workspace):
    with pytest.raises(UsageError, match="not an earlier sibling"):
        play(workspace, [], plan_file(making("a", needs=["b"]), making("b", needs=["a"])))
