"""Compare a plan of 1,000 subtasks with one three times as wide: python benchmarks/wide_plan.py

Each subtask submits at once and has one file to check, so this is Branchwork's own cost. The model is scripted.
Where the first fails, every other subtask is in a chain of needs behind it, and the rest are independent.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from branchwork.testing import ScriptedModel
from tests.scripts import file, script, subtask
from tests.workflow.scenarios import plan, start

TIMES = 3
TARGET = 1.2  # The most that the time for one subtask may grow by.
SHAPES = {
    "in order": (lambda number: None, 1),
    "a chain of needs": (lambda number: [f"part {number - 1}"] if number else [], 1),
    "independent, 8 at once": (lambda number: [], 8),
    "the first fails": (lambda number: [f"part {number - 2}"] if number and number % 2 == 0 else [], 1, True),
}


def seconds(count, needs, parallel, first_fails=False):
    wanted = ["missing.txt" if first_fails else "input.txt", *["input.txt"] * (count - 1)]
    parts = plan(*(subtask(f"part {number}", file(name), needs=needs(number)) for number, name in enumerate(wanted)))
    with tempfile.TemporaryDirectory() as root:
        os.environ["XDG_CONFIG_HOME"] = root
        workspace = Path(root, "workspace")
        workspace.mkdir()
        (workspace / "input.txt").write_text("input")
        flags = {"home": Path(root, "home"), "max_tokens": 10**9, "parallel": parallel}
        began = time.process_time()
        result = start(parts, workspace, ScriptedModel(script()), sandbox="none", **flags)
        assert result.status == ("failed" if first_fails else "done"), result.message
        return time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subtasks", type=int, default=1_000, help="of the narrower plan")
    count, growths = parser.parse_args().subtasks, []
    seconds(2, *SHAPES["in order"])  # Imports and caches are paid for here.
    print(f"{'CPU seconds':24}{count:8}{TIMES * count:8}   a subtask's (at most {TARGET})")
    for name, shape in SHAPES.items():
        narrow, wide = seconds(count, *shape), seconds(TIMES * count, *shape)
        growths.append(wide / narrow / TIMES)
        print(f"{name:24}{narrow:8.1f}{wide:8.1f}   {growths[-1]:.2f} times", flush=True)
    return 0 if max(growths) <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
