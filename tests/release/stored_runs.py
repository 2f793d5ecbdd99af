"""Putting a run of tests/fixtures/runs-v*/ back on the disk, just as the Branchwork that made it left it."""

import base64
import hashlib
import json
import os
import re
import sqlite3
import stat
import zlib
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = sorted(f"{path.parent.name.removeprefix('runs-')}/{path.stem}" for path in FIXTURES.glob("runs-v*/*.json"))


def restore(name, workspace):
    """Gives the `run`'s id, the workspace `before` it, and what was `shown` by `show --json` and by `diff` then."""
    home, workspace = Path(os.environ["BRANCHWORK_HOME"]).resolve(), workspace.resolve()
    text = (FIXTURES / f"runs-{name}.json").read_text(encoding="utf-8")
    text = text.replace("@WORKSPACE@", str(workspace)).replace("@HOME@", str(home))
    stored = json.loads(text.replace("@SNAPSHOTS@", hashlib.sha256(bytes(workspace)).hexdigest()[:16]))
    with closing(sqlite3.connect(home / "journal.sqlite3")) as db, db:
        db.executescript("\n".join(stored.pop("journal")))
        db.create_function("crc32", 1, lambda data: zlib.crc32(data.encode()))
        db.execute("UPDATE events SET crc = crc32(data)")
    _write(stored.pop("files"), {"home": home, "workspace": workspace})
    return SimpleNamespace(**stored)


def _write(files, roots):
    inodes = {}
    for name, entry in files.items():
        root, _, below = name.partition("/")
        path, (mode, mtime, inode) = roots[root] / below, entry["stat"].split()
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISDIR(int(mode, 8)):
            path.mkdir()
        else:
            path.write_bytes(entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"]))
        path.chmod(stat.S_IMODE(int(mode, 8)))
        os.utime(path, ns=(int(mtime), int(mtime)))
        inodes[inode] = str(path.stat().st_ino)
    # A copy knows its unchanged files by their inodes, which cannot be chosen.
    for notes in roots["home"].glob("work/*/*/notes.json"):
        notes.write_text(re.sub(r"\d+(?=\])", lambda found: inodes.get(found[0], found[0]), notes.read_text()))


def files_in(workspace):
    paths = (path.relative_to(workspace) for path in workspace.rglob("*") if path.is_file())
    return {path.as_posix(): (workspace / path).read_text() for path in paths if ".git" not in path.parts}
