"""A run may begin in one format and go on in the next, and what is too new is refused."""

import json
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

import branchwork
from branchwork.cli import main
from branchwork.config.sources import default_home
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel
from tests.release.stored_runs import restore
from tests.scripts import script


def sql(query, *values):
    with closing(sqlite3.connect(Path(os.environ["BRANCHWORK_HOME"], "journal.sqlite3"))) as db, db:
        return db.execute(query, values).fetchall()


def rewrite(kind, change):
    [(data,)] = sql("SELECT data FROM events WHERE type = ?", kind)
    data = change(data)
    sql("UPDATE events SET data = ?, crc = ? WHERE type = ?", data, zlib.crc32(data.encode()), kind)


def test_reading_leaves_a_journal_open_to_its_release_and_writing_closes_it_without_rewriting(workspace):
    old, events = restore("v2/paused", workspace), sql("SELECT * FROM events ORDER BY seq")
    assert main(["diff", old.run]) == 0
    assert sql("PRAGMA user_version") == [(1,)]

    assert branchwork.resume(old.run, model=ScriptedModel(script())).status == "done"
    [(format,)], now = sql("PRAGMA user_version"), sql("SELECT * FROM events ORDER BY seq")
    assert format > 1 and now[: len(events)] == events
    assert {json.loads(row[3])["format"] for row in now[len(events) :]} == {format}


def test_an_event_that_a_newer_branchwork_stores_meanwhile_is_refused(workspace, capsys):
    old = restore("v2/done", workspace)
    rewrite("run_ended", lambda data: '{"format":999,' + data[1:].replace('"done"', '"splendid"'))
    assert main(["show", old.run]) == 2
    assert "has format 999 and this Branchwork reads" in capsys.readouterr().err


@pytest.mark.parametrize("data", ["{", "[]", "{}", '{"task": 1}'])
def test_an_old_event_that_cannot_be_brought_up_to_date_is_named_as_damaged(workspace, capsys, data):
    old = restore("v1/done", workspace)
    rewrite("plan_edited", lambda _: data)
    assert main(["show", old.run]) == 2
    assert "is damaged at event 5" in capsys.readouterr().err


def test_a_run_that_the_second_release_cancelled_shows_as_checked_only_what_it_confirmed(workspace, capsys):
    old = restore("v1/cancelled", workspace)
    rewrite("run_ended", lambda data: data[:-1] + ',"cancelled":true}')
    main(["show", old.run, "--json"])
    assert json.loads(capsys.readouterr().out)["tasks"][0]["milestones"][0]["outcome"] == "open"


@pytest.mark.parametrize("name", ["v1/resumed", "v2/failed", "v2/best-of"])
def test_old_events_are_the_same_wherever_a_reader_begins(workspace, name):
    run = restore(name, workspace).run
    with Records(default_home()) as records:
        events = list(records.events(run))
        assert all(list(records.events(run, after)) == events[after:] for after in range(len(events) + 1))
