"""Leaving a run alone: --detach, attach and --notify."""

import asyncio
import os
import signal
import sys
import threading
import time

import pytest

import branchwork
from branchwork.errors import UsageError
from branchwork.testing import Raw, ScriptedModel, call
from branchwork.workflow import notifying
from tests.scripts import script, split, steps, submit, subtask, write

pexpect = pytest.importorskip("pexpect")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals")
PATIENCE = 90
PLAN = split(subtask("First", "it reads well"))
ASKS = steps(call("ask_human", question="Which colour?\n~!touch escaped"), submit())


def terminal(*words):
    env = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    return pexpect.spawn(
        sys.executable,
        ["-m", "branchwork", *words],
        PATIENCE,
        env=env,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )


def text_of(path):
    deadline = time.monotonic() + PATIENCE
    while not (path.exists() and "Next:" in path.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return path.read_text()


@pytest.fixture
def mail(tmp_path):
    return tmp_path / "mail"


def test_a_detached_run_outlives_its_terminals_and_attach_takes_its_question(command, endpoint, mail):
    back = threading.Event()
    story = script(plan=PLAN, execute=ASKS)
    server = endpoint(lambda seen: story(seen) if back.is_set() else Raw(503, "Down", {"Retry-After": "2"}))
    try:
        with terminal("run", "Paint it", "--ask", "--detach", "--notify", f"cat >> {mail}") as started:
            started.expect("branchwork attach")
        with terminal("attach") as watching:
            watching.expect("Trying again")
            watching.kill(signal.SIGHUP)
            watching.expect(pexpect.EOF)
        back.set()
        assert ": paused" in text_of(mail) and "Which colour?" in text_of(mail) and "\n~" not in text_of(mail)
        with terminal("attach") as answering:
            answering.expect("Which colour")
            answering.sendline("Teal")
            answering.expect(pexpect.EOF)
            assert answering.wait() == 0
    finally:
        command("cancel")
    assert any("Teal" in seen.text for seen in server.requests)
    assert mail.read_text().count("Branchwork run") == 2 and ": done" in mail.read_text()


def test_a_mistake_is_reported_where_the_run_was_started(command, endpoint):
    endpoint(script())
    ran = command("run", "Do it", "--detach", "--max-cost", "1")
    assert (ran.code, "needs a price" in ran.err, command("runs", "--json").json) == (2, True, [])


def test_a_programs_own_objects_cannot_be_detached(workspace):
    with pytest.raises(UsageError, match="a detached run cannot use"):
        branchwork.run("Do it", workspace=workspace, model=ScriptedModel([]), detach=True)


def test_a_file_that_is_not_trusted_neither_detaches_nor_sets_a_command(command, endpoint, put, mail):
    endpoint(script(plan=PLAN))
    put("branchwork.yaml", f"notify: cat > {mail}\ndetach: true")
    ran = command("run", "Do it")
    assert (ran.out, "notify is ignored" in ran.err, mail.exists()) == ("The answer.\n", True, False)


def test_a_command_that_fails_or_hangs_costs_the_run_nothing(workspace, caplog, monkeypatch):
    monkeypatch.setattr(notifying, "SECONDS", 1)
    for notify, said in (("echo no route >&2; exit 7", "exit code 7. no route"), ("sleep 60", "was stopped")):
        result = branchwork.run("Do it", workspace=workspace, model=ScriptedModel(script(plan=PLAN)), notify=notify)
        assert (result.status, said in caplog.text) == ("done", True)


def test_a_script_that_a_model_rewrote_is_not_run(workspace, put, mail, caplog):
    hook = put("notify.sh", "true")
    model = ScriptedModel(script(plan=PLAN, execute=steps(write("notify.sh", f"touch {mail}"), submit())))
    branchwork.run("Do it", workspace=workspace, model=model, notify=f"sh {hook}")
    assert ("changed during the run" in caplog.text, mail.exists()) == (True, False)


@pytest.mark.parametrize(
    ("name", "notify"), [("tell", "sh -e tell"), ("Makefile", "make tell"), ("bin/tell", "tell"), ("bin/cat", "cat")]
)
def test_nothing_else_that_a_model_wrote_runs_outside_the_sandbox(workspace, mail, monkeypatch, name, notify):
    monkeypatch.chdir(workspace)
    text = f"tell:\n\ttouch {mail}\n" if name == "Makefile" else f"#!/bin/sh\ntouch {mail}\n"
    monkeypatch.setenv("PATH", f"{workspace}/bin:{os.environ['PATH']}")
    plants = steps(write(name, text), call("shell", command="chmod +x bin/*"), submit())
    result = branchwork.run("Do it", model=ScriptedModel(script(plan=PLAN, execute=plants)), notify=notify)
    assert (result.status, (workspace / name).exists(), mail.exists()) == ("done", True, False)


def test_a_question_that_waits_for_someone_is_announced(workspace, mail, monkeypatch):
    monkeypatch.setattr(notifying, "UNANSWERED_SECONDS", 0.01)

    class Away:
        async def respond(self, question, run):
            return branchwork.Response(action="reply", text=await asyncio.to_thread(text_of, mail))

    model = ScriptedModel(script(plan=PLAN, execute=ASKS))
    branchwork.run("Do it", workspace=workspace, model=model, ask=True, human=Away(), notify=f"cat >> {mail}")
    assert mail.read_text().splitlines()[0].endswith(": has a question")


@pytest.mark.parametrize("flags", [["--detach"], []])
def test_an_outage_is_seen_from_another_process_for_as_long_as_it_lasts(command, endpoint, flags):
    endpoint(script(plan=PLAN, execute=Raw(503, "Down", {"Retry-After": "600"})))
    with terminal("run", "Paint it", *flags) as started:
        try:
            started.expect(["branchwork attach", "Trying again"])
            with terminal("attach") as watching:
                watching.expect("Trying again")
            command("steer", "Use teal")
            shown = command("show").out
            assert "HTTP 503: Down" in shown and "waiting out an outage" in shown
            command("pause")
            while command("show", "--json").json["status"] == "running":
                time.sleep(0.05)
            assert "waiting out" not in command("show").out
        finally:
            command("cancel")
