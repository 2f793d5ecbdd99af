import os
import sqlite3
import sys
from contextlib import closing, suppress

import pytest

from branchwork.config.sources import default_home
from branchwork.journal.sqlite import SqliteJournal
from branchwork.workspace.history.packs import Stock
from tests.cli.undoing.test_whose_change import doing, shell
from tests.workflow.scenarios import start


def test_prune_frees_old_runs_and_keeps_what_the_others_need(command, run, put, files):
    def space():
        return next(each for each in command("doctor").out.splitlines() if "branchwork prune" in each)

    put("big", os.urandom(2**20).hex())
    put("shared", "old")
    old, new = run("rm big")["run_id"], run("echo new > shared")["run_id"]
    full = space()
    assert not command("prune", "--older-than", 1).out
    assert command("prune", "--max-size", "500KB", "--dry-run").out.split()[0] == old
    assert len(command("runs", "--json").json) == 2
    assert "Freed 1." in command("prune", "--max-size", "500KB").err
    assert [each["id"] for each in command("runs", "--json").json] == [new]
    assert "snapshots 1." in full and "snapshots 1." not in space()
    assert (command("undo").code, files()) == (0, {"shared": "old"})


def test_prune_spares_a_run_that_has_not_ended(command, paused, files):
    assert "has not ended" in command("prune", "--older-than", 0).err
    assert (command("undo").code, files()) == (0, {})
    assert "no size" in command("prune", "--max-size", "lots").err


def test_unmerged_work_is_counted_and_named_before_it_is_pruned(command, unmerged):
    unmerged("head -c 3000000 /dev/urandom > big")
    command("cancel")
    [kept] = default_home().glob("work/*")
    assert "copies 2." in command("doctor").out
    assert str(kept) in command("prune", "--max-size", "1MB", "--dry-run").err and kept.exists()
    assert str(kept) in command("prune", "--max-size", "1MB").err and not kept.exists()


def test_prune_leaves_the_copies_of_a_paused_run(command, unmerged, files):
    unmerged("echo ran >> log")
    command("prune", "--older-than", 0)
    assert ([task["attempts"] for task in command("resume", "--json").json["tasks"]], files()) == (
        [1, 1],
        {"log": "ran\n"},
    )


def stored():
    return sum(path.stat().st_size for path in default_home().glob("snapshots/**/*") if path.is_file())


@pytest.mark.parametrize("step", ["forget", "remove_the_rest"])
def test_the_next_prune_finishes_one_that_was_killed(command, run, put, files, monkeypatch, step):
    def killed(*_):
        raise SystemExit

    put("big", os.urandom(2**20).hex())
    run("rm big")
    run("touch made")
    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(SqliteJournal if step == "forget" else Stock, step, killed)
        command("prune", "--max-size", "500KB")
    assert stored() > 2**20
    command("prune", "--max-size", "500KB")
    assert stored() < 2**17 and not list(default_home().glob("pruning/*"))
    assert (command("undo").code, files()) == (0, {})


def test_versions_of_a_database_are_stored_as_differences(command, workspace):
    with closing(sqlite3.connect(workspace / "app.db")) as db:
        db.executescript("CREATE TABLE t(b);" + "INSERT INTO t VALUES (randomblob(40000));" * 100)
    before = (workspace / "app.db").read_bytes()
    add = "import sqlite3; sqlite3.connect('app.db').executescript('INSERT INTO t VALUES (1)')"
    calls = (shell(f'{sys.executable} -c "{add}" # {row}') for row in range(10))
    assert start("Do it", workspace, doing(*calls)).status == "done"
    assert stored() < 1.5 * len(before)
    assert (command("undo").code, (workspace / "app.db").read_bytes() == before) == (0, True)
