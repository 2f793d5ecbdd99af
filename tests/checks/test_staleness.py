"""What was found to hold counts only while the files that it was found on are there."""

import pytest

import branchwork
from branchwork import Milestone, Plan, Subtask
from branchwork.config.sources import default_home
from branchwork.data_structure.run import events as ev
from branchwork.errors import ProviderError
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel
from branchwork.workflow.ending import cancel
from tests.checks.replies import check, doing, shell
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write
from tests.workflow.scenarios import plan, resume, start
from tests.workflow.test_crashes import Crash


def independent(*names):
    kept = subtask("Make", check("grep -q 42 a", keep=True))
    return split(kept, *(subtask(name, needs=["Make"]) for name in names))


def test_only_the_subtask_that_broke_a_keep_milestone_fails(run):
    execute = by_task(Make=doing(write("a", "42")), Break=doing(shell("rm -f a")), Other=submit())
    result, _ = run(plan=independent("Break", "Other"), execute=execute)

    assert (result.status, [task.status for task in result.tasks]) == ("failed", ["done", "failed", "done"])
    assert (result.tasks[0].milestones[0].outcome, result.tasks[1].attempts) == ("stale", 2)


def test_a_keep_milestone_that_was_mended_can_be_broken_again(run):
    breaking, making = doing(shell("rm -f a")), doing(write("a", "42"))
    execute = by_task(Make=making, Break=breaking, Mend=making, Again=breaking)
    result, _ = run(plan=independent("Break", "Mend", "Again"), execute=execute)
    assert [task.status for task in result.tasks] == ["done", "failed", "done", "failed"]


@pytest.mark.parametrize(("broken", "status"), [(None, "done"), (0, "failed")])
def test_the_keep_milestones_of_items_run_again_when_all_items_have_ended(workspace, broken, status):
    def holds(context):
        calls.append(context.item)
        return context.item != broken or 11 not in calls

    calls = []
    each = Subtask(name="Each", goal="Do it", for_each=range(12), milestones=[Milestone(function=holds, keep=True)])
    given, model = Plan(goal="Do all", subtasks=[each]), ScriptedModel(script())
    result = branchwork.run(plan=given, model=model, workspace=workspace, max_repairs=0)

    assert (result.tasks[0].status, len(calls)) == (status, 3 * 12)


@pytest.mark.parametrize(("command", "outcome"), [("rm a", "open"), ("true", "checked")])
def test_a_cancelled_run_shows_as_checked_only_what_was_checked_on_its_last_files(run, workspace, command, outcome):
    def then_an_outage(seen):
        if "[exit code" in seen.last:
            raise ProviderError("no answer")
        return shell(f"{command}; false")

    execute = by_task(Make=doing(write("a", "42")), Tidy=then_an_outage)
    paused, _ = run(plan=split(subtask("Make", file("a")), subtask("Tidy")), execute=execute)
    with Records(default_home()) as records:
        cancel(records, paused.run_id)

    result = branchwork.resume(workspace=workspace)
    assert (result.status, result.tasks[0].milestones[0].outcome) == ("failed", outcome)


@pytest.mark.parametrize("snapshots", [True, False])
@pytest.mark.parametrize("last", [ev.Checked, ev.Verified, ev.TaskDone])
def test_the_goal_is_checked_again_if_files_changed_after_a_kill(workspace, put, last, snapshots):
    def kill(event, state):
        if isinstance(event, last) and event.task == "0":
            raise Crash

    model = ScriptedModel(script(execute=steps(write("a", "42"), submit())))
    given = plan(subtask("One"), subtask("Two")).model_copy(update={"milestones": (Milestone(run="grep 42 a"),)})
    with pytest.raises(Crash):
        start(given, workspace, model, on_event=kill, max_repairs=0, snapshots=snapshots)

    put("a", "41")
    result = resume(workspace, model)
    assert (result.status, result.milestones[0].outcome) == ("failed", "failed")
