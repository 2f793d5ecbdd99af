import random

import pytest

from branchwork.data_structure.edits import Modify, Split
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.fold import apply, fold
from branchwork.testing import call
from branchwork.workflow.runner import Retry
from branchwork.workflow.schedule import next_steps
from tests.scripts import script, split, submit, subtask, verdicts, write
from tests.workflow.playing import DONE, edit, making, play

PLAN = [subtask("a"), subtask("b", needs=[], expand=True), subtask("c", needs=["a"]), subtask("d", needs=[])]


def steps_after(*events, **limits):
    start = ev.RunStarted(goal="g", workspace="w", limits=Limits(**limits), subtasks=PLAN)
    return [(step.action, step.task) for step in next_steps(fold("run", [start, *events]))]


def began(task, stage, reason=None):
    return ev.Began(task=task, stage=stage, ability="a", briefing={}, reason=reason)


def test_ready_subtasks_go_in_order_up_to_the_parallel_limit():
    assert steps_after() == [("execute", "1")]
    assert steps_after(parallel=8) == [("execute", "1"), ("plan", "2"), ("execute", "4")]


def test_work_under_way_keeps_its_place():
    assert steps_after(began("4", "execute"), parallel=2) == [("execute", "4"), ("execute", "1")]


def test_a_paused_run_has_no_step():
    assert steps_after(ev.RunPaused(reason="requested", message="")) == []


def test_a_plan_made_while_plan_refine_thinks_still_waits_for_its_review():
    planned = ev.PlanEdited(task="2", edits=[Split(target="2", subtasks=[subtask("x")])], author="model", stage="plan")
    events = [ev.Reviewed(outcome="accepted"), ev.TaskFailed(task="1", evidence="e"), began("1", "refine", "failure")]
    assert steps_after(*events, planned, parallel=2) == [("refine", "1"), ("execute", "2.1")]
    assert steps_after(*events, planned, parallel=2, review=True) == [("refine", "1")]


def test_a_subtask_that_failed_with_no_attempt_is_repaired_even_if_one_before_it_is_lost():
    events = [
        ev.PlanEdited(edits=[Modify(target="2", needs="all")], author="person"),
        ev.TaskFailed(task="2", evidence="e"),
        ev.TaskFailed(task="1", evidence="e"),
        ev.RefinementRefused(task="1", reason="failure", message="limit"),
    ]
    assert steps_after(*events, parallel=2) == [("reflect", "2"), ("skip", "3")]


def erratic(seed):
    """A model that plans, works, judges and repairs at random."""
    dice = random.Random(seed)

    def some():
        needs = [None, [], ["a"]]
        return [
            making(name, needs=dice.choice(needs), expand=dice.random() < 0.2) for name in "abc"[: dice.randint(1, 3)]
        ]

    def refine(_):
        target = dice.choice(["0", "1", "2", "1.1", "2.1"])
        edits = [edit("ADD", target, subtasks=some()), edit("MODIFY", target, goal="again"), edit("DELETE", target)]
        return dice.choice([*edits, split(*some()), DONE, call("REFINE_SUBMIT", goal_reached=True)])

    return script(
        plan=lambda _: split(*some()),
        execute=lambda _: dice.choice(
            [write("a.txt"), write("b.txt"), submit(), submit(replan=True), submit("no", False)]
        ),
        judge=lambda seen: verdicts(seen, dice.random() < 0.7),
        refine=refine,
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_run_with_an_erratic_model_ends_and_is_done_only_if_its_milestones_hold(workspace, seed):
    for retry in (None, Retry("1")):
        run = play(workspace, erratic(seed), retry=retry, parallel=3, max_refinements=5)
        assert set(run.statuses.values()) <= {"done", "failed", "skipped"}
        assert (run.result.status == "done") == (run.result.milestones[0].outcome == "judged")
        for task in run.tasks.values():
            assert task.status != "done" or all((workspace / m.file).exists() for m in task.milestones if m.file)


@pytest.mark.parametrize("seed", range(3))
def test_looking_at_part_of_a_wide_plan_gives_the_steps_that_looking_at_all_of_it_would(seed):
    dice = random.Random(seed)
    needs = [dice.choice([None, [], [], [f"t{dice.randrange(n)}"]]) if n else None for n in range(40)]
    wide = [subtask(f"t{number}", needs=each) for number, each in enumerate(needs)]
    events = [ev.RunStarted(goal="g", workspace="w", limits=Limits(parallel=3), subtasks=wide)]
    state = fold("run", events)
    while (steps := next_steps(state))[0].task != "0":
        whole = fold("run", events)
        whole.limits = Limits(parallel=64)
        assert steps == next_steps(whole)[:3]
        step = dice.choice(next_steps(whole))
        if step.action == "skip":
            new = [ev.TaskSkipped(task=step.task)]
        elif state.tree[step.task].status == "todo":
            new = [began(step.task, "execute")]
        elif dice.random() < 0.95:
            new = [ev.TaskDone(task=step.task, result="r")]
        else:
            refused = ev.RefinementRefused(task=step.task, reason="failure", message="limit")
            new = [ev.TaskFailed(task=step.task, evidence="e"), refused]
        for event in new:
            events.append(event)
            apply(state, event)
