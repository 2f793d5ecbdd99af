"""A run that the release made, with its snapshots, can still be reverted and undone."""

import base64
import hashlib
import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from branchwork.cli import main
from branchwork.config.sources import default_home
from tests.release.support import FIXTURES

STORED = json.loads((FIXTURES / "snapshots-v1.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("command", "notes"), [("revert", "one\ntwo\nthree\n"), ("undo", "one\ntwo\nthree\nmine\n")])
def test_the_snapshots_of_the_release_still_restore(workspace, put, command, notes):
    home, (first, *rest) = default_home(), STORED["events"]
    events = [first | {"workspace": str(workspace)}, *rest]
    assert main(["runs"]) == 0  # That makes the journal, into which the events go just as they were stored.
    with closing(sqlite3.connect(home / "journal.sqlite3")) as db, db:
        db.execute("INSERT INTO runs VALUES ('old', ?, 'Do it', 'done', 0, 0, 0, ?)", [str(workspace), len(events)])
        for event in events:
            row = event["seq"], event["type"], (data := json.dumps(event)), zlib.crc32(data.encode())
            db.execute("INSERT INTO events VALUES ('old', ?, ?, ?, ?)", row)
    for name, data in STORED["store"].items():
        path = home / "snapshots" / hashlib.sha256(bytes(workspace)).hexdigest()[:16] / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(data))
    for name, text in (STORED["after"] | {"notes.txt": STORED["after"]["notes.txt"] + "mine\n"}).items():
        put(name, text)

    assert main([command, "-C", str(workspace)]) == 0
    files = {path.relative_to(workspace).as_posix(): path.read_text() for path in workspace.rglob("*.*")}
    assert files == STORED["before"] | {"notes.txt": notes}
