"""Nothing is lost to a run, an undo or a revert."""

import os
import resource
import shutil
import signal
import sys
from contextlib import contextmanager

import pexpect
import pytest

from branchwork.config import disk
from branchwork.workspace.history import git, scan
from tests.cli.undoing.support import COMMIT, GIT, advised
from tests.web.support import eventually, serving


@contextmanager
def no_room_for(size):
    """As on a disk that is nearly full, a file of this size cannot be written."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - 1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_undo_keeps_later_edits_even_in_the_same_file_and_has_a_way_back(command, run, put, files, workspace):
    put("a", "1\n2\n3\n")
    put("old/b", "b")
    run("sed -i s/1/one/ a; rm -r old; mkdir new; echo c > new/c")
    put("a", "one\n2\nmine\n")
    put("mine", "mine")
    edited = files()

    ran = command("undo")
    assert (ran.code, ran.out) == (0, "brought back old/b\nrestored a\nremoved new/c\n")
    assert files() == {"a": "1\n2\nmine\n", "old/b": "b", "mine": "mine"} and not (workspace / "new").exists()
    assert "No file was changed" in command("undo").err
    [undone] = command("show", "--json").json["undos"]
    assert undone["way_back"] in ran.err and undone["way_back"] in command("show").out
    command(*advised(undone["way_back"]))
    assert files() == edited


def test_undo_of_one_subtask_keeps_the_work_of_later_ones(command, run, put, files):
    put("a", "1\n2\n3\n")
    run("sed -i s/1/one/ a; touch first", "sed -i s/3/three/ a; touch second")
    assert command("undo", "--task", 1).code == 0
    assert files() == {"a": "1\n2\nthree\n", "second": ""}


def test_a_conflict_is_shown_and_changes_nothing(command, run, put, files):
    put("a", "old\n")
    run("echo new > a; touch b")
    put("a", "mine\n")
    ran = command("undo")
    assert (ran.code, files()) == (1, {"a": "mine\n", "b": ""})
    assert "conflict in a" in ran.out and "mine\n" in ran.out and "nothing was changed" in ran.err


def test_edits_made_during_a_pause_are_not_the_runs(command, paused, put, files):
    put("mine", "mine")
    assert command("resume", "--json").json["files"]["created"] == ["first", "second"]
    command("undo")
    assert files() == {"mine": "mine"}


def test_ignored_and_large_files_are_named_and_brought_back(command, run, put, files):
    for name, text in {".gitignore": "*.db\ndata/", "app.db": "rows", "data/big": "x" * 12 * 2**20}.items():
        put(name, text)
    before = files()
    run("echo junk > app.db; rm data/big")
    assert command("diff").out == "[Also changed, and ignored by git: app.db, data/ (1 file)]\n"
    command("undo")
    assert files() == before


@pytest.mark.parametrize("name", ["app.db", ".env"])
def test_a_revert_does_not_delete_the_only_copy_of_a_renamed_file(command, run, put, files, name):
    put(".gitignore", name)
    put(name, "precious")
    run(f"mv {name} backup")
    command("revert")
    assert files() == {".gitignore": name, name: "precious"}


def test_what_cannot_be_kept_is_named_before_work_and_when_it_changes(command, run, put, monkeypatch):
    monkeypatch.setattr(scan, "LARGEST_TOTAL", 1_000)
    put("huge", "x" * 2_000)
    put("node_modules/a.js")
    first, last = run("echo more >> huge; rm -r node_modules")["warnings"][-2:]
    assert first.endswith("cannot be undone: huge") and last.endswith("no copy was kept: huge, node_modules")
    events = command("export").out
    assert events.index(first) < events.index('"replied"')
    assert "not undone: huge" in command("undo").out


@pytest.mark.parametrize(
    "harm",
    [
        "rm -rf .git",
        "rm -rf .git; git init -q",
        "rm -rf .git/objects/*",
        "git reset -q --hard HEAD~; git reflog expire --expire=now --all; git gc -q --prune=now",
    ],
)
def test_destroyed_history_is_named_and_brought_back(command, run, sh, harm):
    sh(f"git init -q && {COMMIT} first && echo 1 > a && {COMMIT} second")
    assert "version history was removed" in run(harm)["warnings"][-1]
    assert command("undo").code == 0
    assert sh("git fsck --no-dangling --no-progress && git log --all --format=%s | sort") == "first\nsecond\n"


@pytest.mark.parametrize("line", ["git gc -q", f"echo 3 > a; {GIT} stash -q"])
def test_packing_or_stashing_is_not_called_a_loss_of_history(run, sh, line):
    sh(f"git init -q && {COMMIT} first && git gc -q && echo 1 > a && {COMMIT} second && echo 2 > a && {GIT} stash -q")
    assert not any("history" in warning for warning in run(line)["warnings"])


def test_a_dropped_stash_is_named_and_brought_back(command, run, sh, files):
    sh(f"git init -q && touch a && {COMMIT} first && for n in 1 2; do echo $n > a; {GIT} stash -q; done")
    assert "version history was removed" in run("git stash drop -q stash@{1}")["warnings"][-1]
    sh(f"git stash apply -q {command('undo').out.split()[2]}")
    assert files() == {"a": "1\n"}


def test_staged_changes_and_new_packages_are_named_as_not_undone(command, run, sh):
    sh(f"git init -q && touch a && {COMMIT} first")
    run("git mv a b; mkdir node_modules; touch node_modules/x")
    out = command("undo").out
    assert "not undone: node_modules" in out and "not undone: what is staged in .git" in out


def test_a_folder_that_holds_only_caches_does_not_outlast_an_undo(command, run, put, workspace):
    put("tool", "script")
    run("rm tool; for p in tool new; do mkdir -p $p/__pycache__; touch $p/a.py $p/__pycache__/a.pyc; done")
    assert (command("undo").code, os.listdir(workspace)) == (0, ["tool"])


def test_a_commit_is_named_as_not_undone(command, run, sh, files):
    sh(f"git init -q -b main && {COMMIT} first")
    assert not any("history" in warning for warning in run(f"touch a && {COMMIT} second")["warnings"])
    assert "not undone: main in .git went to" in command("undo").out
    assert (files(), sh("git log --format=%s"), sh("git branch")) == ({}, "second\nfirst\n", "* main\n")


def test_the_way_back_from_an_interrupted_revert_is_on_record(command, run, put, files, monkeypatch, workspace):
    run_id = run("touch made")["run_id"]
    put("mine1", "1")
    put("mine2", "2")
    edited, remove = files(), disk.remove
    with monkeypatch.context() as patch:
        patch.setattr(disk, "remove", lambda path: (remove(path), signal.raise_signal(signal.SIGINT)))
        assert command("revert").code == 130
    assert (command("revert").code, files()) == (0, {})
    with serving(workspace) as page:
        first, second = page.get(f"/runs/{run_id}")["result"]["undos"]
    assert (first["finished"], second["finished"]) == (False, True)
    command(*advised(first["way_back"]))
    assert files() == edited


def test_a_revert_names_the_users_changes_and_asks_in_a_terminal(run, put, files, workspace):
    run("touch made")
    put("mine", "mine")
    for answer, left in (("n", {"made": "", "mine": "mine"}), ("y", {})):
        with pexpect.spawn(sys.executable, ["-m", "branchwork", "revert"], cwd=workspace, timeout=60) as child:
            child.expect_exact("[y/N]")
            assert b"  mine" in child.before and b"made" not in child.before
            child.sendline(answer)
            child.expect(pexpect.EOF)
        assert files() == left


@pytest.mark.parametrize(("flags", "log"), [(["--revert"], "ran\n"), ([], "ran\nran\n")])
def test_a_retry_neither_removes_nor_claims_the_users_files(command, run, put, files, flags, log):
    run("echo ran >> log")
    put("mine", "mine")
    assert command("retry", "--task", 1, "--json", *flags).json["files"]["created"] == ["log"]
    assert files() == {"log": log, "mine": "mine"}
    assert "mine" not in command("diff").out


@pytest.mark.parametrize("words", [["revert"], ["undo"], ["resume"], ["retry", "--task", 1, "--revert"]])
def test_another_folder_or_an_empty_id_changes_no_files(command, run, files, workspace, tmp_path, words):
    run_id = run("touch made")["run_id"]
    copy = shutil.copytree(workspace, tmp_path / "copy")
    assert "still there" in command(*words, run_id, "-C", copy).err
    assert "is empty" in command(*words, "").err
    assert files() == files(copy) == {"made": ""}


def test_a_full_disk_pauses_a_run_before_any_work_and_fails_a_revert(command, run, put, files):
    put("data", text := os.urandom(2**22).hex())
    with no_room_for(2**22):
        result = run("rm data")
    assert (result["status"], result["usage"]["calls"]) == ("paused", 0) and "free space" in result["message"]
    assert command("resume").code == 0
    with no_room_for(2**22):
        ran = command("revert")
    assert (ran.code, files()) == (1, {}) and "failed: data" in ran.out
    assert (command("revert").code, files()) == (0, {"data": text})


@pytest.mark.parametrize("words", [["revert"], ["undo"], ["undo", "--task", 1]])
def test_work_that_is_undone_during_a_pause_is_done_again(command, paused, files, words):
    command(*words)
    assert (command("resume").code, files()) == (0, {"first": "1\n", "second": "2\n"})


def test_work_that_is_undone_and_brought_back_is_not_done_again(command, paused):
    command(*advised(command("undo").err))
    assert [task["attempts"] for task in command("resume", "--json").json["tasks"]] == [1, 1]


def test_a_moved_workspace_is_resumed_and_undone_in_its_new_place(command, paused, files, workspace, tmp_path):
    new = workspace.rename(tmp_path / "new")
    assert paused["run_id"] in command("resume", "-C", new).err
    assert command("resume", paused["run_id"], "-C", new, "--json").json["workspace"] == str(new)
    assert (command("undo", "-C", new).code, files(new), workspace.exists()) == (0, {}, False)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_files_of_an_interrupted_run_are_listed(command, work, process, workspace, tmp_path, put, stop):
    work("touch made; sleep 20")
    child = process("run", "Do it", "--sandbox", "none")
    eventually((workspace / "made").exists)
    child.send_signal(stop)
    child.wait()
    command("report", "-o", tmp_path / "report.md")
    assert "- created: made" in (tmp_path / "report.md").read_text()
    with serving(workspace) as page:
        assert page.get(f"/runs/{page.get('/runs')['runs'][0]['run_id']}/tasks/1/files")["created"] == ["made"]
    put("mine")
    ran = command("undo")
    assert (workspace / "mine").exists()
    assert "removed made" in ran.out if stop == signal.SIGINT else "cannot be told" in ran.err


def test_modes_empty_folders_and_nested_repositories_come_back(command, run, put, sh):
    put("key", "secret").chmod(0o600)
    put("inner/a", "1")
    put(".gitattributes", "* text eol=lf\n")
    put("dos.txt", "1\r\n")
    sh(f"mkdir -m 750 empty; cd inner; git init -q; {COMMIT} first")
    look = "ls -ld key empty | cut -c-10; cksum dos.txt inner/a; git -C inner log --format=%s"
    before = sh(look)
    run("rm -rf key empty inner dos.txt")
    assert (command("undo").code, sh(look)) == (0, before)


def test_with_no_git_a_run_pauses_before_any_work_and_says_what_to_do(command, run, files, monkeypatch):
    monkeypatch.setattr(git, "_find", lambda *_: None)
    result = run("touch made")
    assert (result["status"], files()) == ("paused", {})
    assert "install git" in result["message"] and "--no-snapshots" in result["message"]
    assert "install git" in command("doctor").out
    assert (command("resume", "--no-snapshots").code, files()) == (0, {"made": ""})


@pytest.mark.parametrize(("statement", "code"), [("SELECT * FROM t", 0), ("INSERT INTO t VALUES (1)", 1)])
def test_a_database_is_not_replaced_under_the_users_server(command, run, workspace, statement, code):
    serve = "import sqlite3; db = sqlite3.connect('app.db'); db.executescript(input()); print(flush=True); input()"
    with pexpect.spawn(sys.executable, ["-c", serve], cwd=workspace, echo=False) as server:
        server.sendline("PRAGMA journal_mode=wal; CREATE TABLE t(n); INSERT INTO t VALUES (0)")
        server.readline()
        run(f"touch made; python3 -c \"import sqlite3; sqlite3.connect('app.db').executescript('{statement}')\"")
        inodes = {path: path.stat().st_ino for path in workspace.glob("app.db*")}
        ran = command("undo")
        assert (ran.code, "has this database open" in ran.out, (workspace / "made").exists()) == (code, code, False)
        assert {path: path.stat().st_ino for path in inodes} == inodes
