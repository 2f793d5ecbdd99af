import os

import pytest

from tests.branches.support import commit_all, git
from tests.cli.conftest import command, endpoint, process  # noqa: F401


@pytest.fixture
def repo(workspace, put, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    git(workspace, "init", "-qb", "main")
    git(workspace, "config", "user.name", "Ada Byron")
    git(workspace, "config", "user.email", "ada@example.com")
    put("README.md", "one\n")
    put(".gitignore", "node_modules/\n.venv/\n.env\ndist/\n")
    commit_all(workspace)
    return workspace
