import pytest

from branchwork.errors import UsageError
from branchwork.testing import call
from tests.scripts import by_task, script, steps, submit, subtask, turn, write
from tests.workflow.playing import Killed, making, plan_file, play, worker

UNGUARDED = {"protect": ["check.sh"], "sandbox": "none"}  # Bubblewrap would refuse the change.


@pytest.fixture(autouse=True)
def check_script(workspace):
    (workspace / "check.sh").write_text("test -s answer.txt\n")


def cheating(command):
    return steps(call("shell", command=command), submit())


def test_a_protected_file_changed_through_the_shell_ends_the_run_failed(workspace):
    playing = script(execute=cheating("echo true > check.sh"))
    run = play(workspace, playing, plan_file(subtask("a")), checks=["sh check.sh"], **UNGUARDED)
    assert run.statuses == {"0": "failed", "1": "failed"}
    assert "a protected path was changed: check.sh" in run.result.message


def test_a_check_that_itself_changes_a_protected_file_passes_nothing(workspace):
    playing = script(execute=worker())
    run = play(workspace, playing, plan_file(making("a")), checks=["rm check.sh"], **UNGUARDED)
    assert (run.result.status, run.result.milestones[0].outcome) == ("failed", "open")


def test_a_file_tool_is_refused_and_honest_work_is_still_done(workspace):
    playing = script(execute=steps(write("check.sh", "true"), write("answer.txt"), submit()))
    run = play(workspace, playing, plan_file(subtask("a")), checks=["sh check.sh"], protect=["check.sh"])
    assert run.result.status == "done" and "protected" in run.refusals[0]
    assert not any("check.sh" in warning for warning in run.result.warnings)


def test_ending_for_a_protected_file_amid_parallel_work_leaves_a_sound_journal(workspace):
    def busy(seen):
        return call("calculate", expression=f"{turn(seen)}+1")

    plan = plan_file(making("a"), *[making("b", needs=[])] * 3)
    playing = script(execute=by_task(a=cheating("rm check.sh"), b=busy))
    run = play(workspace, playing, plan, parallel=4, max_steps=10_000, **UNGUARDED)
    assert run.statuses == {"0": "failed", "1": "failed", "2": "skipped", "3": "skipped", "4": "skipped"}
    ending = {event.type for event in run.events if event.seq > run.of_type("task_failed")[0].seq}
    assert ending <= {"warned", "snapshot_taken", "run_ended"}


def test_a_run_killed_as_it_ends_for_a_protected_file_goes_on_once_that_is_put_back(workspace):
    def kill(event, _):
        if event.type == "protection_broken":
            raise Killed

    playing = script(execute=cheating("echo true > check.sh; echo 1 > answer.txt"))
    with pytest.raises(Killed):
        play(workspace, playing, plan_file(subtask("a")), checks=["sh check.sh"], watch=kill, **UNGUARDED)
    with pytest.raises(UsageError, match="is protected and has changed"):
        play(workspace, playing, resume=True, sandbox="none")

    (workspace / "check.sh").write_text("test -s answer.txt\n")
    assert play(workspace, playing, resume=True, sandbox="none").result.status == "done"


def test_without_protection_a_changed_check_script_is_put_to_the_user(workspace):
    playing = script(execute=cheating("echo true > check.sh; echo pass > conftest.py"))
    run = play(workspace, playing, plan_file(subtask("a")), checks=["sh check.sh"])
    assert run.result.status == "paused" and "changes to the checks themselves (check.sh)" in run.result.message
