"""Compare independent subtasks in order and at once: python benchmarks/parallel.py --subtasks 8

Each subtask takes two replies: it writes a file, which is then checked, and submits. The model is scripted, behind
HTTP on loopback. The time is from the start of the run until its last subtask is done.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from branchwork.data_structure.run import events as ev
from branchwork.testing import ScriptedServer
from tests.scripts import file, script, submit, subtask, task_name, turn, write
from tests.workflow.scenarios import plan, start

TARGET = 0.75  # Of a perfect speed-up: 6 times sooner for 8 subtasks.


def seconds(count, parallel, latency):
    parts = plan(*(subtask(f"part{number}", file(f"part{number}.txt"), needs=[]) for number in range(count)))
    replies = script(execute=lambda seen: submit() if turn(seen) else write(f"{task_name(seen)}.txt", task_name(seen)))
    events = []
    with tempfile.TemporaryDirectory() as root, ScriptedServer(replies, latency=latency) as server:
        os.environ["XDG_CONFIG_HOME"] = root
        workspace = Path(root, "workspace")
        workspace.mkdir()
        flags = {"home": Path(root, "home"), "base_url": server.url, "api_key": "none"}
        result = start(
            parts, workspace, on_event=lambda event, _: events.append(event), parallel=parallel, sandbox="none", **flags
        )
    assert result.status == "done", result.message
    return max(event.time for event in events if isinstance(event, ev.TaskDone) and event.task != "0") - events[0].time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subtasks", type=int, default=8)
    parser.add_argument("--latency", type=float, default=0.2, help="seconds for each reply")
    arguments = parser.parse_args()
    count = arguments.subtasks
    seconds(1, 1, 0)  # Imports and caches are paid for here.
    in_order, at_once = seconds(count, 1, arguments.latency), seconds(count, count, arguments.latency)

    print(f"in order: {in_order:.2f} s; --parallel {count}: {at_once:.2f} s")
    print(f"{in_order / at_once:.1f} times sooner (at least {TARGET * count:g})")
    return 0 if in_order / at_once >= TARGET * count else 1


if __name__ == "__main__":
    sys.exit(main())
