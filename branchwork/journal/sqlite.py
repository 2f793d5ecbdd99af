"""The journal in one SQLite file, shared by every process on the machine."""

import errno
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.errors import JournalError
from branchwork.journal import base
from branchwork.journal.base import WHOLE_RUN, EventRow, Lease, RunSummary, decode_letter, encode
from branchwork.journal.locks import hold_file
from branchwork.journal.migrations import FORMAT

FILE_NAME = "journal.sqlite3"

_BUSY_SECONDS = 30
_SCHEMA = (
    """CREATE TABLE runs (id TEXT PRIMARY KEY, workspace TEXT NOT NULL, goal TEXT NOT NULL, status TEXT NOT NULL,
        started REAL NOT NULL, updated REAL NOT NULL, tokens INTEGER NOT NULL, events INTEGER NOT NULL)""",
    """CREATE TABLE events (run TEXT NOT NULL, seq INTEGER NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL,
        crc INTEGER NOT NULL, PRIMARY KEY (run, seq))""",
    "CREATE TABLE leases (run TEXT NOT NULL, scope TEXT NOT NULL, epoch INTEGER NOT NULL, PRIMARY KEY (run, scope))",
    "CREATE TABLE inbox (id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT NOT NULL, data TEXT NOT NULL)",
    "CREATE INDEX inbox_by_run ON inbox (run, id)",
    f"PRAGMA user_version = {FORMAT}",
)


class SqliteJournal:
    """With no `home` it lives in memory. Use one object from one thread at a time."""

    def __init__(self, home: Path | None) -> None:
        self._home = home
        self._path = str(home / FILE_NAME) if home else ":memory:"
        with self._errors():
            if home:
                home.mkdir(parents=True, exist_ok=True, mode=0o700)
                # Only a new file is opened: closing a descriptor of the live one would drop this process's locks on it.
                with suppress(FileExistsError):
                    (home / FILE_NAME).touch(0o600, exist_ok=False)
            self._db = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def _prepare(self) -> None:
        version = self._version()
        if version > FORMAT:
            raise base.too_new(self._path, version)
        self._db.execute("PRAGMA synchronous = FULL")
        if version == 0:
            self._use_write_ahead_log()
            with self._transaction():
                if self._version() == 0:
                    for statement in _SCHEMA:
                        self._db.execute(statement)

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for this lock as it does for others, and two first runs may start together.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def lease(self, run: str, scope: str = WHOLE_RUN, epoch: int | None = None) -> Lease:
        with self._transaction():
            if self._version() < FORMAT:
                self._db.execute(f"PRAGMA user_version = {FORMAT}")
            if epoch is None:
                epoch = 1 + (self._db.execute("SELECT max(epoch) FROM leases WHERE run = ?", (run,)).fetchone()[0] or 0)
            self._db.execute(
                "INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (run, scope) DO UPDATE SET epoch = max(epoch, ?)",
                (run, scope, epoch, epoch),
            )
            self.confirm(lease := Lease(run, scope, epoch))
        return lease

    def confirm(self, lease: Lease) -> None:
        query = "SELECT max(epoch) FROM leases WHERE run = ? AND scope IN (?, ?)"
        if self._ask(query, lease.run, lease.scope, WHOLE_RUN) != [(lease.epoch,)]:
            raise base.taken_over(lease)

    def append(self, lease: Lease, events: Sequence[ev.Event]) -> list[ev.Event]:
        run, now, stored = lease.run, time.time(), []
        with self._transaction():
            self.confirm(lease)
            if events and isinstance(first := events[0], ev.RunStarted):
                if self._length(run):
                    raise base.started_twice(run)
                row = (run, first.listed_in, first.goal, now, now)
                self._db.execute("INSERT INTO runs VALUES (?, ?, ?, 'running', ?, ?, 0, 0)", row)
            length = self._db.execute("SELECT events FROM runs WHERE id = ?", (run,)).fetchone()
            if length is None:
                raise base.never_started(run)
            for seq, event in enumerate(events, length[0] + 1):
                stored.append(event.model_copy(update={"seq": seq, "time": now}))
                data = encode(stored[-1])
                crc = zlib.crc32(data.encode())
                self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", (run, seq, event.type, data, crc))
            self._db.execute(
                "UPDATE runs SET status = coalesce(?, status), tokens = tokens + ?, updated = ?, events = events + ?, "
                "workspace = coalesce(?, workspace) WHERE id = ?",
                (*base.totals(events), now, len(events), base.moved_to(events), run),
            )
        return stored

    def _length(self, run: str) -> int:
        [(length,)] = self._ask("SELECT CAST(events AS INTEGER) FROM runs WHERE id = ?", run) or [(0,)]
        return length or 0

    def read(self, run: str, after: int = 0) -> Iterator[ev.Event]:
        return base.read_events(run, after, partial(self._rows, run))

    def _rows(self, run: str, after: int) -> Iterator[EventRow]:
        query = "SELECT seq, type, CAST(data AS BLOB), crc FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        for seq, kind, data, crc in base.in_pages(run, after, self._length(run), partial(self._ask, query, run)):
            if zlib.crc32(data or b"") != crc:
                raise base.damaged(run, seq, "its checksum is wrong")
            yield seq, kind, data.decode()

    def settings(self, run: str) -> dict[str, Any]:
        query = "SELECT seq FROM events WHERE run = ? AND type IN ('run_started', 'run_resumed') ORDER BY seq DESC"
        rows = self._ask(f"{query} LIMIT 1", run)
        events = base.decode(run, self._rows(run, rows[0][0] - 1) if rows else ())
        return dict(getattr(next(events, None), "settings", {}))

    def last_types(self, run: str, count: int) -> list[str]:
        query = "SELECT type FROM events WHERE run = ? ORDER BY seq DESC LIMIT ?"
        return [kind for (kind,) in self._ask(query, run, count)]

    def runs(self, workspace: str | None = None, prefix: str = "", limit: int = 1_000) -> list[RunSummary]:
        query = """SELECT id, workspace, goal, status, started, updated, tokens FROM runs
            WHERE workspace = coalesce(?, workspace) AND substr(id, 1, ?) = ? ORDER BY rowid DESC LIMIT ?"""
        return [RunSummary(*row) for row in self._ask(query, workspace, len(prefix), prefix, limit)]

    def post(self, run: str, letter: InboxMessage) -> None:
        self._ask("INSERT INTO inbox (run, data) VALUES (?, ?)", run, encode(letter))

    def inbox(self, run: str, after: int = 0) -> list[tuple[int, InboxMessage]]:
        rows = self._ask("SELECT id, data FROM inbox WHERE run = ? AND id > ? ORDER BY id", run, after)
        return [(number, decode_letter(run, number, data)) for number, data in rows]

    def forget(self, runs: Sequence[str]) -> None:
        with self._transaction():
            for table, column in (("runs", "id"), ("events", "run"), ("leases", "run"), ("inbox", "run")):
                self._db.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(run,) for run in runs])
        # On a full disk there is no room to rewrite the file. Later runs use its free pages all the same.
        with suppress(sqlite3.OperationalError):
            self._db.execute("VACUUM")
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def hold(self, name: str, refusal: str, patience: float) -> AbstractContextManager[None]:
        return hold_file(self._home, name, refusal, patience) if self._home else nullcontext()

    def close(self) -> None:
        self._db.close()

    def _ask(self, query: str, *values: object) -> list[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._errors(), self._db:  # The connection commits, or rolls back after any error.
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise base.not_utf8(error) from error
        except (sqlite3.Error, OSError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", 0) == errno.ENOSPC:
                advice = "the disk is full or failing. Earlier events are safe: free some space, then resume"
            elif name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CONSTRAINT")):
                advice = "it is damaged, and was left as it is. Restore it, or set BRANCHWORK_HOME to another folder"
            elif name.startswith("SQLITE_BUSY"):
                advice = f"another process has kept it locked for {_BUSY_SECONDS} seconds. End that one, then resume"
            else:
                advice = "check that folder, or set BRANCHWORK_HOME to another"
            raise JournalError(f"cannot use the journal {self._path} ({error}): {advice}") from error


def has_wal_reset_bug(version: tuple[int, int, int]) -> bool:
    """A checkpoint could skip a transaction that another connection wrote meanwhile. Two older lines got the fix."""
    return not (version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45))
