import subprocess

import pytest

from tests.findings.hunting import RIGHT


@pytest.fixture
def git(workspace, put):
    def git(*words):
        who = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"]
        return subprocess.run(["git", *who, *words], cwd=workspace, check=True, capture_output=True, text=True).stdout

    git("init", "-b", "main")
    put("calc.py", RIGHT)
    put("old.py", "gone = 1\n")
    put(".gitignore", "build/\n")
    git("add", "-A")
    git("commit", "-m", "Start")
    git("switch", "-c", "topic")
    put("calc.py", RIGHT.replace("+", "-"))
    git("rm", "old.py")
    git("commit", "-am", "Speed up add")
    return git
