import shlex
import sys
import textwrap
from pathlib import Path

import pytest

import branchwork
from branchwork.testing import ScriptedModel
from tests.scripts import file, script, split, subtask

AGENT = Path(__file__).with_name("scripted_agent.py")
PLAN = split(subtask("Write", file("out.txt", "right")))
WRITES = 'it.write("out.txt", "right")'


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def agent(tmp_path, home):
    """The command of a scripted agent. With `named`, it is installed as npm would install a program of that name."""

    def command(turn, top="", named=""):
        path = tmp_path / f"{named or 'script'}.py"
        body = textwrap.indent(textwrap.dedent(turn), "    ")
        path.write_text(
            f"import json, os, subprocess, sys, time\nfrom pathlib import Path\n{top}\ndef turn(it):\n{body}\n"
        )
        if not named:
            return shlex.join([sys.executable, "-S", str(AGENT), str(path)])
        package = home / ".config/tools/node_modules" / named
        package.mkdir(parents=True)
        (package / "library.py").write_text(AGENT.read_text())
        (package / "main").write_text(
            f"#!{sys.executable} -S\nimport library, runpy, sys\nlibrary.serve(runpy.run_path(sys.argv[-1]))"
        )
        (package / "main").chmod(0o755)
        (home / named).symlink_to(package / "main")
        return shlex.join([str(home / named), str(path)])

    return command


@pytest.fixture
def events():
    return []


@pytest.fixture
def run(workspace, events):
    def run(plan=PLAN, **keywords):
        model, keywords = ScriptedModel(script(plan=plan)), {"on_event": events.append, **keywords}
        return branchwork.run("Write it", model=model, workspace=workspace, **keywords)

    return run


class Person:
    """Lets the agent start, and gives one answer to all that it asks."""

    def __init__(self, action):
        self.action, self.asked = action, []

    async def respond(self, question, run):
        self.asked.append(question.text)
        return branchwork.Response(action="accept" if ".work" in question.text else self.action)
