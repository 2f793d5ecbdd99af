import asyncio
import os
import shutil
import subprocess
import sys

import pytest

from branchwork.config.settings import Settings
from branchwork.errors import UsageError
from branchwork.workspace.sandbox import landlock
from branchwork.workspace.sandbox.runner import CommandResult, Sandbox
from branchwork.workspace.sandbox.windows import run_unsupervised


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def sandbox(request, make):
    return make(request.param)


@pytest.fixture
def broken_bwrap(tmp_path, monkeypatch):
    folder = tmp_path / "programs"
    folder.mkdir()
    (folder / "bwrap").write_text("#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "bwrap"


def test_a_result_has_the_exit_code_and_both_streams_as_plain_text(sandbox, workspace):
    assert sandbox.sh(r"pwd; printf '\033[31mred\n' >&2; exit 3").text == f"{workspace}\nred\n[exit code 3]"
    assert sandbox.sh(["echo", "$HOME; *"]) == CommandResult(0, "$HOME; *\n")
    assert sandbox.sh("kill -TERM $$").exit_code == 143
    assert sandbox.sh("yes | head -1").text == "y"


def test_a_command_gets_no_key_input_terminal_or_descriptor(sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "planted-secret")
    monkeypatch.setenv("SOMETHING_ELSE", "planted-secret")
    monkeypatch.setenv("LC_PAPER", "C")
    variables = sandbox.sh("env").output
    assert "planted-secret" not in variables
    assert {"LC_PAPER=C", "PYTHONDONTWRITEBYTECODE=1"} <= set(variables.splitlines())
    assert sandbox.sh("cat; (: < /dev/tty) 2>/dev/null || echo none").text == "none"
    assert sandbox.sh("for n in $(seq 3 30); do [ -e /dev/fd/$n ] && echo $n; done").output == ""


def test_concurrent_commands_keep_their_own_files_and_output(sandbox):
    async def scenario():
        return await asyncio.gather(*(sandbox.run('cat "$N"', files={"N": str(n)}) for n in range(6)))

    assert [result.output for result in asyncio.run(scenario())] == list("012345")


def test_long_output_keeps_its_head_and_tail(make):
    result = make("auto").sh("seq 400000")
    assert result.ok and result.output.startswith("1\n2\n") and result.output.endswith("\n400000\n")
    assert "[... 1688895 bytes cut ...]" in result.output and len(result.output) < 1_000_100


def test_endless_output_is_stopped(make):
    result = make("auto").sh("yes")
    assert (result.ok, result.timed_out) == (False, False)
    assert result.output.endswith("[stopped: more than 64 MB of output]") and len(result.output) < 1_000_100


def test_a_command_that_cannot_start_gets_a_reason(sandbox, workspace):
    missing = sandbox.sh(["no-such-program"])
    assert not missing.ok and "no-such-program: No such file" in missing.output
    assert "NUL" in sandbox.sh("echo \0").output
    assert "empty" in sandbox.sh([]).output
    workspace.rmdir()
    assert "the workspace is gone" in sandbox.sh("true").output


def test_a_command_may_be_longer_than_an_argument_can_be(sandbox):
    assert sandbox.sh(f"x={'a' * 200_000}; echo ${{#x}}").text == "200000"


def test_python_is_found_when_path_has_none(confined, monkeypatch, tmp_path):
    (tmp_path / "only").mkdir()
    for name in filter(shutil.which, ("bwrap", "sh")):
        (tmp_path / "only" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "only"))
    result = confined().sh("for p in python python3; do $p -c 'import sys; print(sys.prefix)'; done")
    assert result.output.splitlines() == [sys.prefix] * 2


def test_python_is_the_users_python3(make, monkeypatch, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/python3").write_text("#!/bin/sh\necho own $1")
    (tmp_path / "own/python3").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/own{os.pathsep}{os.environ['PATH']}")
    assert make("auto").sh("python a; python3 b").output == "own a\nown b\n"


def test_a_bwrap_that_does_not_work_falls_to_landlock(make, broken_bwrap):
    make("landlock")
    sandbox = make("auto")
    assert sandbox.kind == "landlock" and sandbox.describe().startswith("Landlock (ABI ")


@pytest.mark.parametrize(
    "error", ["setting up uid map: Permission denied", "loopback: Failed RTM_NEWADDR: Operation not permitted"]
)
def test_apparmors_refusal_is_shown_with_its_fix_and_what_the_fallback_forbids(make, broken_bwrap, error):
    make("landlock")
    assert "No permissions to create" in make("auto").warnings[0] and "AppArmor" not in make("auto").warnings[0]
    broken_bwrap.write_text(f"#!/bin/sh\necho 'bwrap: {error}' >&2; exit 1")
    warning = make("auto").warnings[0]
    assert error in warning and f"profile bwrap {broken_bwrap} flags=(unconfined) {{ userns, }}" in warning
    assert "their own on localhost" in warning and "install bubblewrap" not in warning


def test_with_no_shell_the_message_says_where_to_get_one(make, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    sandbox = make("none")
    assert "Git for Windows" in sandbox.warnings[0] and sandbox.warnings[0] in sandbox.sh("true").text


def test_with_no_backend_auto_says_so_and_naming_one_is_an_error(make, broken_bwrap, monkeypatch, workspace, home):
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    sandbox = make("auto")
    assert sandbox.kind == "unavailable" and "no sandbox" in sandbox.warnings[0]
    assert sandbox.sh("echo ran").text == "ran"
    for name in ("bubblewrap", "landlock"):
        with pytest.raises(UsageError, match=f"the {name} sandbox does not work here"):
            Sandbox(Settings(workspace=workspace, home=home, sandbox=name))


def test_importing_needs_nothing_that_windows_lacks():
    code = "import sys, os, asyncio, subprocess, tempfile, branchwork.config.settings\n"
    code += "sys.modules.update(resource=None, fcntl=None, pwd=None); del os.uname, os.geteuid, os.fork\n"
    code += "import socket, signal; del socket.AF_UNIX, signal.SIGKILL; import branchwork.tools.commands"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_fallback_without_a_supervisor_limits_time_and_output(workspace):
    def run(command, timeout=30):
        return asyncio.run(run_unsupervised(["sh", "-c", command], workspace, {"PATH": os.defpath}, timeout))

    assert run("echo hello; exit 2") == CommandResult(2, "hello\n")
    assert run("exec sleep 20", timeout=0.05).timed_out
    assert run("exec yes").output.endswith("MB of output]")
