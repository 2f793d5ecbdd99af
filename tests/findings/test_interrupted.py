"""Findings outlast a kill and a retry."""

import json
import subprocess
import sys
import time

from branchwork.cli import main
from branchwork.testing import ScriptedServer, call
from tests.findings.hunting import holds, verdict
from tests.findings.test_findings import NO_X, answer, with_a_test_file
from tests.scripts import script, split, steps, subtask, write


def flags(server, workspace):
    return ["--base-url", server.url, "--model", "scripted", "--call-mode", "tools", "-C", str(workspace), "--json"]


def test_a_kill_while_the_worker_runs_an_evaluators_test_leaves_nothing_behind(workspace, capsys):
    slow = call("shell", command="sh .branchwork-proof/*/test_x.sh; touch x; sleep 20")

    def judge(seen):
        return verdict() if "round 2" in seen.text else with_a_test_file(seen)

    with ScriptedServer(
        script(plan=split(subtask("A")), execute=steps(answer(), slow, answer()), judge=judge)
    ) as server:
        command = [sys.executable, "-m", "branchwork", "run", "Write x", *flags(server, workspace)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (workspace / "x").exists():
                time.sleep(0.05)
            process.kill()
        assert (workspace / ".branchwork-proof").exists()
        assert main(["resume", *flags(server, workspace)]) == 0

    assert [each["status"] for each in json.loads(capsys.readouterr().out)["findings"]] == ["fixed"]
    assert [path.name for path in workspace.iterdir()] == ["x"]


def test_a_retry_is_told_the_open_finding_and_closes_it(workspace, capsys):
    with ScriptedServer(script(plan=split(subtask("A")), execute=answer(), judge=verdict(NO_X))) as server:
        assert main(["run", "Write x", "--max-repairs", "0", *flags(server, workspace)]) == 1
    capsys.readouterr()

    def execute(seen):
        assert "$ test -f x" in seen.text
        return steps(write("x"), answer())(seen)

    with ScriptedServer(script(execute=execute, judge=verdict(holds("x is there", "test -s x")))) as server:
        assert main(["retry", "--task", "1", *flags(server, workspace)]) == 0
    assert [each["status"] for each in json.loads(capsys.readouterr().out)["findings"]] == ["fixed"]
