"""Workers are stopped, killed and frozen, and the server is restarted."""

import random
import signal
import threading
import time

import pytest

from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.run import events as ev
from branchwork.testing import call
from tests.cluster.runs import hand_over, unfinished
from tests.cluster.servers import eventually
from tests.scripts import file, script, split, steps, submit, subtask, turn, write
from tests.workflow.scenarios import LEDGERS, ending, ledger_script, start

pytestmark = pytest.mark.cluster

RUNS = 100
TIMEOUT = 3
ONE = split(subtask("one", file("log")))


def outputs(records, run):
    return [event.output for event in records.events(run) if isinstance(event, ev.CallFinished)]


@pytest.mark.parametrize(
    ("number", "result"), [(signal.SIGKILL, UNKNOWN_OUTCOME), (signal.SIGTERM, "finished")], ids=["killed", "stopped"]
)
def test_a_command_is_not_run_again_when_its_worker_goes(records, endpoint, worker, workspace, number, result):
    slow = call("shell", command="echo once >> log; sleep 2; echo finished")
    endpoint(script(plan=ONE, execute=steps(slow, submit())))
    first, run = worker(), hand_over("Do it", workspace, worker_timeout=TIMEOUT)
    eventually((workspace / "log").exists)
    first.process.send_signal(number)
    assert first.process.wait(30) == (0 if number == signal.SIGTERM else -number)
    worker()
    eventually(lambda: records.state(run).status == "done")
    assert ((workspace / "log").read_text(), [text.strip() for text in outputs(records, run)]) == ("once\n", [result])


def test_a_frozen_worker_cannot_append_once_another_has_its_subtask(records, endpoint, worker, workspace):
    asked, frozen, taken_over, finish = (threading.Event() for _ in range(4))

    def execute(seen):
        if seen.headers["authorization"] == "Bearer first":
            asked.set()
            assert frozen.wait(60)
            return write("log", "from the frozen worker")
        taken_over.set()
        assert finish.wait(60)
        return submit() if turn(seen) else write("log", "from the second")

    endpoint(script(plan=ONE, execute=execute))
    first, run = worker(env={"OPENAI_API_KEY": "first"}), hand_over("Do it", workspace, worker_timeout=TIMEOUT)
    assert asked.wait(30)
    first.process.send_signal(signal.SIGSTOP)
    frozen.set()
    worker()
    assert taken_over.wait(60)
    before = records.state(run).seq
    # It wakes with its reply in hand, and leaves only when that step is over.
    first.process.send_signal(signal.SIGCONT)
    first.process.terminate()
    assert first.process.wait(30) == 0
    assert records.state(run).seq == before and not (workspace / "log").exists()
    finish.set()
    eventually(lambda: records.state(run).status == "done")
    assert (workspace / "log").read_text() == "from the second"


@pytest.mark.timeout(900)
def test_a_hundred_runs_end_as_they_do_locally_whatever_happens(records, temporal, endpoint, worker, tmp_path):
    ledger, chance, none_frozen = ledger_script(by_shell={"upper"}), random.Random(1), threading.Event()

    def model(seen):
        # A frozen worker's call may land late. This model looks only after that, so any repeat is Branchwork's own.
        if UNKNOWN_OUTCOME in seen.last:
            assert none_frozen.wait(120)
            time.sleep(1)
        return ledger(seen)

    endpoint(model, latency=0.2)
    (local := tmp_path / "local").mkdir()
    expected = ending(start("Keep the books", local, parallel=3, sandbox="none", temporal=""), local)
    assert (expected["status"], expected["files"]) == ("done", LEDGERS)

    folders = [tmp_path / f"run-{number}" for number in range(RUNS)]
    runs = [hand_over("Keep the books", each, parallel=3, sandbox="none", worker_timeout=TIMEOUT) for each in folders]
    workers, blows = [worker() for _ in range(3)], []
    none_frozen.set()
    while unfinished(records) and len(blows) < 30:
        time.sleep(chance.uniform(1, 3))
        victim = chance.choice(workers)
        blows.append(("kill", "freeze", "restart")[len(blows)] if len(blows) < 3 else chance.choice(["kill", "freeze"]))
        if blows[-1] == "freeze":
            none_frozen.clear()
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(TIMEOUT + chance.uniform(1, 3))
            victim.process.send_signal(signal.SIGCONT)
            none_frozen.set()
        else:
            victim = temporal if blows[-1] == "restart" else victim
            victim.stop()
            victim.start()
    eventually(lambda: not unfinished(records), 600)

    unknown = sum(outputs(records, run).count(UNKNOWN_OUTCOME) for run in runs)
    print(f"{blows.count('kill')} kills, {blows.count('freeze')} freezes, {unknown} calls with an unknown outcome")
    assert blows[:3] == ["kill", "freeze", "restart"]
    for run, folder in zip(runs, folders, strict=True):
        assert ending(records.result(records.state(run)), folder) == expected
