"""What takes a real process: signals, a terminal, pipes, the locale and the start."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from branchwork.testing import ScriptedServer
from tests.models.hosted import speaking
from tests.scripts import script, split, submit, subtask

pexpect = pytest.importorskip("pexpect")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")
PATIENCE = 90


@pytest.fixture
def held(endpoint):
    """An endpoint that keeps the executor waiting until `release` is set."""
    reached, release = threading.Event(), threading.Event()

    def execute(seen):
        reached.set()
        release.wait(PATIENCE)
        return submit()

    server = endpoint(script(plan=split(subtask("First", "it reads well"), subtask("Second")), execute=execute))
    server.reached, server.release = reached, release
    yield server
    release.set()


@pytest.fixture
def terminal(workspace):
    children = []

    def start(*words):
        env = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1", "NO_COLOR": "1"}
        arguments = ["-m", "branchwork", *words]
        children.append(pexpect.spawn(sys.executable, arguments, PATIENCE, cwd=workspace, env=env, encoding="utf-8"))
        return children[-1]

    yield start
    for child in children:
        child.close(force=True)


def exit_code(child):
    child.expect(pexpect.EOF)
    return child.wait()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_resume_finishes_it(process, command, held, number):
    child = process("run", "Write", "--json")
    assert held.reached.wait(PATIENCE)
    assert command("show", "--json").json["status"] == "running"
    child.send_signal(number)
    out, err = child.communicate(timeout=PATIENCE)
    result = json.loads(out)
    assert (child.returncode, result["status"]) == (130, "interrupted")
    assert err.decode().endswith(f"branchwork resume {result['run_id']}\n")
    held.release.set()
    assert command("resume").code == 0


def test_a_run_outlives_its_reader_and_an_ascii_locale(process, command, held):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    child = process("run", "写一句话", env=ascii_only, stderr=subprocess.STDOUT)
    assert held.reached.wait(PATIENCE)
    child.stdout.close()
    held.release.set()
    assert child.wait(PATIENCE) == 0
    assert command("show", "--json").json["goal"] == "写一句话"
    shown, _ = process("show", env=ascii_only).communicate(timeout=PATIENCE)
    assert b"~ judged  it reads well" in shown


def test_the_live_tree_yields_to_ctrl_c_which_can_steer(terminal, held):
    child = terminal("run", "Write [/b]")
    child.expect("1 First")
    child.expect("> thinking")
    child.sendintr()
    child.expect("hange the plan")
    held.release.set()
    time.sleep(0.6)  # Time for a redraw or a further step, if either were to come.
    assert len(held.requests) == 2
    child.sendline("c")
    child.expect("What should change")
    assert "First" not in child.before
    child.sendline("Be brief")
    assert exit_code(child) == 0
    assert "≈ judged" in child.before and "Write [/b]" in child.before
    assert any("REFINE_SUBMIT" in seen.functions and "Be brief" in seen.text for seen in held.requests)


def test_alone_in_a_terminal_it_takes_goal_after_goal(terminal, endpoint):
    server = endpoint(script(plan=split(subtask("Work"))))
    child = terminal()
    for keys in ("\x1b[200~Write one\nand two\x1b[201~", "Now three"):
        child.expect("goal> ")
        child.sendline(keys)
        child.expect("The answer.")
    child.expect("goal> ")
    child.sendeof()
    assert exit_code(child) == 0
    first, second = (seen.text for seen in server.requests if "SUBTASK_SPLIT" in seen.functions)
    assert first.endswith("Write one\nand two") and second.endswith("Now three") and "Goal: Write one" in second


def test_a_second_ctrl_c_stops(terminal, held):
    child = terminal("run", "Write")
    child.expect("> thinking")
    child.sendintr()
    child.expect("hange the plan")
    child.expect_exact("\x1b[?25h")  # The cursor is back.
    child.sendintr()
    assert exit_code(child) == 130
    assert "branchwork resume" in child.before


def test_ctrl_c_at_a_question_stops_with_no_menu(terminal, held):
    child = terminal("run", "Write", "--review")
    child.expect("(?i)accept")
    child.sendintr()
    assert exit_code(child) == 130
    assert "hange the plan" not in child.before


def test_help_and_runs_load_no_model_code():
    code = (
        "import sys; from branchwork.cli import main; "
        "assert [main(words) for words in (['--help'], ['--version'], ['runs'], ['run', '--help'])] == [0] * 4; "
        "assert not {'openai', 'jinja2', 'rich.console'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_terminal_shows_a_reply_as_it_comes_and_the_journal_does_not_hold_it(terminal):
    with speaking("Half a \x1b[2Jthought [bold]") as server:
        child = terminal("run", "A goal", "--base-url", server.url, "--model", "m", "--sandbox", "none")
        child.expect_exact("Half a \\x1b[2Jthought [bold]")
    stored = b"".join(path.read_bytes() for path in Path(os.environ["BRANCHWORK_HOME"]).iterdir() if path.is_file())
    assert b"A goal" in stored and b"Half a" not in stored


def test_a_terminal_offers_the_provider_whose_key_is_set_only_once(terminal, monkeypatch):
    with ScriptedServer(script(plan=split(subtask("Only")))) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        first = terminal("plan", "A goal")
        first.expect("ANTHROPIC_API_KEY is set")
        first.sendline("y")
        assert exit_code(first) == 0
        second = terminal("run", "A goal", "--sandbox", "none")
        assert (exit_code(second), "is set" in second.before) == (0, False)
    assert {seen.path for seen in server.requests} == {"/v1/messages"}
