"""What parallel subtasks and rivals do in their copies reaches the workspace whole, and harms nothing there."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from branchwork.config.settings import Settings
from branchwork.data_structure.run import events as ev
from branchwork.errors import UsageError
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.history.copies import cloning
from branchwork.workspace.history.restore import Restore
from branchwork.workspace.sandbox.runner import Sandbox
from tests.scripts import by_task, file, script, steps, submit, subtask, task_name, turn, verdicts, write
from tests.workflow.playing import Killed
from tests.workflow.scenarios import plan, resume, start
from tests.workflow.test_merging_back import GIT, doing, of_type, shell, side_by_side

TAG = "Signature: 8a477f597d28d172789f06886806bc55"


@pytest.fixture(params=["none", "bubblewrap", "overlays"])
def sandbox(request, workspace, tmp_path_factory, monkeypatch):
    """With `overlays`, any ignored folder counts as heavy."""
    kind = "none" if request.param == "none" else "bubblewrap"
    try:
        box = Sandbox(Settings(workspace=workspace, home=tmp_path_factory.mktemp("trial"), sandbox=kind))
    except UsageError as error:
        pytest.skip(str(error))
    if request.param == "overlays":
        monkeypatch.setattr(cloning, "HEAVY_FILES", 0)
        if not box.has_overlays:
            pytest.skip("this bwrap has no overlays")
    else:
        monkeypatch.setattr(Sandbox, "has_overlays", False)
    return kind


def sh(workspace, line):
    return subprocess.run(line, shell=True, cwd=workspace, check=True, capture_output=True, text=True).stdout


def both(workspace, model, **flags):
    result = start(side_by_side("a", "b"), workspace, model, parallel=2, **flags)
    assert result.status == "done", result.message
    return result


def sql(statement):
    code = f"import sqlite3; db = sqlite3.connect('data/app.db'); db.execute('{statement}').fetchall(); db.commit()"
    return shell(f'python3 -c "{code}; db.close()"')


@pytest.fixture(params=["wal", "delete"])
def server(request, workspace, put):
    """The user's server, which has an ignored database open, and one row in it."""
    put(".gitignore", "data/")
    (workspace / "data").mkdir()
    with closing(sqlite3.connect(workspace / "data/app.db", isolation_level=None, check_same_thread=False)) as db:
        db.executescript(f"PRAGMA journal_mode={request.param}; CREATE TABLE t(n); INSERT INTO t VALUES (0)")
        yield db


def rows(workspace):
    code = "import sqlite3; db = sqlite3.connect('file:data/app.db?mode=ro', uri=True)"
    code += "; print(*(n for n, in db.execute('SELECT n FROM t')))"
    return subprocess.check_output([sys.executable, "-c", code], cwd=workspace, text=True).split()


def test_a_database_that_a_subtask_only_reads_keeps_the_rows_that_the_users_server_adds(workspace, server, sandbox):
    def execute(seen):
        if task_name(seen) == "b" or "conflicts with" in seen.text:
            return submit()
        if turn(seen):
            assert "Error" not in seen.last
            server.executemany("INSERT INTO t VALUES (?)", [(1,), (2,)])
        return submit() if turn(seen) else sql("SELECT * FROM t")

    both(workspace, ScriptedModel(script(execute=execute)), sandbox=sandbox)
    server.execute("INSERT INTO t VALUES (3)")
    assert rows(workspace) == list("0123")
    assert cloning.HEAVY_FILES == 0 or not of_type(workspace, ev.MergeRefused)


@pytest.mark.parametrize("meanwhile", [[], ["1"]])
def test_rows_that_a_subtask_adds_reach_a_server_that_has_the_database_open(workspace, server, meanwhile):
    due = list(meanwhile)

    def execute(seen):
        if task_name(seen) == "a" and turn(seen) and due:
            server.execute("INSERT INTO t VALUES (?)", [int(due.pop())])
        return submit() if turn(seen) or task_name(seen) == "b" else sql("INSERT INTO t VALUES (7)")

    both(workspace, ScriptedModel(script(execute=execute)))
    server.execute("INSERT INTO t VALUES (8)")
    assert rows(workspace) == ["0", *meanwhile, "7", "8"]


def test_a_file_that_was_only_touched_is_not_merged(workspace, put):
    inode = put("log.bin", b"\0").stat().st_ino
    both(workspace, doing(a="cp log.bin x; mv x log.bin", b="true"))
    assert (workspace / "log.bin").stat().st_ino == inode


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("ignored", ["out", ""])
@pytest.mark.parametrize("last", ["builds", "edits"])
def test_a_build_that_missed_another_subtasks_change_does_not_look_fresh(workspace, put, last, ignored):
    put(".gitignore", ignored)
    put("Makefile", "out: header\n\tcp header out\n")
    put("header", "old\n")
    commands = {"builds": "sleep 0.05; make", "edits": "echo new > header"}
    first = commands.pop("edits" if last == "builds" else "builds")
    merged = f"until grep -q new {workspace}/header || test -e {workspace}/out; do sleep 0.02; done"
    both(workspace, doing(a=first, b=f"{commands[last]}; {merged}"), sandbox="none")
    assert sh(workspace, "make -s; cat out") == "new\n"


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_a_source_that_was_edited_after_the_build_is_still_the_newer(workspace, put):
    put("Makefile", "out: header\n\tcp header out\n")
    put("header", "old\n")
    both(workspace, doing(a="make; sleep 0.02; echo new > header", b="true"))
    assert sh(workspace, "make -s; cat out") == "new\n"


def test_a_proof_may_remove_caches_packages_and_builds(workspace, put, sandbox):
    put(".gitignore", "build/")
    kept = [
        put(name, TAG)
        for name in (".pytest_cache/CACHEDIR.TAG", "target/CACHEDIR.TAG", "web/node_modules/a", "build/a")
    ]
    clean = "rm -rf .pytest_cache target web/node_modules build && mkdir build && test -f made"
    verdict = call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "seen", "run": clean}])
    model = ScriptedModel(script(execute=steps(write("made"), submit()), judge=verdict))
    assert start(plan(subtask("a", file("made"))), workspace, model, sandbox=sandbox).status == "done"
    assert all(path.exists() for path in kept)


def test_packages_that_a_subtask_installs_afresh_replace_the_old_ones(workspace, put, sandbox):
    for name in ("old/i.js", "both/i.js", "both/gone.js"):
        put(f"node_modules/{name}", "old\n")
    install = (
        "mkdir -p node_modules/both node_modules/new && echo new | tee node_modules/both/i.js node_modules/new/i.js"
    )
    both(workspace, doing(a=f"rm -rf node_modules && {install}", b="true"), sandbox=sandbox)
    assert sh(workspace, "grep -r . node_modules | sort; ls node_modules").split() == [
        *(f"node_modules/{name}/i.js:new" for name in ("both", "new")),
        "both",
        "new",
    ]


@pytest.mark.parametrize("flags", [{"best_of": 2}, {"parallel": 2}])
def test_output_in_a_large_ignored_folder_or_a_build_cache_is_merged(workspace, put, sandbox, flags):
    put(".gitignore", "out/\ntarget/")
    for name in ("out/deep/kept", "out/deep/gone", "out/changed", "target/CACHEDIR.TAG", "target/debug/old"):
        put(name, TAG)
    work = "mkdir -p target/debug; echo 1 | tee out/deep/new out/changed target/debug/app; rm out/deep/gone"
    proof = {"met": True, "evidence": "seen", "run": "test -f out/deep/new -a ! -e out/deep/gone"}
    model = ScriptedModel(
        script(
            execute=by_task(a=steps(shell(work), submit()), b=submit()),
            judge=lambda seen: (
                verdicts(seen) if task_name(seen) == "b" else call("MILESTONE_VERDICT", verdicts=[proof])
            ),
            choose=call("ATTEMPT_CHOICE", attempt=1, reason="first"),
        )
    )
    tasks = side_by_side("a", "b", milestones=lambda name: [file("out/deep/new", "1"), "It works"][: 2 * (name == "a")])
    result = start(tasks, workspace, model, sandbox=sandbox, **flags)
    assert (result.status, result.tasks[0].attempts) == ("done", 1)
    assert sh(workspace, "cat out/deep/new out/changed target/debug/app; ls out/deep").split() == [
        *"111",
        "kept",
        "new",
    ]
    assert (workspace / "target/debug/old").exists()


def test_read_only_folders_stop_neither_a_merge_nor_an_undo(workspace, put):
    put("locked/old", "text")
    (workspace / "locked").chmod(0o555)
    code = """
import os, sys, pathlib
from branchwork.cli import main
from tests.workflow.test_merge_faults import both, doing
workspace = pathlib.Path(sys.argv[1])
def look(): print("is", *os.listdir(workspace / "locked"), oct((workspace / "locked").stat().st_mode)[-3:])
both(workspace, doing(a="chmod u+w locked; mv locked/old locked/new; chmod u-w locked", b="true"), sandbox="none")
look(), main(["undo", "-C", str(workspace)]), look()"""
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    said = subprocess.check_output([*as_a_user, sys.executable, "-c", code, workspace], text=True)
    assert [line for line in said.splitlines() if line.startswith("is")] == ["is new 555", "is old 555"]


def test_a_folders_mode_is_copied_and_merged(workspace, put):
    for name in ("keys/a", "private/a"):
        put(name)
    (workspace / "private").chmod(0o710)
    both(workspace, doing(a="chmod 700 keys; ls -ld private > seen", b="touch keys/b"))
    assert [(workspace / name).stat().st_mode & 0o777 for name in ("keys", "private")] == [0o700, 0o710]
    assert (workspace / "seen").read_text().startswith("drwx--x---")


@pytest.fixture
def committing(workspace, put):
    put("shared", "a\n-\n-\nb\n")
    sh(workspace, f"git init -q && git add . && {GIT} commit -qm first && git gc -q")
    work = "echo x > {0}; git add {0}; {1} commit -qm {0}1; sed -i s/{0}/{0}{0}/ shared; {1} commit -qam {0}2"
    yield doing(**{name: work.format(name, GIT) for name in "ab"})
    log = sh(workspace, "git fsck --no-dangling 2>&1 && git status --short && git log --reverse --format=%s").split()
    assert log in (["first", "a1", "a2", "b1", "b2"], ["first", "b1", "b2", "a1", "a2"])
    assert sh(workspace, "git show HEAD:shared") == "aa\n-\n-\nbb\n"
    assert not of_type(workspace, ev.MergeRefused)


def test_two_subtasks_that_both_commit_do_not_conflict(workspace, committing, sandbox):
    both(workspace, committing, sandbox=sandbox)


@pytest.mark.parametrize("after", [".git/index", ".git/refs/heads/"])
def test_no_commit_is_made_twice_when_such_a_merge_is_killed(workspace, committing, monkeypatch, after):
    put_back, written = Restore._put_back, []

    def dying(self, path, kept):
        put_back(self, path, kept)
        written.extend([path] * path.startswith(after))
        if len(written) == 2:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Restore, "_put_back", dying)
        both(workspace, committing)
    assert resume(workspace, committing).status == "done"
