"""Kill real driver processes at random moments: python benchmarks/kills.py --kills 200

Each run has parallel branches, a split, and appends to files through a tool and through the shell. It is killed up
to three times, and must then end as an undisturbed run does. The model is scripted. Needs fork.
"""

import argparse
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from branchwork.config.sources import default_home
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from tests.workflow.scenarios import LEDGERS, Jittery, ending, events_of, ledger_script, resume, start

KILLS_A_RUN = 3
LONGEST_DELAY = 0.02


def fresh_workspace(root):
    folder = Path(tempfile.mkdtemp(dir=root))
    os.environ["BRANCHWORK_HOME"] = str(folder / "home")
    (folder / "workspace").mkdir()
    return folder / "workspace"


def status():
    with Records(default_home()) as records:
        return next((run.status for run in records.runs()), None)


def drive(workspace, seed, on_event=lambda *_: None):
    model = Jittery(ledger_script(by_shell={"upper"}), seed, longest=0.01)
    if status():
        return resume(workspace, model, on_event=on_event)
    return start("Keep the books", workspace, model, on_event=on_event, parallel=3, sandbox="auto")


def drive_and_kill(workspace, seed, events, delay):
    """Kill a driver `delay` seconds after it has stored so many events, which spreads kills evenly on any machine.

    It is forked from this process, which has imported everything.
    """
    ticks, tick = os.pipe()
    if (child := os.fork()) == 0:
        try:
            drive(workspace, seed, lambda *_: os.write(tick, b"."))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(tick)
    with open(ticks, "rb") as progress:
        progress.read(events)
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) not in (0, -signal.SIGKILL):
            sys.exit("a driver failed")


def measure(wanted, seed, root):
    chance, workspace = random.Random(seed), fresh_workspace(root)
    expected = ending(drive(workspace, seed), workspace)
    assert (expected["status"], expected["files"]) == ("done", LEDGERS)
    length = len(events_of(workspace))

    kills = runs = same = lost = repeated = unknown = 0
    places = set()
    while kills < wanted:
        workspace, recorded = fresh_workspace(root), []
        for _ in range(min(KILLS_A_RUN, wanted - kills)):
            after = chance.randint(1, max(1, length - len(recorded)))
            drive_and_kill(workspace, chance.random(), after, chance.uniform(0, LONGEST_DELAY))
            if status() == "interrupted" and len(events := events_of(workspace)) > len(recorded):
                lost += events[: len(recorded)] != recorded
                kills, recorded = kills + 1, events
                places.add(len(recorded))
        end, events = ending(drive(workspace, seed), workspace), events_of(workspace)
        runs, same = runs + 1, same + (end == expected)
        lost += events[: len(recorded)] != recorded or end["finished"] != expected["finished"]
        repeated += sum(text.count("entry") > 1 for text in end["files"].values())
        unknown += sum(isinstance(event, ev.CallFinished) and event.output == UNKNOWN_OUTCOME for event in events)
        if end != expected:
            print(f"run {runs} differs in", {key: value for key, value in end.items() if value != expected[key]})

    print(f"{kills} kills of a live run, at {len(places)} different events; {unknown} calls had an unknown outcome")
    print(f"runs with the same end: {same} of {runs}")
    print(f"runs that lost work: {lost}; side effects repeated: {repeated}")
    return same == runs and not lost and not repeated


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        os.environ["XDG_CONFIG_HOME"] = root
        return 0 if measure(arguments.kills, arguments.seed, root) else 1


if __name__ == "__main__":
    sys.exit(main())
