"""What a run costs in a large workspace, and how often it runs a check: python benchmarks/run_cost.py --files 10000

One subtask edits a file. It and the goal have the same check, and the evaluator gives five proofs. The model is
scripted. The figures are processor time, with that of all child processes, beside `git worktree add` of the same files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.copies import fill
from branchwork.data_structure.plan import Plan
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.history.copies.places import Place
from branchwork.workspace.workspace import Workspace
from tests.scripts import script, steps, submit, subtask, write
from tests.workflow.scenarios import start

TARGET = 20
CHECK = {"description": "it is edited", "run": "grep -q edited folder0/file0.txt"}
PROOFS = [f"grep -q {word} folder0/file0.txt" for word in ("e", "ed", "edi", "edit", "edite")]


def seconds_of(work):
    began = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - began


def run(root, home):
    """Gives how many whole copies were made, and how often each command ran on the edited files."""
    ran, run_command = Counter(), Workspace.run

    async def counting(self, command, *more):
        result = await run_command(self, command, *more)
        ran[command] += result.ok
        return result

    points = [{"met": True, "evidence": "seen", "description": each, "run": each} for each in PROOFS]
    work = steps(write("folder0/file0.txt", "edited\n"), submit())
    model = ScriptedModel(script(execute=work, judge=call("MILESTONE_VERDICT", verdicts=points)))
    plan = Plan(goal="Edit it", milestones=[CHECK], subtasks=[subtask("edit", CHECK, "It is right")])
    made = patch.object(Place, "__init__", autospec=True, side_effect=Place.__init__)
    with patch.object(Workspace, "run", counting), made as places:
        result = start(plan, root, model, home=home, sandbox="auto")
    assert result.status == "done", result.message
    return places.call_count, ran


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as top:
        os.environ["XDG_CONFIG_HOME"] = top
        small, root = Path(top, "small"), Path(top, "workspace")
        fill(small, 1)
        run(small, Path(top, "home"))  # Imports are paid for here.
        fill(root, count)
        git = seconds_of(lambda: subprocess.run(["git", "worktree", "add", "-q", "../tree"], cwd=root, check=True))
        found = []
        ours = seconds_of(lambda: found.extend(run(root, Path(top, "home"))))
    copies, ran = found
    again = ran.total() - len(ran) - 1  # The goal's check is given another answer than the subtask's, and may read it.
    print(f"{count:,} files: the run takes {ours:.1f} s, and git worktree add {git:.2f} s")
    print(f"{ours / git:.0f} times as much (at most {TARGET}), with {copies} whole copies")
    print(f"{len(ran)} commands, run {again} more times on the same files and answer (at most 0)")
    return 0 if ours <= TARGET * git and not again else 1


if __name__ == "__main__":
    sys.exit(main())
