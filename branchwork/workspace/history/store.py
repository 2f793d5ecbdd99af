"""Snapshots as git objects. Files pass through in pieces, so that one of any size takes little memory."""

import hashlib
import json
import os
import re
import stat
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any, BinaryIO, Self

from branchwork.errors import JournalError
from branchwork.workspace.history.git import Git, abandon, finish
from branchwork.workspace.history.state import Kept, State

# Git's own name for a tree with nothing in it. It is never stored.
EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# A larger file is read in pieces of this size, and not compressed: that would take ten times as long as copying it.
PIECE = 8 * 2**20

Entries = Mapping[str, tuple[int, str]]
"""A tree: the mode and the id of each name."""

_ENTRY = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_IMPORT = ("-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0", f"--big-file-threshold={PIECE}")
_REMEMBERED = 3
_READ = ("cat-file", "--batch")


class Shrank(OSError):
    """A file was cut while it was being read."""


@dataclass
class Memory:
    """What outlasts one use of a store."""

    held: dict[str, bytes] = field(default_factory=dict)
    loaded: dict[str, State] = field(default_factory=dict)


def digest(file: BinaryIO) -> str:
    """The id that a file's content has, or would have, in a store."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    hasher = _hasher(size)
    while piece := file.read(min(size + 1, PIECE)):
        hasher.update(piece)
    return hasher.hexdigest()


def id_of(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


class Store:
    """One use of a store, by one thread, in a `with` block. What was written is there once the block has ended well.

    A snapshot is a git tree of `files/` and of `notes.json`, which holds what git has no place for. The trees are not
    made from an index, which would leave out nested repositories and all of a file's mode but one bit.
    With `durable`, trees are flushed to the disk, as files always are.
    """

    def __init__(self, git: Git, memory: Memory | None = None, durable: bool = False) -> None:
        memory = memory or Memory()
        self.git, self._held, self._loaded, self._durable = git, memory.held, memory.loaded, durable
        self._running: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            while self._running and kind in (None, BrokenPipeError):  # A git that has ended says why.
                finish(self._running.popitem()[1])
        finally:
            while self._running:
                abandon(self._running.popitem()[1])

    def _pipes(self, *words: str) -> tuple[IO[bytes], IO[bytes]]:
        if words not in self._running:
            self._running[words] = self.git.start(*words)
        process = self._running[words]
        assert process.stdin and process.stdout
        return process.stdin, process.stdout

    def _ask(self, question: bytes, *words: str) -> bytes:
        into, out = self._pipes(*words)
        into.write(question)
        into.flush()
        return out.readline()

    def hold(self, data: bytes) -> str:
        """Give an id to content that is only needed for now, such as the result of a merge. It stays in memory."""
        self._held[id := id_of(data)] = data
        return id

    def add(self, data: bytes, known: str = "") -> str:
        """`known` is an object that is stored already, and may well be this one."""
        if (id := id_of(data)) != known:
            self._pipes("-c", "pack.compression=1", *_IMPORT)[0].write(b"blob\ndata %d\n%b\n" % (len(data), data))
        return id

    def add_file(self, file: BinaryIO, size: int, known: str = "") -> str:
        if size <= PIECE:
            if len(data := file.read(size)) < size:
                raise Shrank
            return self.add(data, known)
        if known and digest(file) == known:
            return known
        file.seek(0)
        into, hasher, whole = self._pipes("-c", "pack.compression=0", *_IMPORT)[0], _hasher(size), True
        into.write(b"blob\ndata %d\n" % size)
        for start in range(0, size, PIECE):
            piece = file.read(wanted := min(PIECE, size - start))
            hasher.update(piece)
            into.write(piece.ljust(wanted, b"\0"))  # Git waits for as many bytes as it was told of.
            whole &= len(piece) == wanted
        if not whole:
            raise Shrank
        return hasher.hexdigest()

    def add_tree(self, entries: Entries) -> str:
        lines = b"".join(
            b"%o %b %b\t%b\0" % (mode, b"tree" if stat.S_ISDIR(mode) else b"blob", id.encode(), os.fsencode(name))
            for name, (mode, id) in entries.items()
        )
        flush = ("-c", "core.fsync=loose-object") if self._durable else ()
        if not (id := self._ask(lines + b"\0", *flush, "mktree", "-z", "--missing", "--batch").decode().strip()):
            raise BrokenPipeError
        with suppress(FileNotFoundError):
            if not os.stat(loose := f"{self.git.folder}/objects/{id[:2]}/{id[2:]}").st_size:
                os.unlink(loose)  # A power cut can leave an empty file, which git takes for the object.
                return self.add_tree(entries)
        return id

    def save(self, files: str | None, notes: Mapping[str, Any]) -> str:
        """A snapshot of the tree `files`. Its notes are the fields of a State, with `sizes` in the place of `files`."""
        top = {"notes.json": (stat.S_IFREG | 0o644, self.add(json.dumps(notes, sort_keys=True).encode()))}
        return self.add_tree(top | {"files": (stat.S_IFDIR, files)} if files else top)

    def read(self, blob: str) -> bytes:
        return b"".join(self.stream(blob))

    def verify(self, blob: str) -> None:
        for _ in self.stream(blob):
            pass

    def stream(self, id: str) -> Iterator[bytes]:
        """An object's content. If it is damaged, that is raised after the last piece at the latest."""
        if id in self._held:
            yield self._held[id]
            return
        sound = False
        try:
            _, *about = self._ask(f"{id}\n".encode(), *_READ).split() or [b""]
            if len(about) == 2:
                out, size = self._pipes(*_READ)[1], int(about[1])
                hasher = _hasher(size, about[0])
                for start in range(0, size, PIECE):
                    hasher.update(piece := out.read(min(PIECE, size - start)))
                    yield piece
                sound = out.read(1) == b"\n" and hasher.hexdigest() == id
        finally:
            if not sound and _READ in self._running:  # It may be in the middle of its answer.
                abandon(self._running.pop(_READ))
        if not sound:
            raise JournalError(f"{self.git.folder} is damaged: the object {id} is missing, or is not as it was")

    def _tree(self, id: str) -> Entries:
        """Git's own listing would round the modes."""
        return {os.fsdecode(name): (int(mode, 8), raw.hex()) for mode, name, raw in _ENTRY.findall(self.read(id))}

    def _files(self, tree: str, prefix: str = "") -> Iterator[tuple[str, int, str]]:
        for name, (mode, id) in self._tree(tree).items():
            yield from self._files(id, f"{prefix}{name}/") if stat.S_ISDIR(mode) else [(prefix + name, mode, id)]

    def load(self, id: str) -> State:
        """The latest few are remembered, so it must not be changed."""
        self._loaded[id] = state = self._loaded.pop(id, None) or self._load(id)
        for old in list(self._loaded)[:-_REMEMBERED]:
            self._loaded.pop(old, None)
        return state

    def _load(self, id: str) -> State:
        if id == EMPTY:
            return State()
        top: Entries = {}
        with suppress(JournalError):
            top = self._tree(id) if re.fullmatch("[0-9a-f]{40}", id) else {}
        if "notes.json" not in top:
            raise JournalError(f"there is no snapshot {id[:40]!r} of this workspace in {self.git.folder}")
        notes = json.loads(self.read(top["notes.json"][1]))
        found = self._files(top["files"][1]) if "files" in top else ()
        files = {path: Kept(blob, mode, notes["sizes"][path]) for path, mode, blob in found}
        skipped = {path: (size, time) for path, (size, time) in notes["skipped"].items()}
        state = State(files, notes["folders"], skipped, set(notes["ignored"]), set(notes["unvisited"]))
        state.watched, state.times = set(notes.get("watched", ())), notes.get("times", {})
        state.outer_refs = notes.get("outer_refs", {})
        return state.with_history_apart()


def _hasher(size: int, kind: bytes = b"blob") -> "hashlib._Hash":
    return hashlib.sha1(b"%b %d\0" % (kind, size))
