"""The commands that work on a run that already exists."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from branchwork.cli.app import COMMANDS
from tests.scripts import by_task, file, script, split, steps, submit, subtask, write

TWO_FILES = script(
    plan=split(subtask("A", file("a.txt")), subtask("B", "it reads well")),
    execute=by_task(A=steps(write("a.txt", "one\n"), submit()), B=steps(write("b.txt", "two\n"), submit())),
)


@pytest.fixture
def run(command, endpoint):
    endpoint(TWO_FILES)
    return command("run", "Write two files", "--json").json


def test_show_gives_evidence_and_usage_by_subtask_and_ability(command, run):
    shown = command("show", run["run_id"][:4]).out
    assert f"1 A  done, 1 attempt, 3 model calls, {run['tasks'][0]['usage']['total_tokens']:,} tokens" in shown
    assert "✓ checked a.txt is written" in shown
    assert "≈ judged  it reads well\n      evidence: as the script says" in shown
    assert f"task_execution   4 model calls, {run['usage_by_ability']['task_execution']['total_tokens']:,} " in shown


def test_runs_lists_one_workspace_or_all(command, run, tmp_path, workspace):
    assert command("runs").out.splitlines()[1].split()[:2] == [run["run_id"], "done"]
    assert command("runs", "-C", tmp_path, "--json").json == []
    assert [each["workspace"] for each in command("runs", "-C", tmp_path, "--all", "--json").json] == [str(workspace)]


def test_export_of_a_damaged_journal_gives_the_earlier_events_and_then_the_error(command, run):
    events = [json.loads(line) for line in command("export").out.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert events[-1]["type"] == "run_ended"
    with closing(sqlite3.connect(Path(os.environ["BRANCHWORK_HOME"], "journal.sqlite3"))) as journal, journal:
        journal.execute("UPDATE events SET crc = 0 WHERE seq = 5")
    ran = command("export")
    assert (ran.code, [json.loads(line) for line in ran.out.splitlines()]) == (2, events[:4])
    assert "damaged at event 5" in ran.err


def test_a_revert_follows_the_diff_and_can_itself_be_undone(command, run, workspace):
    assert "+one" in command("diff").out
    of_b = command("diff", "--task", 2).out
    assert "+two" in of_b and "+one" not in of_b
    assert command("revert", "--task", 2).out == "removed b.txt\n"
    (workspace / "mine.txt").write_text("mine")
    advice = command("revert").err
    assert not list(workspace.iterdir())
    assert command(*advice.partition("branchwork ")[2].split()).code == 0
    assert sorted(path.name for path in workspace.iterdir()) == ["a.txt", "mine.txt"]


def test_report_writes_the_file(command, run, tmp_path):
    assert command("report", "-o", tmp_path / "report.md").code == 0
    assert "Write two files" in (tmp_path / "report.md").read_text()


def test_steering_a_paused_run_is_heard_on_resume(command, endpoint):
    server = endpoint(TWO_FILES)
    command("run", "Write two files", "--max-tokens", 10)
    assert "branchwork resume" in command("steer", "Be brief").err
    assert "You gave feedback: Be brief" in command("resume", "--max-tokens", 100_000).err
    assert any("REFINE_SUBMIT" in seen.functions and "Be brief" in seen.text for seen in server.requests)
    assert command("steer", "Too late").code == 2


def test_a_paused_run_can_be_cancelled_but_not_paused(command, endpoint):
    endpoint(TWO_FILES)
    command("run", "Write two files", "--max-tokens", 10)
    assert (command("pause").code, command("cancel").code) == (2, 0)
    assert command("show", "--json").json["status"] == "failed"


def test_every_command_takes_a_workspace_and_is_in_the_reference(command):
    reference = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    for name in (name for section in COMMANDS.values() for name in section):
        assert "-C, --workspace" in command(name, "--help").out
        assert f"| `{name}" in reference
