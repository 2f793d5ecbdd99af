"""When a copy and the workspace have both committed or staged: the copy's commits go on top, as in a rebase."""

import json
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from branchwork.config.disk import open_regular
from branchwork.errors import JournalError
from branchwork.workspace.history.git import Git
from branchwork.workspace.history.merging import merge
from branchwork.workspace.history.staging import stage, staged
from branchwork.workspace.history.state import Kept
from branchwork.workspace.history.store import Store

MOST_COMMITS = 200

Reader = Callable[[str], bytes | None]
"""Gives a file of a `.git` folder by its name there."""

# Git's notes of what it last did. Either side's will do.
_DIARY = re.compile(r"logs/.+|COMMIT_EDITMSG|ORIG_HEAD|FETCH_HEAD|AUTO_MERGE")
_REPLACED = re.compile(rb"^(tree|parent|gpgsig\S*) .*\n( .*\n)*", re.MULTILINE)


class _Clash(Exception):
    pass


def join(git: Git, theirs: Path, ours: Path, base: Reader, both: Collection[str]) -> dict[str, bytes | None]:
    """What to write in the `.git` folder `ours` for the files that `both` changed, with any new objects.

    None leaves our file as it is. One that is missing could not be merged.
    """
    joined: dict[str, bytes | None] = {name: None for name in both if _DIARY.fullmatch(name)}
    their, our = _reader(theirs), _reader(ours)
    with suppress(OSError, JournalError, _Clash), git.scratch() as scratch:
        (objects := scratch / "objects").mkdir()
        others = os.pathsep.join(json.dumps(str(each / "objects"), ensure_ascii=False) for each in (theirs, ours))
        git = git.using(
            GIT_OBJECT_DIRECTORY=objects, GIT_ALTERNATE_OBJECT_DIRECTORIES=others, GIT_INDEX_FILE=scratch / "index"
        )
        for name in (name for name in both if name == "HEAD" or name.startswith("refs/heads/")):
            old, new, onto = (_commit(side, name) for side in (base, their, our))
            if old and new and onto and new != onto:
                joined[name] = f"{_rebase(git, old, new, onto)}\n".encode()
        if "index" in both:
            joined["index"] = _index(git, scratch / "index", base, their, our)
        joined |= {file.relative_to(scratch).as_posix(): file.read_bytes() for file in objects.glob("??/*")}
    return joined


def _index(git: Git, file: Path, base: Reader, their: Reader, our: Reader) -> bytes | None:
    old, new, onto = (staged(git, side("index") or b"") for side in (base, their, our))
    if old is None or new is None or onto is None or base("HEAD") is None:
        raise _Clash
    if new in (old, onto):
        return None
    if onto == old:
        return their("index")
    if (their("HEAD") or b"").partition(b"ref:")[2] != (our("HEAD") or b"").partition(b"ref:")[2]:
        raise _Clash
    file.write_bytes(our("index") or b"")
    _apply(git, old, onto, new)
    return file.read_bytes()


def _rebase(git: Git, old: str, new: str, onto: str) -> str:
    """Commits that are there already are passed over, so a merge that was cut short can be done again."""
    git.run("merge-base", "--is-ancestor", old, onto)
    git.run("merge-base", "--is-ancestor", old, new)
    listed = git.run("rev-list", "--reverse", "--parents", f"{old}..{new}").decode()
    commits = [line.split() for line in listed.splitlines()]
    if len(commits) > MOST_COMMITS or any(len(each) != 2 for each in commits):
        raise _Clash
    theirs_already = git.run("rev-list", f"--max-count={MOST_COMMITS}", f"{old}..{onto}").decode().split()
    there = [_mark(git, commit) for commit in theirs_already]
    for commit, parent in commits:
        if (mark := _mark(git, commit)) in there:
            there.remove(mark)
            continue
        git.run("read-tree", onto)
        _apply(git, *(_files(git, each) for each in (parent, onto, commit)))
        text = b"tree %bparent %b\n%b" % (git.run("write-tree"), onto.encode(), mark[0])
        onto = git.run("hash-object", "-w", "-t", "commit", "--stdin", given=text).decode().strip()
    return onto


def _mark(git: Git, commit: str) -> tuple[bytes, bytes]:
    """What a rebase keeps of a commit: its authors, its message, and which files it changes."""
    head, _, message = git.run("cat-file", "commit", commit).partition(b"\n\n")
    changed = git.run("diff-tree", "-r", "--name-only", "--no-commit-id", commit)
    return _REPLACED.sub(b"", head + b"\n") + b"\n" + message, changed


def _apply(git: Git, *sides: dict[str, Kept]) -> None:
    base, ours, theirs = sides
    with Store(git) as store:
        merged = merge(base, ours, theirs, store)
        if merged.conflicts:
            raise _Clash
        for path, kept in merged.edits.items():
            if kept and not any(path in side and side[path].blob == kept.blob for side in sides):
                git.run("hash-object", "-w", "--stdin", given=store.read(kept.blob))
    stage(git, merged.edits)


def _files(git: Git, commit: str) -> dict[str, Kept]:
    files = {}
    for entry in filter(None, os.fsdecode(git.run("ls-tree", "-r", "-l", "-z", commit)).split("\0")):
        about, _, path = entry.partition("\t")
        mode, _, blob, size = about.split()
        files[path] = Kept(blob, int(mode, 8), int(size) if size.isdigit() else 0)
    return files


def _commit(read: Reader, ref: str) -> str | None:
    packed = re.search(rb"(?m)^(\w+) %b$" % re.escape(os.fsencode(ref)), read("packed-refs") or b"")
    value = (read(ref) or (packed[1] if packed else b"")).strip()
    return value.decode() if re.fullmatch(rb"[0-9a-f]{40}", value) else None


def _reader(folder: Path) -> Reader:
    def read(name: str) -> bytes | None:
        with suppress(OSError), open_regular(folder / name) as file:
            return file.read()
        return None

    return read
