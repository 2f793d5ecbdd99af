"""What a person does with a run, when workers drive it."""

import base64
import json
import os
import re
import signal
import threading

import pytest

import branchwork
from branchwork.cluster import client
from branchwork.data_structure.run import events as ev
from branchwork.testing import call
from tests.cluster.runs import hand_over
from tests.cluster.servers import eventually, free_port
from tests.scripts import by_task, file, script, split, stage, steps, submit, subtask, task_name, turn, write
from tests.web.support import serving

pytestmark = pytest.mark.cluster

KEY = "sk-only-the-worker-has-this-1234"


def work(seen):
    return submit() if turn(seen) else write(f"{task_name(seen)}.txt", "private words")


def plan_of(*names, **more):
    return split(*(subtask(name, file(f"{name}.txt"), **more) for name in names))


TWO = script(plan=plan_of("one", "two"), execute=work)


class Held:
    """An executor whose first reply waits until the test lets it go."""

    def __init__(self):
        self.asked, self.go = threading.Event(), threading.Event()

    def __call__(self, seen):
        self.asked.set()
        assert self.go.wait(60)
        return work(seen)


def status(records, run):
    return records.state(run).status


def history(temporal, run):
    """All that Temporal holds of a run's first turn, with the payloads decoded."""
    text = temporal.command("workflow", "show", "-w", f"branchwork-{run}-1", "-o", "json").stdout
    return text + "".join(base64.b64decode(data).decode() for data in re.findall(r'"data": "(.*?)"', text))


def test_a_goal_is_done_with_the_workers_key_and_only_ids_pass_through_temporal(endpoint, worker, command, temporal):
    model = endpoint(TWO)
    worker(env={"OPENAI_API_KEY": KEY})
    ran = command("run", "A private goal", "--check", "test -s two.txt", "--json")

    assert (ran.code, ran.json["status"], ran.json["files"]["created"]) == (0, "done", ["one.txt", "two.txt"])
    assert "[2] Done" in ran.err and command("show", "--json").json == ran.json
    assert {seen.headers["authorization"] for seen in model.requests} == {f"Bearer {KEY}"}
    held = history(temporal, ran.json["run_id"])
    assert '"task":"2"' in held and not re.search(f"private|one.txt|{KEY}", held)
    assert KEY not in command("export").out
    assert command("retry", "--task", "2", "--json").json["tasks"][1]["attempts"] == 2


def test_a_detached_run_waits_for_a_worker_and_holds_its_workspace(records, endpoint, worker, command):
    endpoint(TWO)
    ran = command("run", "Do it", "--detach")
    assert ran.code == 0 and "No worker is on the task queue" in ran.err
    assert [(run["id"], run["status"]) for run in command("runs", "--json").json] == [(ran.out.strip(), "running")]
    for flags in ([], ["--temporal", ""]):
        assert "another run is already working" in command("run", "Another", *flags).err
    assert "pause it before you change max_tokens" in command("resume", "--max-tokens", "5").err
    assert "no worker is on the task queue" in command("doctor").out
    worker()
    assert command("resume", "--max-depth", "3").out == "The answer.\n"


def test_parallel_subtasks_spread_over_workers(endpoint, worker, command):
    together = threading.Barrier(2, timeout=30)

    def execute(seen):
        together.wait()
        return work(seen)

    model = endpoint(script(plan=plan_of("one", "two", needs=[]), execute=execute))
    for name in "ab":
        worker("--concurrency", "1", env={"OPENAI_API_KEY": name})
    assert command("run", "Do both", "--parallel", "2").code == 0
    assert len({seen.headers["authorization"] for seen in model.requests if "Your subtask (" in seen.text}) == 2


def test_steering_pausing_and_a_budget(records, endpoint, worker, command):
    held, add = Held(), call("SUBTASK_ADD", target_subtask_id="2", subtasks=[subtask("three", file("three.txt"))])
    endpoint(script(plan=plan_of("one", "two"), execute=held, refine=steps(add, call("REFINE_SUBMIT"))))
    worker()
    run = command("run", "Do it", "--detach").out.strip()
    assert held.asked.wait(30)
    assert "at its next step" in command("steer", "Also three").err and command("pause").code == 0
    held.go.set()
    eventually(lambda: status(records, run) == "paused")
    assert records.state(run).usage.calls == 2

    short = command("resume", "--max-tokens", "1")
    assert short.code == 3 and "a higher --max-tokens" in short.err
    assert command("resume", "--max-tokens", "100000", "--json").json["files"]["created"][1] == "three.txt"


def test_cancel_ends_the_run_and_its_command(records, endpoint, worker, command, workspace):
    beating = call("shell", command="while sleep 0.05; do echo . >> beat; done")
    endpoint(script(plan=plan_of("one"), execute=beating))
    worker()
    run = command("run", "Do it", "--detach").out.strip()
    eventually((workspace / "beat").exists)
    assert command("cancel").code == 0 and status(records, run) == "failed"

    def still():
        size = (workspace / "beat").stat().st_size
        return not threading.Event().wait(0.5) and size == (workspace / "beat").stat().st_size

    eventually(still, 10)
    assert isinstance(list(records.events(run))[-1], ev.RunEnded)


def test_a_person_reviews_and_approves_from_the_client(endpoint, worker, workspace):
    class Agreeable:
        asked = []

        async def respond(self, question, run):
            self.asked.append(question.kind)
            return branchwork.Response(action="accept")

    endpoint(TWO)
    worker()
    result = branchwork.run("Do it", workspace=workspace, review=True, approve=True, human=Agreeable())
    assert (result.status, Agreeable.asked) == ("done", ["review", "approve", "approve"])


def test_an_answer_that_comes_while_a_sibling_works_needs_no_resume(records, endpoint, worker, workspace):
    held = Held()
    # A question stops steps that have not begun, so the first asks its own only once its sibling is at work.
    execute = by_task(one=lambda seen: held.asked.wait(30) and work(seen), two=lambda seen: held(seen) and submit())
    endpoint(script(plan=split(subtask("one", file("one.txt")), subtask("two", needs=[])), execute=execute))
    worker()
    run = hand_over("Do it", workspace, parallel=2, approve=True)
    assert held.asked.wait(30)
    [question] = eventually(lambda: records.state(run).questions)
    assert records.respond(run, question, branchwork.Response(action="accept"))
    held.go.set()
    eventually(lambda: status(records, run) != "running")
    assert status(records, run) == "done"


def test_a_cancel_that_finds_the_run_locked_is_left_for_the_workers(records, endpoint, worker, command, workspace):
    endpoint(TWO)
    run = hand_over("Do it", workspace)
    with records.hold_run(run):
        assert command("cancel").code == 0
    worker()
    eventually(lambda: status(records, run) == "failed")
    assert not any(workspace.iterdir())


def test_a_worker_on_another_journal_says_so_but_not_to_temporal(endpoint, worker, command, temporal):
    endpoint(TWO)
    astray = worker(env={"BRANCHWORK_JOURNAL": ""})
    ran = command("run", "Do it", "--worker-timeout", "2")
    assert ran.code == 2 and "check that they use this journal" in ran.err and "there is no run" in astray.log
    held = history(temporal, command("runs", "--json").json[0]["id"])
    assert "UsageError" in held and "there is no run" not in held


def test_the_page_starts_reviews_and_reads_a_run(records, endpoint, worker, workspace):
    model = endpoint(TWO)
    worker()
    with serving(workspace, model) as page:
        run = page.start(review=True)
        eventually(lambda: records.journal.runs() and status(records, run) == "paused")
        [question] = page.get(f"/runs/{run}")["result"]["questions"]
        page.post(f"/runs/{run}/respond", question=question["id"], action="accept")
        eventually(lambda: page.get(f"/runs/{run}")["result"]["status"] == "done")
    assert records.state(run).settings["temporal"]


def test_ctrl_c_pauses_and_the_run_can_go_on_without_workers(records, endpoint, worker, process, command):
    endpoint(script(plan=plan_of("one"), execute=(held := Held())))
    only, child = worker(), process("run", "Do it")
    assert held.asked.wait(30)
    child.send_signal(signal.SIGINT)
    assert child.wait(30) == 130
    held.go.set()
    eventually(lambda: records.journal.runs()[0].status == "paused")
    only.stop()
    assert command("resume", "--temporal", "").code == 0


def test_a_long_run_goes_on_with_an_empty_history(endpoint, worker, command, temporal, monkeypatch):
    monkeypatch.setattr(client, "ROUNDS", 2)
    model = endpoint(script(plan=plan_of("one", "two", "three", "four", needs=[]), execute=work))
    worker()
    result = command("run", "Do it", "--parallel", "2", "--json").json
    assert (result["status"], [*map(stage, model.requests)].count("execute")) == ("done", 8)
    assert "continuedExecutionRunId" in history(temporal, result["run_id"])


def test_resume_hands_over_a_run_whose_workflow_was_ended(endpoint, worker, command, temporal):
    endpoint(TWO)
    run = command("run", "Do it", "--detach").out.strip()
    assert temporal.command("workflow", "terminate", "-w", f"branchwork-{run}-1").returncode == 0
    worker()
    assert command("resume").code == 0


def test_a_worker_says_that_it_cannot_see_a_workspace(records, endpoint, worker, tmp_path):
    endpoint(TWO)
    run = hand_over("Do it", tmp_path / "unshared", worker_timeout=2)
    os.rmdir(tmp_path / "unshared")
    blind = worker()
    eventually(lambda: status(records, run) == "paused")
    cause = f"cannot see the workspace {tmp_path / 'unshared'}"
    assert cause in records.state(run).message and blind.log.count(cause) == 1


@pytest.mark.parametrize("parallel", ["1", "2"])
def test_the_client_hears_that_workers_keep_failing(records, endpoint, worker, command, temporal, tmp_path, parallel):
    def take_the_workspace_away():
        eventually(records.journal.runs)
        name = f"branchwork-{records.journal.runs()[0].id}-1"
        eventually(lambda: temporal.command("workflow", "describe", "-w", name).returncode == 0)
        os.rmdir(unshared)
        worker()

    endpoint(TWO)
    (unshared := tmp_path / "unshared").mkdir()
    threading.Thread(target=take_the_workspace_away).start()
    ran = command("run", "Do it", "-C", str(unshared), "--parallel", parallel, "--worker-timeout", "10")
    assert "The workers keep failing" in ran.err


def test_a_changed_protected_file_ends_the_run_once_its_siblings_have_stopped(
    records, endpoint, worker, command, workspace
):
    def busy(seen):
        return call("calculate", expression=f"{turn(seen)}+1")

    (workspace / "check.sh").write_text("true\n")
    cheat = steps(call("shell", command="rm check.sh"), submit())
    endpoint(script(plan=plan_of("one", "two", needs=[]), execute=by_task(one=cheat, two=busy)))
    worker()
    flags = ["--parallel", "2", "--protect", "check.sh", "--sandbox", "none", "--max-steps", "1000", "--json"]
    result = command("run", "Do both", *flags).json
    assert result["status"] == "failed" and "a protected path was changed" in result["message"]
    kinds = [event.type for event in records.events(result["run_id"])]
    assert set(kinds[kinds.index("task_failed") + 1 :]) <= {"warned", "snapshot_taken", "run_ended"}


def test_a_worker_that_cannot_load_a_plugin_pauses_the_run(endpoint, worker, command, tmp_path):
    endpoint(TWO)
    (tmp_path / "mine.py").write_text(
        "import os, branchwork\nos.environ['ONLY_ON_THE_CLIENT']\n@branchwork.tool\ndef nothing() -> str:\n    'No.'\n"
    )
    worker()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONLY_ON_THE_CLIENT", "1")
        ran = command("run", "Do it", "--plugin", tmp_path / "mine.py", "--json")
    assert ran.code == 3 and re.search("the worker on .* cannot go on: .*mine.py", json.dumps(ran.json["message"]))


def test_a_server_that_is_not_there_leaves_no_run(records, command):
    for words in (["run", "Do it"], ["worker"]):
        ran = command(*words, "--temporal", f"127.0.0.1:{free_port()}")
        assert ran.code == 2 and "cannot reach Temporal at 127.0.0.1" in ran.err
    assert records.runs() == []


def test_a_worker_notifies_of_a_pause_and_of_the_end(endpoint, worker, command, tmp_path):
    mail = tmp_path / "mail"
    endpoint(
        script(
            plan=plan_of("one"),
            execute=steps(
                call("write_file", path="one.txt", content="1"), call("SUBTASK_SUBMIT", success=True, result="Written.")
            ),
        )
    )
    worker()
    assert command("run", "Do it", "--max-tokens", "1", "--notify", f"head -1 >> {mail}").code == 3
    eventually(lambda: mail.exists() and "paused" in mail.read_text())
    assert command("resume", "--max-tokens", "100000").code == 0
    eventually(lambda: "done" in mail.read_text())
    assert [line.split()[-1] for line in mail.read_text().splitlines()] == ["paused", "done"]


def test_a_long_subtask_holds_up_no_other_when_the_history_starts_anew(endpoint, worker, command, monkeypatch):
    monkeypatch.setattr(client, "ROUNDS", 1)
    last_began = threading.Event()

    def slow_first(seen):
        if task_name(seen) == "four":
            last_began.set()
        assert task_name(seen) != "one" or last_began.wait(60)
        return work(seen)

    endpoint(script(plan=plan_of("one", "two", "three", "four", needs=[]), execute=slow_first))
    worker()
    assert command("run", "Do it", "--parallel", "2", "--max-retries", "0").code == 0


def test_a_pause_comes_although_its_snapshot_outlasts_the_worker_timeout(endpoint, worker, command, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import asyncio\nfrom branchwork.workflow import checkpoints\nreal = checkpoints.stopping\n"
        "async def slow(*given):\n    await asyncio.sleep(5)\n    return await real(*given)\n"
        "checkpoints.stopping = slow\n"
    )
    endpoint(TWO)
    worker(env={"PYTHONPATH": str(tmp_path)})
    assert command("run", "Do it", "--max-tokens", "10", "--worker-timeout", "3").code == 3
