"""A copy that is made from a used one is as good as a new one."""

import os
import subprocess
import time
from asyncio import run

import pytest

from branchwork.config.settings import Settings
from branchwork.workspace.history.copies import cloning
from branchwork.workspace.workspace import Workspace
from branchwork.workspace.worktrees import Worktrees

FILES = ["same.txt", "a.txt", "src/b.txt", "src/deep/c.txt", "out/d.txt"]
CHANGES = [
    "echo new > a.txt; echo x > added; mkdir -p more/empty",
    "rm -r a.txt src/deep",
    "rm -r a.txt src; mkdir a.txt; echo x > a.txt/x; echo x > src",
    "mv src other; mkdir src; mv a.txt src/b.txt",
    "rm -r src link; ln -s $OUTSIDE src; ln -s same.txt link",
    "touch -r a.txt when; echo A.TXT > a.txt; touch -r when a.txt; rm when",
    "chmod +x a.txt; chmod 700 src .; mkfifo pipe",
    "mkdir src/__pycache__; echo x > src/__pycache__/b.pyc",
    "echo x > out/pyvenv.cfg",
    "echo out/ > .gitignore; touch out/1 out/2 out/3",
]


@pytest.fixture
def copies(workspace, put, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(cloning, "SETTLED_NS", 0)
    monkeypatch.setattr(cloning, "HEAVY_FILES", 2)
    for name in FILES:
        put(name, f"{name}\n")
    (workspace / "link").symlink_to("a.txt")
    tick(workspace / "link")
    home = tmp_path_factory.mktemp("home")
    return Worktrees(Workspace(Settings(workspace=workspace, home=home, sandbox="none")), home, "run")


def tick(written_last):
    """Wait for the file system's clock to move on."""
    time.sleep(max(0, written_last.lstat().st_ctime + 0.03 - time.time()))


def made(copies):
    name = run(copies.make(None, write_through=True))
    return name, copies.open(name).folder.root


def picture(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_text()

    return {str(path.relative_to(root)): (path.lstat().st_mode, content(path)) for path in [root, *root.rglob("*")]}


@pytest.mark.parametrize("where", ["copy", "workspace"])
@pytest.mark.parametrize("change", CHANGES)
def test_whatever_changed_in_the_used_copy_or_the_workspace(copies, workspace, tmp_path_factory, where, change):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "b.txt").write_text("not ours")
    name, root = made(copies)
    tick(root.parents[1] / "notes.json")
    untouched = (root / "same.txt").stat().st_ctime_ns
    command = f"OUTSIDE={outside}; {change}"
    subprocess.run(command, shell=True, cwd=root if where == "copy" else workspace, check=True)
    copies.release(name)

    (name, reused), (_, new) = made(copies), made(copies)
    assert picture(reused) == picture(new)
    assert (reused / "same.txt").stat().st_ctime_ns == untouched
    assert run(copies.compare(name)).paths == []
    assert (outside / "b.txt").read_text() == "not ours"


def test_a_used_copy_whose_notes_are_damaged_is_thrown_away(copies, workspace):
    name, root = made(copies)
    (root / "a.txt").write_text("changed")
    (root.parents[1] / "notes.json").write_text("[")
    copies.release(name)
    assert picture(made(copies)[1]) == picture(made(copies)[1])
