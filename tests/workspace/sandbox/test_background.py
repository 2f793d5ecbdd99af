"""Background commands. One holds a lock on a file, which shows from outside whether it is alive."""

import asyncio
import contextvars
import re
import socket
import subprocess
import sys

import pytest

from branchwork.config.settings import Settings
from branchwork.workspace.sandbox import launcher, session
from branchwork.workspace.sandbox.jobs import OWNER
from branchwork.workspace.workspace import Workspace

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs flock and /proc")

SERVER = """
import socket, sys
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with server.accept()[0] as client:
        print("served", sys.argv[2], flush=True)
        client.sendall(sys.argv[2].encode())
"""
HOLD = "flock lock sh -c 'echo begun; touch ready; exec sleep 30'"


@pytest.fixture
def port(put):
    put("server.py", SERVER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def ask(port):
    return f"cat < /dev/tcp/127.0.0.1/{port}"


def log_of(result):
    return re.search(r"output goes to (\S+)\. ", result.text)[1]


def alive(workspace):
    return subprocess.run(["flock", "-n", workspace / "lock", "true"]).returncode != 0


def hold(sandbox, command=HOLD):
    started = sandbox.bg(command, wait=0.01)
    assert sandbox.sh("until [ -e ready ]; do sleep 0.01; done; rm ready").ok
    return started


def for_owner(owner, function, *arguments):
    context = contextvars.copy_context()
    context.run(OWNER.set, owner)
    return context.run(function, *arguments)


@pytest.mark.parametrize(("backend", "allow_net"), [("bubblewrap", False), ("landlock", True), ("none", False)])
def test_a_server_answers_later_commands_and_its_output_can_be_read(make, port, backend, allow_net):
    sandbox = make(backend, allow_net=allow_net)
    started = sandbox.bg(f"python -S server.py {port} hello &", wait=30)
    assert started.ok and f"listening on port {port}" in started.text
    assert sandbox.sh(ask(port)).text == "hello"
    assert sandbox.sh(f"cat {log_of(started)}").text == "served hello"
    sandbox.end_background("")
    assert not sandbox.sh(ask(port)).ok


def test_each_subtask_has_a_loopback_of_its_own_that_is_not_the_hosts(make, port):
    sandbox = make("bubblewrap")
    with socket.create_server(("127.0.0.1", port)):
        for owner in "ab":
            assert for_owner(owner, sandbox.bg, f"python -S server.py {port} {owner}", 30).ok
        assert [for_owner(owner, sandbox.sh, ask(port)).text for owner in "ab"] == ["a", "b"]
        sandbox.end_background("a")
        assert [for_owner(owner, sandbox.sh, ask(port)).ok for owner in "abc"] == [False, True, False]


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock", "none"])
def test_it_is_restarted_by_the_same_command_and_stopped_by_deleting_its_log_or_closing(make, backend, workspace):
    sandbox = make(backend)
    hold(sandbox)
    again = hold(sandbox)  # It would wait for the lock if the first were alive.
    assert sandbox.background == {"": (HOLD,)} and alive(workspace)
    assert "was stopped" in sandbox.sh(f"rm {log_of(again)}").text and not alive(workspace)
    hold(sandbox)
    sandbox.close()
    assert not alive(workspace)


def test_one_that_fails_at_once_or_later_is_reported_once(make):
    sandbox = make("auto")
    failed = sandbox.bg("echo no such module; exit 3", wait=30)
    assert (failed.exit_code, failed.output) == (3, "no such module\n") and "it has ended" in failed.text

    sandbox.bg("until [ -e go ]; do sleep 0.01; done; exit 4", wait=0.01)
    while not (notes := sandbox.sh("touch go").notes):
        pass
    assert "ended with exit code 4" in notes[0]
    assert (sandbox.sh("true").notes, sandbox.background) == ((), {"": ()})


def test_their_number_and_their_output_are_limited(make, monkeypatch):
    monkeypatch.setattr(session, "MAX_RUNNING", 1)
    monkeypatch.setattr(launcher, "MAX_BYTES", 1_000)
    sandbox = make("auto")
    assert "MB of output]" in sandbox.bg("seq 1000; sleep 30", wait=30).text
    first = sandbox.bg("sleep 30", wait=0.01)
    refused = sandbox.bg("sleep 31")
    assert not refused.ok and log_of(first) in refused.text


def test_a_server_in_a_copy_answers_there_alone_and_ends_with_the_copy(make, workspace, tmp_path, port, put):
    make("bubblewrap")
    put("node_modules/a.txt", "shared")
    real = Workspace(Settings(workspace=workspace, home=tmp_path / "journal", sandbox="bubblewrap"))

    async def scenario():
        copy = await real.copy()
        await copy.sandbox.start(f"flock lock python -S server.py {port} copied", 30)
        answer = await copy.run(f"cat node_modules/*; {ask(port)}")
        assert answer.text == "sharedcopied" and not (await real.run(ask(port))).ok
        with open(copy.folder.root / "lock") as lock:
            copy.close()
            assert subprocess.run(["flock", "-n", "0"], stdin=lock).returncode == 0

    asyncio.run(scenario())
    real.close()
