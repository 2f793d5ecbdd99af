"""Stopping a run from outside: a kill, a pause, a cancel, or an endpoint that fails."""

import asyncio
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from branchwork.config.sources import default_home, load_settings
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from branchwork.workflow import runner
from branchwork.workflow.ending import CANCELLED, cancel
from branchwork.workflow.options import Options
from tests.scripts import by_task, script, steps, submit, subtask
from tests.workflow.scenarios import events_of, plan, resume, start, statuses

TWO = plan(subtask("a"), subtask("b"))
DRIVER = """
import sys
from tests.workflow.scenarios import *
command = "flock lock sh -c 'echo once >> ready; exec sleep 60'"
start(plan(subtask("wait")), sys.argv[1], ScriptedModel([call("shell", command=command)]))
"""
CONTROLLER = """
import pathlib, sys
from branchwork.journal.records import Records
from branchwork.workflow.ending import cancel
with Records(pathlib.Path(sys.argv[1])) as records:
    {"cancel": cancel, "pause": Records.pause}[sys.argv[2]](records, records.runs()[0].id)
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def listed():
    with Records(default_home()) as records:
        return [run.status for run in records.runs()]


async def from_another_process(action):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", CONTROLLER, default_home(), action)
    assert await process.wait() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it needs flock")
def test_a_live_run_refuses_others_and_a_killed_one_takes_its_command_along_and_resumes(workspace):
    def command_lives():
        return subprocess.run(["flock", "-n", workspace / "lock", "true"]).returncode != 0

    model, ready = ScriptedModel(script()), workspace / "ready"
    driver = subprocess.Popen([sys.executable, "-c", DRIVER, workspace], cwd=Path(__file__).parents[2])
    try:
        until(lambda: ready.exists() and ready.read_text())
        assert command_lives() and listed() == ["running"]
        with pytest.raises(UsageError, match="is being driven by another process"):
            resume(workspace, model)
        with pytest.raises(UsageError, match="another run is already working in"):
            start(TWO, workspace, model)
    finally:
        driver.kill()
        driver.wait()

    until(lambda: not command_lives())
    assert listed() == ["interrupted"]
    assert resume(workspace, model).status == "done"
    assert (model.requests[0].last, ready.read_text()) == (UNKNOWN_OUTCOME, "once\n")


def test_a_pause_from_another_process_keeps_the_call_in_flight_and_does_not_stop_the_resume(workspace):
    async def work():
        await from_another_process("pause")
        return "finished all the same"

    model = ScriptedModel(script(execute=by_task(a=steps(call("work"), submit()), b=submit())))
    paused = start(TWO, workspace, model, [work])
    assert (paused.status, statuses(paused), listed()) == ("paused", ["doing", "todo"], ["paused"])

    assert resume(workspace, model, [work]).status == "done"
    assert model.requests[1].last == "finished all the same"


def test_a_cancel_from_another_process_stops_the_call_in_flight_and_keeps_finished_work(workspace):
    async def work():
        await from_another_process("cancel")
        await asyncio.Event().wait()

    result = start(TWO, workspace, ScriptedModel(script(execute=by_task(a=submit(), b=call("work")))), [work])
    assert (result.status, result.message, statuses(result)) == ("failed", CANCELLED, ["done", "skipped"])


def test_a_cancel_is_not_lost_on_a_driver_that_has_paused_and_is_leaving(workspace):
    run = start(TWO, workspace, ScriptedModel(script()), max_tokens=1).run_id
    with Records(default_home()) as records, Records(default_home()) as other:
        cancelling = threading.Thread(target=cancel, args=[other, run])
        with records.hold_run(run):
            cancelling.start()
            until(lambda: records.journal.inbox(run))
        cancelling.join()
        assert records.state(run).message == CANCELLED


def test_a_steering_message_that_comes_as_the_run_ends_is_reported(workspace):
    notices = []

    def on_event(event, state):
        if isinstance(event, ev.RunEnded):
            with Records(default_home()) as records:
                records.journal.post(state.id, InboxMessage(kind="steer", text="one more thing"))

    options = Options(model=ScriptedModel(script()), on_event=on_event, notify=notices.append)
    asyncio.run(runner.start(TWO, load_settings({"workspace": workspace}), options))
    assert "steering message came as the run was ending" in notices[-1]


def test_a_request_that_cannot_apply_says_why(workspace):
    run = start(TWO, workspace, ScriptedModel(script()), max_tokens=1).run_id
    with Records(default_home()) as records:
        with pytest.raises(UsageError, match="nothing to pause"):
            records.pause(run)
        with pytest.raises(UsageError, match="there is no run 'nothing'"):
            cancel(records, "nothing")
        cancel(records, run)
        with pytest.raises(UsageError, match=r"has ended \(failed\)"):
            records.steer(run, "too late")


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Raw(503, {"error": {"message": "overloaded"}}, {"retry-after": "0"}), "keeps failing"),
        (Raw(429, {"error": {"code": "insufficient_quota"}}), "has no credit"),
    ],
)
def test_an_unusable_endpoint_pauses_with_no_subtask_failed_and_resume_goes_on(workspace, fault, said):
    replies = {"a": submit(), "b": fault}
    with ScriptedServer(script(execute=lambda seen: by_task(**replies)(seen))) as server:
        paused = start(TWO, workspace, base_url=server.url, max_retries=2)
        assert (paused.status, statuses(paused)) == ("paused", ["done", "doing"]) and said in paused.message

        replies["b"] = submit()
        done = resume(workspace)

    assert (done.status, [task.attempts for task in done.tasks], done.usage.calls) == ("done", [1, 1], 6)
    assert not any(isinstance(event, ev.AttemptFailed | ev.TaskFailed) for event in events_of(workspace))


def test_a_pause_ends_the_wait_for_a_retry(workspace):
    def endpoint(seen):
        with Records(default_home()) as records:
            records.pause(records.find(None, workspace))
        return Raw(429, "slow down", {"retry-after": "280"})

    with ScriptedServer(endpoint) as server:
        result = start(TWO, workspace, base_url=server.url)
    assert (result.status, len(server.requests)) == ("paused", 1) and "on request" in result.message


def test_a_run_that_is_cancelled_with_no_driver_lists_its_changed_files(workspace):
    model = ScriptedModel([call("write_file", path="a.txt", content="a")])
    paused = start(TWO, workspace, model, snapshots=True)
    with Records(default_home()) as records:
        cancel(records, paused.run_id)
        state = records.state(paused.run_id)
    assert (paused.status, state.cancelled, state.files.created) == ("paused", True, ("a.txt",))
