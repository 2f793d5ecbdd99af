"""Compare a run with one ten times as long: python benchmarks/long_run.py --subtasks 20

Each subtask makes 10 tool calls that return 1 KB. The model is scripted, behind HTTP on loopback.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from branchwork.journal.sqlite import FILE_NAME
from branchwork.testing import ScriptedServer
from tests.workflow.scenarios import FOUND, long_plan, long_script, page, start

TIMES = 10


def measure(length):
    sizes, script = [], long_script(length)

    def endpoint(seen):
        sizes.append(seen.size)
        server.requests.clear()  # Keeping thousands of requests would slow this process down.
        return script(seen)

    with tempfile.TemporaryDirectory() as root, ScriptedServer(endpoint) as server:
        os.environ["XDG_CONFIG_HOME"] = root
        home, workspace = Path(root, "home"), Path(root, "workspace")
        workspace.mkdir()
        (workspace / "input.txt").write_text("pages")
        flags = {"home": home, "base_url": server.url, "api_key": "none", "max_tokens": 10**9}
        processor = time.process_time()
        result = start(long_plan(length), workspace, None, [page], sandbox="none", **flags)
        processor = time.process_time() - processor
        journal = (home / FILE_NAME).stat().st_size
    assert result.status == "done" and FOUND in result.tasks[-1].result, result.message
    return {
        "requests": len(sizes),
        "MB sent": sum(sizes) / 1e6,
        "largest request, KB": max(sizes) / 1e3,
        "ms a step": 1e3 * result.seconds / len(sizes),
        "CPU ms a step": 1e3 * processor / len(sizes),
        "journal, MB": journal / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subtasks", type=int, default=20, help="of the shorter run")
    length = parser.parse_args().subtasks
    measure(2)  # Imports and caches are paid for here.
    short, long = measure(length), measure(TIMES * length)

    targets = {"largest request, KB": 1.2, "ms a step": 1.3, "journal, MB": 1.1 * TIMES}
    print(f"{'subtasks':20}{length:10}{TIMES * length:10}{'ratio':>8}")
    for name in short:
        target = f"  at most {targets[name]:g}" if name in targets else ""
        print(f"{name:20}{short[name]:10.2f}{long[name]:10.2f}{long[name] / short[name]:8.2f}{target}")
    return 0 if all(long[name] / short[name] <= most for name, most in targets.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
