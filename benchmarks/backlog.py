"""A night on a backlog, on default settings: python benchmarks/backlog.py --items 60 --outage 600

The real command works through a Markdown list on a branch. The model is scripted, behind HTTP on loopback, so this
measures Branchwork and no model's work. On the way come an outage, a kill -9, repairs, an impossible item and
a question.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from branchwork.testing import Raw, ScriptedServer, call
from tests.scripts import script, stage, submit, turn, write

MOST_GROWTH = 1.3
QUESTION = "Which currency should this item use?"
CHECK = "! grep -rqs broken items"


class Night:
    """The model's part. Its troubles come at the same fractions of a list of any length."""

    def __init__(self, items, outage):
        self.impossible, self.asks = items // 3, items // 2
        self._down_at, self._killed_at = items // 4, items * 3 // 4
        possible = [number for number in range(1, items + 1) if number not in (self.impossible, self.asks)]
        repairs = round(items * 35 / 60)
        self._to_repair = {possible[place * len(possible) // repairs] for place in range(repairs)}
        self._outage, self._down_since, self.repaired = outage, None, set()
        self.sizes, self.refused, self.time_to_kill, self.killed = [], 0, threading.Event(), threading.Event()
        self._story = script(execute=self._work, refine=self._repair)

    def __call__(self, seen):
        number = self._number(seen)
        if number == self._down_at:
            self._down_since = self._down_since or time.monotonic()
            if time.monotonic() - self._down_since < self._outage:
                self.refused += 1
                return Raw(503, {"error": {"message": "The service is unavailable."}})
        if number == self._killed_at and stage(seen) == "execute" and turn(seen):  # Its file is written by now.
            self.time_to_kill.set()
            self.killed.wait()
        self.sizes.append(seen.size)
        return self._story(seen)

    def _number(self, seen):
        return int(seen.task.partition(".")[0] or 0)

    def _work(self, seen):
        number = self._number(seen)
        if number == self.asks:
            return submit("The list does not name the currency.", success=False)
        fails = number == self.impossible or (number in self._to_repair and number not in self.repaired)
        if not turn(seen):
            return write(f"items/{number:03}.txt", f"{'broken' if fails else 'item'} {number}\n" * 40)
        return submit(f"Item {number} is written.".ljust(200, "."), notes=f"Item {number} is in items/{number:03}.txt.")

    def _repair(self, seen):
        number = self._number(seen)
        if number == self.asks:
            return call("REFINE_SUBMIT", blocked=QUESTION)
        if turn(seen) or not number:
            return call("REFINE_SUBMIT")
        if number in self._to_repair:
            self.repaired.add(number)
        return call("SUBTASK_MODIFY", target_subtask_id=seen.task, goal=f"Write item {number} in another way.")


def git(repository, *words):
    return subprocess.run(["git", *words], cwd=repository, check=True, capture_output=True, text=True).stdout


def make_repository(repository, items):
    repository.mkdir()
    boxes = (f"- [ ] Write item {number} to items/{number:03}.txt\n" for number in range(1, items + 1))
    (repository / "tasks.md").write_text("# Items\n\n" + "".join(boxes))
    git(repository, "init", "-q", "-b", "main")
    git(repository, "config", "user.name", "Benchmark")
    git(repository, "config", "user.email", "benchmark@example.com")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "List the items")


def work_through(night, repository, env):
    """The result that the command prints after the kill and one `resume`."""
    command = [sys.executable, "-m", "branchwork"]
    start = ["run", "--plan", "tasks.md", "--check-each", CHECK, "--branch", "night"]
    with (repository.parent / "progress.txt").open("w+") as progress:
        streams = {"cwd": repository, "env": env, "stdin": subprocess.DEVNULL, "stderr": progress}
        with subprocess.Popen([*command, *start], **streams) as first:
            try:
                while first.poll() is None and not night.time_to_kill.wait(0.1):
                    pass
            finally:
                first.kill()
                night.killed.set()
        if night.time_to_kill.is_set():
            resumed = subprocess.run([*command, "resume", "--json"], stdout=subprocess.PIPE, check=False, **streams)
            if resumed.stdout:
                return json.loads(resumed.stdout)
        progress.seek(0)
        sys.exit(f"The run stopped early:\n{progress.read()[-3_000:]}")


def measure(items, outage):
    night, began = Night(items, outage), time.monotonic()
    with tempfile.TemporaryDirectory() as root, ScriptedServer(night) as server:
        repository = Path(root, "repository")
        make_repository(repository, items)
        env = {name: value for name, value in os.environ.items() if not name.startswith(("BRANCHWORK_", "OPENAI_"))}
        env |= {"BRANCHWORK_HOME": f"{root}/home", "XDG_CONFIG_HOME": f"{root}/config", "OPENAI_BASE_URL": server.url}
        result = work_through(night, repository, env)
        ticked = re.findall(r"- \[x\] Write item (\d+)", git(repository, "show", "night:tasks.md"))
        files = re.findall(r"items/(\d+)", git(repository, "ls-tree", "-r", "--name-only", "night"))
        commits = int(git(repository, "rev-list", "--count", "main..night"))
    wanted = [number for number in range(1, items + 1) if number not in (night.impossible, night.asks)]
    asked = [each["task"] for each in result["questions"] if QUESTION in each["text"]]
    found = (result["status"], asked, commits, [*map(int, ticked)], [*map(int, files)])
    if not (right := found == ("paused", [str(night.asks)], len(wanted), wanted, wanted)):
        print(f"The run of {items} ended wrongly: {found}\n{result['message']}", file=sys.stderr)
    return right, {
        "commits": commits,
        "ticks": len(ticked),
        "repairs that worked": len(night.repaired & {*map(int, ticked)}),
        "open questions": len(result["questions"]),
        "requests": len(night.sizes),
        "refused in the outage": night.refused,
        "largest request, bytes": max(night.sizes),
        "seconds": round(time.monotonic() - began),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=60, help="of the longer list")
    parser.add_argument("--short", type=int, default=15, help="items of the shorter list, which has no outage")
    parser.add_argument("--outage", type=float, default=600, help="in seconds")
    flags = parser.parse_args()
    if not 6 <= flags.short <= flags.items:
        parser.error("--short must be from 6 to --items")
    with ThreadPoolExecutor() as pool:  # The shorter run is made while the longer one waits.
        (short_right, short), (right, long) = pool.map(measure, (flags.short, flags.items), (0, flags.outage))
    print(f"{'items':24}{flags.short:10}{flags.items:10}")
    for name in short:
        print(f"{name:24}{short[name]:10,}{long[name]:10,}")
    growth = long["largest request, bytes"] / short["largest request, bytes"]
    print(f"The largest request grew {growth:.2f} times; the target is at most {MOST_GROWTH}.")
    return 0 if short_right and right and growth <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
