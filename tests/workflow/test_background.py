"""A background command lasts until its subtask's checks are over, and nobody counts on one that a pause has ended."""

import socket
import sys

import pytest

from branchwork.config.sources import default_home
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.testing import call
from tests.scripts import by_task, script, steps, submit, subtask, turn, write
from tests.workflow.playing import plan_file, play
from tests.workflow.scenarios import LISTEN

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs flock")

HOLD = f"flock lock {LISTEN}"
START = call("shell", command=HOLD, background=True, timeout=0.01)
WAIT = call("shell", command="while flock -n lock true; do sleep 0.01; done", timeout=10)
RUNNING = {"description": "it is running", "run": "! flock -n lock true"}
ENDED = {"description": "it has ended", "run": "flock -n lock true"}


def test_it_runs_for_the_subtasks_checks_and_no_longer(workspace):
    plan = plan_file(subtask("a", RUNNING), subtask("b", ENDED))
    played = play(workspace, script(execute=by_task(a=steps(START, WAIT, submit()), b=submit())), plan)
    assert played.result.status == "done" and played.order == ["a", "b"]
    assert [event.running for event in played.of_type("background_changed")] == [(HOLD,), ()]


@pytest.mark.parametrize(("later", "status"), [("good", "done"), ("broken", "failed")])
def test_a_kept_check_that_needs_a_server_is_repeated_against_the_files_of_the_time(workspace, put, later, status):
    put("page", "good")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    fetch = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET /page HTTP/1.0\\r\\n\\r\\n' >&3; grep -q good <&3"
    serve = call("shell", command=f"python -m http.server -b 127.0.0.1 {port}", background=True, timeout=30)
    plan = plan_file(subtask("a", {"description": "it serves", "run": fetch, "keep": True}), subtask("b"))
    execute = by_task(a=steps(serve, submit()), b=steps(write("page", later), submit()))
    played = play(workspace, script(execute=execute), plan, max_attempts=1)
    assert played.statuses == {"0": status, "1": "done", "2": status}


def test_a_new_attempt_finds_nothing_running(workspace):
    replies = iter([START, WAIT, submit(), submit()])
    played = play(workspace, script(execute=lambda _: next(replies)), plan_file(subtask("a", ENDED)))
    assert played.result.status == "done" and played.order == ["a", "a"]


def test_a_subtask_that_ends_leaves_its_neighbours_running(workspace):
    plan, done = plan_file(subtask("a", RUNNING), subtask("b", needs=[])), set()

    def watch(event, state):
        if isinstance(event, ev.TaskDone):
            done.add(event.task)

    def outlast(seen):
        if turn(seen) < 2 or "2" in done:
            return (START, WAIT, submit())[min(turn(seen), 2)]
        return call("shell", command=f"sleep 0.1; echo {turn(seen)}")

    other = call("shell", command="sleep 30", background=True, timeout=0.01)
    execute = by_task(a=outlast, b=steps(other, submit()))
    played = play(workspace, script(execute=execute), plan, parallel=2, max_steps=200, watch=watch)
    assert played.result.status == "done" and sorted(played.order) == ["a", "b"]


@pytest.mark.parametrize("after", ["call_finished", "replied", "submitted"])
def test_after_a_pause_the_model_is_told_before_it_or_a_check_counts_on_one(workspace, after):
    def pause(event, state):
        if event.type == after and state.tree["1"].background:
            with Records(default_home()) as records:
                records.pause(state.id)

    plan = plan_file(subtask("a", RUNNING))
    paused = play(workspace, script(execute=steps(START, submit())), plan, watch=pause, max_attempts=1)
    assert paused.result.status == "paused"

    replies = iter([START, WAIT, submit()])
    resumed = play(workspace, script(execute=lambda _: next(replies)), resume=True)
    assert f"Start again those still needed:\n- {HOLD}" in resumed.requests[0].text
    assert resumed.result.status == "done" and not resumed.of_type("attempt_failed")


def test_a_time_out_names_the_limit_and_how_to_raise_it(workspace):
    check = {"description": "slow", "run": "sleep 30"}
    execute = steps(call("shell", command="sleep 30"), call("shell", command="sleep 0.2", timeout=30), submit())
    played = play(
        workspace,
        script(execute=execute),
        plan_file(subtask("a", check)),
        command_timeout=0.1,
        check_timeout=0.2,
        max_attempts=1,
    )
    first, second, *_ = played.of_type("call_finished")
    assert (
        first.output.endswith("[the limit was 0.1 seconds; the argument timeout, up to 3600, raises it]") and second.ok
    )
    assert "0.2 seconds; --check-timeout raises" in played.of_type("task_failed")[0].evidence


@pytest.mark.parametrize(("mode", "told"), [("tools", True), ("text", False)])
def test_only_a_model_with_native_tools_hears_of_the_options_and_of_what_is_installed(workspace, put, mode, told):
    put("node_modules/.bin/pnpm", "#!/bin/sh").chmod(0o755)
    played = play(workspace, script(), plan_file(subtask("a")), http=True, call_mode=mode)
    sent = str(played.requests[0].body)
    assert [word in sent for word in ("pnpm", "a new shell", "timeout")] == [told] * 3
