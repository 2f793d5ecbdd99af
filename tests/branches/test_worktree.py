"""A run's worktree: what is in it, and that nothing done there reaches the user's files."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

import branchwork
from branchwork.config.sources import default_home
from branchwork.errors import UsageError
from tests.branches.support import BRANCH, commit_all, git, history, model, plan, run, shell
from tests.scripts import steps, submit, subtask

IDENTITY = ("--config=user.name=Ada", "--config=user.email=ada@example.com")


def checked_by(command):
    return branchwork.Plan(goal="Work", subtasks=[subtask("a", {"description": "It works", "run": command})])


def test_ignored_things_are_there_and_no_write_reaches_the_users(repo, put, tmp_path):
    put("node_modules/left/index.js", "theirs")
    put("dist/built.js", "theirs")
    (repo / "node_modules/own").symlink_to(repo / "dist")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/index.js").write_text("theirs")
    put("app/package.json")
    commit_all(repo)
    put(".git/info/exclude", "node_modules\n")
    (repo / "app/node_modules").symlink_to(tmp_path / "shared")
    paths = "node_modules/left/index.js node_modules/own/built.js app/node_modules/index.js"
    work = steps(shell(f"cat {paths} > a.txt; for each in {paths}; do echo ours >> $each; done"), submit())

    run(repo, plan("a"), model(a=work), sandbox="none")

    assert (history(repo), git(repo, "show", f"{BRANCH}:a.txt")) == ([["a.txt"]], "theirs" * 3)
    assert {(repo / path).read_text() for path in paths.split()} == {"theirs"}


@pytest.mark.parametrize(("place", "active"), [(".venv", False), (".venv", True), ("env", True), ("../outside", True)])
def test_an_editable_install_tests_the_worktree(repo, put, monkeypatch, place, active):
    monkeypatch.setenv("BRANCHWORK_HOME", str(repo.parent / "Application Support"))
    put("src/sums.py", "VALUE = 1\n")
    commit_all(repo)
    put(".git/info/exclude", "env\n")
    venv = (repo / place).resolve()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (next(venv.glob("lib/*/site-packages")) / "__editable__.sums.pth").write_text(f"{repo}/src\n")
    (venv / "bin/sums").write_text(f"#!{venv}/bin/python\nimport sums\nassert sums.VALUE == 2\n")
    (venv / "bin/sums").chmod(0o755)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    if active:
        monkeypatch.setenv("VIRTUAL_ENV", str(venv))
        monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
    work = steps(shell("echo 'VALUE = 2' > src/sums.py"), submit())

    result = run(repo, checked_by("sums && python -c 'import sums; assert sums.VALUE == 2'"), model(a=work))

    assert (result.status, history(repo)) == ("done", [["src/sums.py"]]), result.message


def test_a_workspace_within_a_repository_stays_that_folder(repo, put):
    put("packages/app/index.js")
    put("node_modules/left/index.js")
    commit_all(repo)
    result = run(repo / "packages/app", plan("a"), checks="test -f a.txt -a -f ../../node_modules/left/index.js")
    assert (result.status, history(repo)) == ("done", [["packages/app/a.txt"]])


@pytest.mark.parametrize("kind", ["shallow", "sparse", "linked", "detached", "crlf"])
def test_any_kind_of_checkout_will_do(repo, put, tmp_path, kind):
    put("deep/file.md", "one\n")
    commit_all(repo)
    checkout = tmp_path / "my checkout é"
    options = {"shallow": "--depth=1", "sparse": "--sparse", "crlf": "--config=core.autocrlf=true"}
    if kind == "linked":
        git(repo, "worktree", "add", "-qb", "side", checkout)
    else:
        git(tmp_path, "clone", options.get(kind, "-q"), *IDENTITY, repo.as_uri(), checkout)
    if kind == "detached":
        git(checkout, "switch", "-q", "--detach")
    work = steps(shell('test -z "$(git status --porcelain)" && git log -- deep/file.md > a.txt'), submit())

    result = run(checkout, plan("a"), model(a=work))

    assert (result.status, result.warnings, history(checkout)) == ("done", (), [["a.txt"]])


def test_an_agent_of_ones_own_gets_its_commits_too(repo):
    class Writer(branchwork.BaseAgent):
        abilities = ("task_execution",)

        async def work(self, task, context):
            Path(context.workspace, f"{task.name}.txt").write_text("written")
            return "Wrote it."

    assert run(repo, plan("a", "b"), agents=[Writer]).status == "done"
    assert history(repo) == [["a.txt"], ["b.txt"]]


def test_submodules_are_checked_out_and_a_change_to_one_is_refused(repo, tmp_path):
    git(tmp_path, "clone", "-q", repo, "library")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "library", "vendor")
    commit_all(repo)
    scripted = model(
        a=steps(shell("cp vendor/README.md a.txt"), submit()),
        b=steps(shell("echo more >> vendor/README.md; echo b > b.txt"), submit()),
    )
    result = run(repo, plan("a", "b", "c", needs=[]), scripted, parallel=1, max_attempts=1, max_refinements=0)
    assert (history(repo), git(repo, "show", f"{BRANCH}:a.txt")) == ([["a.txt"], ["c.txt"]], "one")
    assert "another repository: vendor/" in result.tasks[1].failure


def test_an_uncommitted_held_out_check_is_run_and_not_committed(repo, put):
    put("checks/hidden.sh", "test -f a.txt\n")
    result = run(repo, plan("a"), holdout=["sh checks/hidden.sh"])
    assert (result.status, history(repo)) == ("done", [["a.txt"]])


def test_several_runs_go_at_once_but_not_on_one_branch(repo):
    both = Barrier(2, timeout=60)

    def work(name):
        def on_event(event):
            if event.type == "submitted" and event.task == "1":
                both.wait()
                with pytest.raises(UsageError, match="is working on the branch"):
                    run(repo, plan("c"), branch=name)

        return run(repo, plan(name), branch=name, on_event=on_event, sandbox="none").status

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, "ab")) == ["done", "done"]
    assert (history(repo, "a"), history(repo, "b")) == ([["a.txt"]], [["b.txt"]])


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"branch": "main"}, "is checked out in"),
        *(({"branch": name}, "is no name for a branch") for name in ("", "two words", "-f", "@{-1}", "HEAD", "a\0")),
        ({"branch": "main/inner"}, "refs/heads/main"),
        ({"branch": True}, "takes the name"),
        ({"protect": ["missing"]}, "no such file"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_nothing(repo, keywords, words):
    with pytest.raises(UsageError, match=words):
        run(repo, plan("a"), **keywords)
    assert git(repo, "branch") == "* main"
    assert not list(Path(default_home()).glob("branches/*"))


def test_a_branch_needs_a_repository_with_a_commit(workspace):
    with pytest.raises(UsageError, match="needs a git repository"):
        run(workspace, plan("a"))
    git(workspace, "init", "-q")
    with pytest.raises(UsageError, match="has none yet"):
        run(workspace, plan("a"))
