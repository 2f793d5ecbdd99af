import json
import os
import subprocess
import sys
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from branchwork.cli import main
from branchwork.testing import ScriptedServer


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def command(workspace, capsys, monkeypatch, tmp_path):
    """Runs the command in this process, from inside the workspace."""
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("BRANCHWORK_CACHE", str(tmp_path / "no-models"))

    def run(*words):
        capsys.readouterr()
        code = main([str(word) for word in words])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def endpoint(monkeypatch):
    """Starts a scripted endpoint, and makes it the one in force."""
    with ExitStack() as stack:

        def start(script, **options):
            server = stack.enter_context(ScriptedServer(script, **options))
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
            return server

        yield start


@pytest.fixture
def process(workspace):
    """Starts the command as a process of its own, and ends it after the test."""
    with ExitStack() as stack:

        def start(*words, env=None, **streams):
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
            words = [sys.executable, "-m", "branchwork", *words]
            child = stack.enter_context(subprocess.Popen(words, cwd=workspace, env=os.environ | (env or {}), **streams))
            stack.callback(child.kill)
            return child

        yield start
