import os
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from branchwork.config.sources import default_home
from branchwork.data_structure.conversation import UNKNOWN_OUTCOME
from branchwork.data_structure.run import events as ev
from branchwork.errors import JournalError
from branchwork.journal.records import Records
from branchwork.journal.sqlite import FILE_NAME, SqliteJournal
from branchwork.testing import ScriptedModel
from tests.journal.contract import Contract, begin, texts, warnings
from tests.scripts import script, steps, submit, write
from tests.workflow.scenarios import LEDGERS, events_of, ledger_script, resume, start, statuses

FIXTURE = Path(__file__).parents[1] / "fixtures" / "journal-v1.sql"


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(SqliteJournal(default_home())))


def sql(statements):
    with closing(sqlite3.connect(default_home() / FILE_NAME)) as db:
        db.executescript(statements)


class TestSqlite(Contract):
    pass


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_only_its_owner_can_read_the_journal(connect):
    begin(connect())
    assert {path.stat().st_mode & 0o777 for path in default_home().glob(f"{FILE_NAME}*")} == {0o600}


def test_a_newer_format_is_refused_and_left_alone(connect):
    sql("PRAGMA user_version = 99")
    before = (default_home() / FILE_NAME).read_bytes()
    with pytest.raises(JournalError, match=r"has format 99 and this Branchwork reads \d+: upgrade it"):
        connect()
    assert (default_home() / FILE_NAME).read_bytes() == before


def test_a_path_that_is_not_utf8_gets_a_clear_error(connect):
    with pytest.raises(JournalError, match="not valid UTF-8"):
        connect().runs(workspace="/caf\udce9")


def test_a_full_database_refuses_the_append_and_keeps_what_came_before(connect):
    journal = connect()
    lease = begin(journal)
    journal.append(lease, warnings("kept"))
    journal._db.execute("PRAGMA max_page_count = 1")  # SQLite takes that as its present size.
    with pytest.raises(JournalError, match=r"disk is full.*Earlier events are safe"):
        journal.append(lease, warnings("small", "x" * 100_000))
    assert texts(connect()) == ["kept"]


@contextmanager
def files_no_larger_than(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_that_fills_the_disk_stops_with_a_clear_error_and_resumes(workspace):
    seen, model = [], ScriptedModel(ledger_script())
    with pytest.raises(JournalError, match="free some space, then resume"), files_no_larger_than(400_000):
        start("Keep the books", workspace, model, on_event=lambda event, _: seen.append(event), parallel=3)
    assert len(seen) > 5 and events_of(workspace) == seen

    assert resume(workspace, model).status == "done"
    assert {path.name: path.read_text() for path in workspace.iterdir()} == LEDGERS


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("UPDATE events SET data = replace(data, 'third', 'thirb')", r"damaged at event 3 \(its checksum is wrong"),
        ("UPDATE events SET data = x'ff00' WHERE seq = 3", r"damaged at event 3 \(its checksum is wrong"),
        ("DELETE FROM events WHERE seq = 3", r"damaged at event 3 \(it is missing"),
        ("DELETE FROM events WHERE seq >= 3", r"damaged at event 3 \(it is missing"),
        ("UPDATE events SET type = 'teleported' WHERE seq = 3", "event 3 .* may need a newer Branchwork"),
    ],
)
def test_a_damaged_event_is_named_and_earlier_events_and_other_runs_still_read(connect, damage, said):
    journal, read = connect(), []
    journal.append(begin(journal), warnings("second", "third", "fourth"))
    journal.append(begin(journal, "other"), warnings("whole"))
    sql(damage)

    with pytest.raises(JournalError, match=said):
        read.extend(event.seq for event in journal.read("run"))
    assert (read, texts(journal, "other")) == ([1, 2], ["whole"])


def test_a_damaged_letter_is_named(connect):
    journal = connect()
    sql("INSERT INTO inbox (run, data) VALUES ('run', '{')")
    with pytest.raises(JournalError, match="inbox of run run is damaged at letter 1"):
        journal.inbox("run")


def test_events_that_do_not_fit_together_are_reported_as_damage(connect):
    journal = connect()
    journal.append(begin(journal), [ev.CallStarted(name="shell", summary="outside any attempt")])
    with Records(default_home()) as records, pytest.raises(JournalError, match="do not fit together"):
        records.state("run")


@pytest.mark.parametrize("spoil", [lambda data: b"garbage" + data[7:], lambda data: data[: len(data) // 2]])
def test_a_damaged_file_gets_a_clear_error_and_is_left_as_it_is(connect, spoil):
    with closing(SqliteJournal(default_home())) as journal:
        journal.append(begin(journal), warnings(*range(300)))
    path = default_home() / FILE_NAME
    path.write_bytes(spoilt := spoil(path.read_bytes()))

    with pytest.raises(JournalError, match="it is damaged, and was left as it is"):
        texts(connect())
    assert path.read_bytes() == spoilt


def test_a_journal_of_format_1_opens_whole_and_resumes(workspace, monkeypatch):
    sql(FIXTURE.read_text(encoding="utf-8"))
    monkeypatch.chdir(workspace)
    with Records(default_home()) as records:
        (run,) = records.runs()
        assert len({event.type for event in records.events(run.id)}) == 29  # All that the release has.
        before = records.result(records.state(run.id))
        assert [letter.kind for _, letter in records.journal.inbox(run.id)] == ["response", "steer"]
    assert (before.status, statuses(before)) == ("interrupted", ["done", "done", "doing", "todo"])
    assert before.usage.total_tokens == run.tokens > 0

    model = ScriptedModel(script(execute=steps(submit(), write("total.txt", "42"), submit())))
    result = resume(workspace, model, run=run.id)

    assert (result.status, [task.result for task in result.tasks[:2]]) == ("done", [t.result for t in before.tasks[:2]])
    assert "subtask 1 no longer holds" in "".join(result.warnings)  # The fixture has the journal, and not its files.
    assert (model.requests[0].last, (workspace / "total.txt").read_text()) == (UNKNOWN_OUTCOME, "42")
