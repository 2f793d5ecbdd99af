"""Compare a subtask's snapshot with `git status`: python benchmarks/snapshots.py --files 50000

The workspace is a git repository of small files, 50 to a folder. Before each round ten of them are rewritten. The
figures are medians of processor time, which counts all of git's threads and is the steadier on a shared machine, and of
the time on the clock.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from branchwork.workspace.history.scan import SETTLED_NS
from branchwork.workspace.history.snapshots import Snapshots

TARGET = 3
ROUNDS = 7


def timed(work):
    processor, clock = sum(os.times()[:4]), time.perf_counter()
    work()
    return sum(os.times()[:4]) - processor, time.perf_counter() - clock


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as top:
        root = Path(top, "workspace")
        paths = [root / f"part{number // 1000}" / f"folder{number // 50}" / f"{number}.py" for number in range(count)]
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"number = {number}\n")

        def git(*words):
            settings = ["user.name=Benchmark", "user.email=benchmark@example.com", "gc.auto=0"]
            flags = [word for setting in settings for word in ("-c", setting)]
            subprocess.run(["git", *flags, *words], cwd=root, check=True, stdout=subprocess.DEVNULL)

        git("init", "-q")
        git("-c", "core.bigFileThreshold=1", "add", "-A")  # Straight into a pack, as in a clone.
        git("commit", "-qm", "All")
        time.sleep(SETTLED_NS / 1e9)
        git("status")
        snapshots = Snapshots(Path(top, "home"), root)
        times = {"first snapshot": [timed(snapshots.take)], "git status": [], "snapshot": []}
        for turn in range(ROUNDS):
            for path in paths[turn :: max(1, count // 10)]:
                path.write_text(f"changed = {turn}\n")
            times["git status"].append(timed(lambda: git("status")))
            times["snapshot"].append(timed(snapshots.take))
        times["snapshot in a new process"] = [timed(Snapshots(Path(top, "home"), root).take)]

    medians = {name: [statistics.median(column) for column in zip(*rows, strict=True)] for name, rows in times.items()}
    for name, (processor, clock) in medians.items():
        print(f"{name}: {processor:.2f} s of processor, {clock:.2f} s on the clock")
    ratios = [ours / theirs for ours, theirs in zip(medians["snapshot"], medians["git status"], strict=True)]
    print(f"a snapshot costs {ratios[0]:.1f} and {ratios[1]:.1f} times git status (at most {TARGET})")
    return 0 if ratios[0] <= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
