"""The journal in PostgreSQL, shared by every machine that can reach it.

Each write is one statement, so a process that freezes holds no lock that another would wait for.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from branchwork.data_structure.questions import InboxMessage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.text import one_line
from branchwork.errors import JournalError, UsageError
from branchwork.journal import base
from branchwork.journal.base import WHOLE_RUN, Busy, EventRow, Lease, RunSummary, decode_letter, encode
from branchwork.journal.migrations import FORMAT

Row = tuple[Any, ...]

# Without these, a server that has vanished would be waited for without end.
_TIMEOUTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 20}
_SCHEMA = f"""
SELECT pg_advisory_xact_lock(hashtextextended('branchwork schema', 0));
CREATE TABLE IF NOT EXISTS branchwork_runs (id text PRIMARY KEY, number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    workspace text NOT NULL, goal text NOT NULL, status text NOT NULL, started float8 NOT NULL,
    updated float8 NOT NULL, tokens bigint NOT NULL, events bigint NOT NULL, letters bigint NOT NULL DEFAULT 0);
CREATE INDEX IF NOT EXISTS branchwork_runs_by_workspace ON branchwork_runs USING hash (workspace);
CREATE INDEX IF NOT EXISTS branchwork_runs_by_prefix ON branchwork_runs (id COLLATE "C");
CREATE TABLE IF NOT EXISTS branchwork_events (run text, seq bigint, type text NOT NULL, data text NOT NULL,
    PRIMARY KEY (run, seq));
CREATE TABLE IF NOT EXISTS branchwork_leases (run text, scope text, epoch bigint NOT NULL, PRIMARY KEY (run, scope));
CREATE TABLE IF NOT EXISTS branchwork_inbox (run text, number bigint, data text NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE IF NOT EXISTS branchwork_format AS SELECT {FORMAT} AS version;
"""
_LEASE = f"""
WITH raised AS (UPDATE branchwork_format SET version = {FORMAT} WHERE version < {FORMAT})
INSERT INTO branchwork_leases AS held
SELECT %(run)s, %(scope)s, coalesce(%(epoch)s, max(epoch) + 1, 1) FROM branchwork_leases WHERE run = %(run)s
ON CONFLICT (run, scope) DO UPDATE
SET epoch = greatest(excluded.epoch, CASE WHEN %(epoch)s::bigint IS NULL THEN held.epoch + 1 ELSE held.epoch END)
RETURNING epoch
"""
_EVENTS = "SELECT seq, type, data FROM branchwork_events WHERE run = %(run)s"
_LEASES = f"SELECT epoch FROM branchwork_leases WHERE run = %(run)s AND scope IN (%(scope)s, '{WHOLE_RUN}')"
# FOR SHARE makes a new lease wait for this statement, so its holder reads all that the old one stored.
_HELD = f"(SELECT max(epoch) FROM ({_LEASES} FOR SHARE) AS leases) = %(epoch)s"
_START = f"""
INSERT INTO branchwork_runs (id, workspace, goal, status, started, updated, tokens, events)
SELECT %(run)s, %(workspace)s, %(goal)s, coalesce(%(status)s, 'running'), %(now)s, %(now)s, %(tokens)s, %(count)s
WHERE {_HELD} ON CONFLICT (id) DO NOTHING
"""
_GO_ON = f"""
UPDATE branchwork_runs SET status = coalesce(%(status)s, status), updated = %(now)s, tokens = tokens + %(tokens)s,
    events = events + %(count)s, workspace = coalesce(%(workspace)s::text, workspace) WHERE id = %(run)s AND {_HELD}
"""
_APPEND = """
WITH counted AS ({} RETURNING events) INSERT INTO branchwork_events
SELECT %(run)s, events - %(count)s + place, type, data
FROM counted, unnest(%(types)b::text[], %(data)b::text[]) WITH ORDINALITY AS new (type, data, place) RETURNING seq
"""
# Numbered under the run's row lock: a sequence could show a reader letter 8 before letter 7 is stored.
_POST = """
WITH counted AS (UPDATE branchwork_runs SET letters = letters + 1 WHERE id = %(run)s RETURNING letters)
INSERT INTO branchwork_inbox SELECT %(run)s, letters, %(data)s FROM counted RETURNING number
"""
_FORGET = """
WITH events AS (DELETE FROM branchwork_events WHERE run = ANY(%(runs)s)),
    leases AS (DELETE FROM branchwork_leases WHERE run = ANY(%(runs)s)),
    inbox AS (DELETE FROM branchwork_inbox WHERE run = ANY(%(runs)s))
DELETE FROM branchwork_runs WHERE id = ANY(%(runs)s) RETURNING id
"""


class PostgresJournal:
    """It connects again after a lost connection. Use one object from one thread at a time."""

    def __init__(self, url: str) -> None:
        try:
            self._parameters: dict[str, Any] = _TIMEOUTS | conninfo_to_dict(url) | {"client_encoding": "UTF8"}
        except psycopg.Error:
            # libpq's own message quotes the URL, password and all.
            raise UsageError("the journal's URL cannot be read; write postgresql://USER@HOST:PORT/DATABASE") from None
        with self._errors():
            self._db = self._connect()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> psycopg.Connection[Row]:
        return psycopg.connect(**self._parameters, autocommit=True)

    def _prepare(self) -> None:
        if self._ask("SELECT to_regclass('branchwork_format')") == [(None,)]:
            with self._errors():
                self._db.execute(_SCHEMA)
        if (version := self._ask("SELECT max(version) FROM branchwork_format")[0][0] or FORMAT) > FORMAT:
            raise base.too_new("the journal", version)

    def lease(self, run: str, scope: str = WHOLE_RUN, epoch: int | None = None) -> Lease:
        [(newest,)] = self._ask(_LEASE, run=run, scope=scope, epoch=epoch)
        self.confirm(lease := Lease(run, scope, epoch or newest))
        return lease

    def confirm(self, lease: Lease) -> None:
        epochs = self._ask(_LEASES, run=lease.run, scope=lease.scope)
        if max(epochs, default=None) != (lease.epoch,):
            raise base.taken_over(lease)

    def append(self, lease: Lease, events: Sequence[ev.Event]) -> list[ev.Event]:
        if not events:
            self.confirm(lease)
            return []
        now, first = time.time(), events[0]
        status, tokens = base.totals(events)
        values = vars(lease) | {"now": now, "status": status, "tokens": tokens, "count": len(events)}
        # An event's number is known only once it is stored, so that is kept in its column alone.
        values["data"] = [encode(event.model_copy(update={"seq": 0, "time": now})) for event in events]
        values["workspace"] = base.moved_to(events)
        values["types"] = [event.type for event in events]
        if starts := isinstance(first, ev.RunStarted):
            values |= {"workspace": first.listed_in, "goal": first.goal.replace("\0", " ")}
        numbers = sorted(self._tell(_APPEND.format(_START if starts else _GO_ON), values))
        if not numbers:
            self.confirm(lease)
            raise base.started_twice(lease.run) if starts else base.never_started(lease.run)
        return [each.model_copy(update={"seq": seq, "time": now}) for each, (seq,) in zip(events, numbers, strict=True)]

    def read(self, run: str, after: int = 0) -> Iterator[ev.Event]:
        return base.read_events(run, after, partial(self._rows, run))

    def _rows(self, run: str, after: int) -> Iterator[EventRow]:
        [(last,)] = self._ask("SELECT events FROM branchwork_runs WHERE id = %(run)s", run=run) or [(0,)]
        query = f"{_EVENTS} AND seq > %(seq)s ORDER BY seq LIMIT %(count)s"
        return base.in_pages(run, after, last, lambda seq, count: self._ask(query, run=run, seq=seq, count=count))

    def settings(self, run: str) -> dict[str, Any]:
        rows = self._ask(f"{_EVENTS} AND type IN ('run_started', 'run_resumed') ORDER BY seq DESC LIMIT 1", run=run)
        return dict(getattr(next(base.decode(run, rows), None), "settings", {}))

    def last_types(self, run: str, count: int) -> list[str]:
        query = "SELECT type FROM branchwork_events WHERE run = %(run)s ORDER BY seq DESC LIMIT %(count)s"
        return [kind for (kind,) in self._ask(query, run=run, count=count)]

    def runs(self, workspace: str | None = None, prefix: str = "", limit: int = 1_000) -> list[RunSummary]:
        if "\0" in prefix:
            return []
        conditions = [
            "true" if workspace is None else "workspace = %(workspace)s",
            """id COLLATE "C" BETWEEN %(prefix)s AND %(prefix)s || '~'""" if prefix else "true",
        ]
        rows = self._ask(
            "SELECT id, workspace, goal, status, started, updated, tokens FROM branchwork_runs "
            f"WHERE {' AND '.join(conditions)} ORDER BY number DESC LIMIT %(limit)s",
            workspace=workspace,
            prefix=prefix,
            limit=limit,
        )
        return [RunSummary(*row) for row in rows]

    def post(self, run: str, letter: InboxMessage) -> None:
        if not self._tell(_POST, {"run": run, "data": encode(letter)}):
            raise base.never_started(run)

    def inbox(self, run: str, after: int = 0) -> list[tuple[int, InboxMessage]]:
        rows = self._ask(
            "SELECT number, data FROM branchwork_inbox WHERE run = %(run)s AND number > %(after)s ORDER BY number",
            run=run,
            after=after,
        )
        return [(number, decode_letter(run, number, data)) for number, data in rows]

    def forget(self, runs: Sequence[str]) -> None:
        self._ask(_FORGET, runs=list(runs))

    @contextmanager
    def hold(self, name: str, refusal: str, patience: float) -> Iterator[None]:
        """An advisory lock, on a connection of its own: the server frees it when that closes."""
        with self._errors():
            holder = self._connect()
        with closing(holder):
            key = "hashtextextended(current_schema() || ' branchwork ' || %s, 0)"
            deadline = time.monotonic() + patience
            with self._errors():
                while holder.execute(f"SELECT pg_try_advisory_lock({key})", [name]).fetchone() != (True,):
                    if time.monotonic() > deadline:
                        raise Busy(refusal)
                    time.sleep(0.01)
            yield

    def close(self) -> None:
        self._db.close()

    def _ask(self, query: str, **values: object) -> list[Row]:
        """For what is safe to repeat: a connection can be found dead only by using it."""
        try:
            return self._tell(query, values)
        except JournalError:
            if not self._db.broken:
                raise
        return self._tell(query, values)

    def _tell(self, query: str, values: dict[str, Any]) -> list[Row]:
        with self._errors():
            if self._db.broken:
                self._db = self._connect()
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise base.not_utf8(error) from error
        except psycopg.Error as error:
            cause = one_line(str(error), 300)
            if password := self._parameters.get("password"):
                cause = cause.replace(f'"{password}"', '"[password]"')
            raise JournalError(
                f"cannot use the journal in PostgreSQL ({cause}): check the server and --journal. "
                "Earlier events are safe"
            ) from None
