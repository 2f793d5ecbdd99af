"""What a copy of a large workspace costs, beside `git status` there: python benchmarks/copies.py --files 50000

The files are of 2 KB, in folders of 100. A copy is reflinked if `--in` names a folder on btrfs, XFS or ZFS.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from branchwork.config.settings import Settings
from branchwork.workspace.history.scan import SETTLED_NS
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.worktrees import Worktrees, clear_away

TARGET = 3  # Times `git status`, where there are reflinks.


def fill(root, count):
    for number in range(count):
        path = root / f"folder{number // 100}" / f"file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number:10}\n" * 128)
    time.sleep(1)  # Git reads again a file that is this new.
    git = "git -c user.name=b -c user.email=b@example.org -c gc.auto=0 -c core.bigFileThreshold=1"  # One pack.
    subprocess.run(f"git init -q && {git} add . && {git} commit -qm all", shell=True, cwd=root, check=True)
    time.sleep(SETTLED_NS / 1e9)  # A file that was this new when it was copied is copied again.


async def measure(root, home):
    seconds = {}

    async def timed(name, work):
        began = time.perf_counter()
        result = await work
        seconds[name] = min(time.perf_counter() - began, seconds.get(name, float("inf")))
        return result

    workspace = Workspace(Settings(workspace=root, home=home))
    kept = Worktrees(workspace, home, "run")
    for _ in range(3):
        await timed("git status", asyncio.to_thread(subprocess.run, ["git", "status"], cwd=root, capture_output=True))
    name = await timed("a first copy", kept.make(None, write_through=True))
    (kept.open(name).folder.root / "folder0/file1.txt").write_text("edited in the copy")
    merge = await timed("finding its changes", kept.compare(name))
    assert merge.paths == ["folder0/file1.txt"]
    await kept.write(name, merge)
    for _ in range(3):
        kept.release(name)
        name = await timed("a copy from a used one", kept.make(None, write_through=True))
    assert (kept.open(name).folder.root / "folder0/file1.txt").read_text() == "edited in the copy"
    await timed("removing it", asyncio.to_thread(clear_away, home, "run", {}))
    workspace.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--in", dest="place", help="the folder to work in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.place) as place:
        root = Path(place, "workspace")
        fill(root, arguments.files)
        cloning = ["cp", "--reflink=always", root / "folder0/file0.txt", place]
        reflinks = subprocess.run(cloning, capture_output=True).returncode == 0
        seconds = asyncio.run(measure(root, Path(place, "home")))
    print(f"{arguments.files:,} files, {'with' if reflinks else 'without'} reflinks")
    for name, taken in seconds.items():
        print(f"{name:24}{taken:8.2f} s{taken / seconds['git status']:8.1f} times")
    return 1 if reflinks and seconds["a first copy"] > TARGET * seconds["git status"] else 0


if __name__ == "__main__":
    sys.exit(main())
