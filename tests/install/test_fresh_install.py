"""The README's ways to start, on the wheel with the newest dependencies. `make test-install` makes that venv."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from branchwork.testing import ScriptedServer
from tests.models.local.conftest import tiny_files, tiny_gguf, tiny_weights  # noqa: F401
from tests.scripts import file, script, split, steps, submit, subtask, write
from tests.web.support import Client

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[2]
CHECK = ("--check", "test -s haiku.txt")
WRITING = script(plan=split(subtask("Write", file("haiku.txt"))), execute=steps(write("haiku.txt", "Rain"), submit()))
AGENT_SCRIPT = """
import json

def turn(it):
    if "MILESTONE_VERDICT: " in it.prompt:
        it.say(json.dumps({"verdicts": [{"met": True, "evidence": "I read it", "run": "grep Rain haiku.txt"}]}))
    elif "SUBTASK_SPLIT: " in it.prompt:
        milestones = [{"description": "It is written", "file": "haiku.txt"}]
        it.say(json.dumps({"subtasks": [{"name": "Write", "goal": "Write it", "milestones": milestones}]}))
    else:
        if not (it.folder / "haiku.txt").exists():
            it.write("haiku.txt", "Rain")
        it.say("It is written.")
"""


@pytest.fixture(autouse=True)
def installed(workspace, monkeypatch):
    """Commands are the fresh install's, and start in the workspace, where they cannot find the checkout."""
    if not (venv := os.environ.get("FRESH_VENV")):
        pytest.fail("these tests need an install of their own: run `make test-install`")
    monkeypatch.setenv("PATH", f"{Path(venv, 'bin')}{os.pathsep}{os.defpath}")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(workspace)


def output_of(*command, code=0):
    ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran.stdout


def test_the_wheel_is_what_runs_and_it_holds_every_file_of_the_package():
    package = Path(output_of("python", "-c", "import branchwork; print(branchwork.__path__[0])").strip())
    assert package.is_relative_to(Path(os.environ["FRESH_VENV"]))
    tracked = output_of("git", "-C", CHECKOUT / "branchwork", "ls-files").splitlines()
    assert tracked and [name for name in tracked if not (package / name).is_file()] == []


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_command_works_a_goal_on_an_endpoint(api):
    with ScriptedServer(WRITING) as server:
        output_of("branchwork", "run", "Write a haiku", *CHECK, "--base-url", server.url, "--api", api)
    assert Path("haiku.txt").read_text() == "Rain"


def test_a_run_can_be_verified_reported_and_undone(tmp_path):
    with ScriptedServer(WRITING) as server:
        output_of("branchwork", "run", "Write a haiku", *CHECK, "--base-url", server.url)
    output_of("branchwork", "verify")
    output_of("branchwork", "report", "-o", tmp_path / "report.html")
    assert "+Rain" in output_of("branchwork", "diff")
    output_of("branchwork", "undo")
    assert not Path("haiku.txt").exists()


def test_a_coding_agent_plans_works_and_verifies_with_no_model():
    shutil.copy(CHECKOUT / "tests/acp_agents/scripted_agent.py", "agent.py")
    Path("turns.py").write_text(AGENT_SCRIPT)
    agent = shlex.join(["python", str(Path("agent.py").resolve()), str(Path("turns.py").resolve())])
    result = json.loads(output_of("branchwork", "run", "Write a haiku", *CHECK, "--agent", agent, "--json"))
    assert (result["status"], result["files"]["created"]) == ("done", ["haiku.txt"])
    assert "grep Rain haiku.txt" in [each["run"] for each in result["proof"]]


def test_the_embedded_server_starts_and_answers(tiny_gguf):  # noqa: F811
    """Its weights are random, so it can make the call that `doctor` asks for, but reach no goal."""
    found = output_of("branchwork", "doctor", "--json", "--model", f"local:{tiny_gguf}")
    assert "tiny.gguf made a function call" in found


def test_serve_gives_the_page_and_drives_a_run():
    with ScriptedServer(WRITING) as model:
        command = ["branchwork", "serve", "--port", "0", "--base-url", model.url]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                client = Client(next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line))))
                with client.http:
                    assert "<title>" in client.http.get(client.url, follow_redirects=True).text
                    client.reaches(client.start("Write a haiku", checks=[CHECK[1]]), "done")
            finally:
                server.terminate()
    assert Path("haiku.txt").read_text() == "Rain"


def test_the_readmes_program_runs(monkeypatch):
    program = re.search(r"```python\n(.*?)```", (CHECKOUT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    with ScriptedServer(WRITING) as server:
        monkeypatch.setenv("BRANCHWORK_BASE_URL", server.url)
        assert output_of("python", "-c", program) == "done The answer.\n"
