"""Taking a snapshot: within limits, and with no more than a look at a folder in which nothing has changed."""

import io
import json
import os
import stat
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from branchwork.config import disk, ignore
from branchwork.workspace.history.store import EMPTY, PIECE, Entries, Shrank, Store

LARGEST_TOTAL = 4 * 2**30
MOST_ENTRIES = 300_000
# A file system's clock may tick as seldom as every two seconds. A file written within a tick of being read could be
# written again and keep its times, so its times are trusted only once they are older than that.
SETTLED_NS = 3 * 10**9

_signature = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ino", "st_ctime_ns")
_Listing = dict[str, tuple[int, ...]]

Hint = Callable[[str, tuple[int, ...]], str | None]
"""The stored content of a file with this signature, if that is known without reading it."""


def open_content(path: Path) -> BinaryIO:
    """What is kept of a file, or of a link."""
    return io.BytesIO(os.fsencode(os.readlink(path))) if path.is_symlink() else disk.open_regular(path)


@dataclass
class _Folder:
    """One folder as it was kept. `settled` has every name, with the signature if that can be trusted."""

    settled: _Listing = field(default_factory=dict)
    files: dict[str, tuple[int, str]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, tuple[int, int]] = field(default_factory=dict)
    times: dict[str, int] = field(default_factory=dict)
    special: list[str] = field(default_factory=list)
    subtrees: Entries | None = None
    tree: str | None = None


class Scanner:
    """Takes one workspace's snapshots, one at a time. `cache` is a file that tells other processes what it has read."""

    def __init__(self, root: Path, cache: Path, hidden: Collection[str] = (), hint: Hint = lambda *_: None) -> None:
        self._root, self._cache, self._hidden, self._hint = root, cache, hidden, hint
        self._folders: dict[str, _Folder] = {}
        self._cache_version: tuple[int, ...] | None = None
        self._unsaved = 0
        self._saved: tuple[object, str] = None, EMPTY
        self._left_out: set[str] = set()
        self.oversized: list[str] = []
        """The files that did not fit in the latest scan."""

    def left_out(self, path: str) -> bool:
        """Whether the latest scan kept no copy of this file, or did not look for it."""
        return not self._left_out.isdisjoint([path, *(parent.as_posix() for parent in Path(path).parents)])

    def scan(
        self, store: Store, light: bool, watched: Collection[str], outer_refs: Mapping[str, str]
    ) -> tuple[str, set[str]]:
        """A snapshot's id, and what it could not keep. A `light` one keeps no new version of a large file.

        The `watched` files are kept wherever they lie, and whatever their size.
        """
        self._load_cache()
        try:
            with store:
                found = self._scan(store, light, watched, outer_refs)
        except BaseException:  # What it remembers may name objects that were never written.
            self._folders, self._cache_version = {}, None
            raise
        self._save_cache()
        return found

    def blob_of(self, path: str, signature: tuple[int, ...]) -> str | None:
        """The content of a file, if the latest scan saw it with this signature."""
        above, slash, name = path.rpartition("/")
        folder = self._folders.get(above + slash)
        return folder.files[name][1] if folder and name in folder.files and folder.settled[name] == signature else None

    def _scan(
        self, store: Store, light: bool, watched: Collection[str], outer_refs: Mapping[str, str]
    ) -> tuple[str, set[str]]:
        settled_before = time.time_ns() - SETTLED_NS
        notes: dict[str, Any] = {"sizes": {}, "skipped": {}, "folders": {}, "ignored": [], "unvisited": []}
        listings = _list(self._root, self._hidden, notes)
        too_large, known, folders = _too_large(listings, watched), self._folders, {}
        self.oversized = [prefix + name for prefix, names in too_large.items() for name in names]
        if unlisted := _list_also(self._root, watched, listings):
            notes["watched"] = unlisted
        if outer_refs:
            notes["outer_refs"] = outer_refs
        subtrees: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
        for prefix, listing in reversed(listings.items()):
            folder = known.get(prefix) or _Folder()
            if folder.settled != listing or not folder.tree or prefix in too_large:
                with disk.opening_in(self._root / prefix) as opener:
                    unfit = too_large.get(prefix, set())
                    reader = _Reader(self._root, opener, store, unfit, light, settled_before, self._hint)
                    folder = reader.read(prefix, listing, folder)
                self._unsaved += reader.effort
            below = subtrees.pop(prefix, {})
            if folder.subtrees != below and (folder.files or below):
                folder.tree, folder.subtrees = store.add_tree(folder.files | below), below
            if prefix and (folder.files or below) and folder.tree:
                parent, slash, name = prefix[:-1].rpartition("/")
                subtrees[parent + slash][name] = (stat.S_IFDIR, folder.tree)
            folders[prefix] = folder
        for folder in reversed(folders.values()):
            notes["sizes"] |= folder.sizes
            notes["skipped"] |= folder.skipped
            notes["ignored"] += folder.special
            if folder.times:
                notes.setdefault("times", {}).update(folder.times)
        self._left_out = {*notes["skipped"], *notes["ignored"], *notes["unvisited"]}
        self._folders = folders
        notes["ignored"].sort()
        notes["unvisited"].sort()
        if (content := (folders[""].tree if notes["sizes"] else None, notes)) != self._saved[0]:
            self._saved = content, store.save(*content) if any(notes.values()) else EMPTY
        return self._saved[1], {*notes["skipped"], *(f"{folder}/" for folder in notes["unvisited"])}

    def _load_cache(self) -> None:
        """Whoever removes objects from the store removes the file too, so what is in memory goes with it."""
        if (version := self._version()) and version == self._cache_version:
            return
        self._folders, self._cache_version, self._saved = {}, None, (None, EMPTY)
        with suppress(OSError, ValueError, TypeError, KeyError):
            self._folders = {
                prefix: _Folder(
                    {name: tuple(signature) for name, (_, *signature) in files.items()},
                    {name: (0, blob) for name, (blob, *_) in files.items()},
                )
                for prefix, files in json.loads(self._cache.read_bytes())["folders"].items()
            }
            self._cache_version = version

    def _save_cache(self) -> None:
        """A stale file is right all the same, so it is written only once that is cheaper than reading files again."""
        if self._cache_version and self._unsaved * 20 <= sum(len(each.files) for each in self._folders.values()):
            return
        folders = {
            prefix: {
                name: (blob, *each.settled[name]) for name, (_, blob) in each.files.items() if each.settled.get(name)
            }
            for prefix, each in self._folders.items()
        }
        with disk.replacing(self._cache) as file:
            file.write(json.dumps({"folders": folders}).encode())
        self._cache_version, self._unsaved = self._version(), 0

    def _version(self) -> tuple[int, ...] | None:
        return tuple(_signature(self._cache.stat())) if self._cache.exists() else None


@dataclass
class _Reader:
    """Keeps the files of one folder. `effort` counts what it had to read, in small files or their like."""

    root: Path
    opener: Callable[[str], int]
    store: Store
    too_large: set[str]
    light: bool
    settled_before: int
    hint: Hint
    effort: int = 0

    def read(self, prefix: str, listing: _Listing, last: _Folder) -> _Folder:
        folder = _Folder()
        for name, signature in listing.items():
            mode, size, modified, _, changed = signature
            path, settled = prefix + name, max(modified, changed) < self.settled_before
            folder.settled[name] = ()
            if (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) and not disk.is_draft(name):
                if name in self.too_large:
                    blob = None
                elif name in last.files and last.settled.get(name) == signature:
                    blob = last.files[name][1]
                elif not (blob := self.hint(path, signature)):
                    blob = self._keep(path, mode, size, last.files.get(name, (0, ""))[1])
                    self.effort += 1 + size // 50_000 if blob and settled else 0
                if not blob:
                    folder.skipped[path] = (size, modified)
                    continue
                folder.files[name], folder.sizes[path] = (stat.S_IFLNK if stat.S_ISLNK(mode) else mode, blob), size
                if size > PIECE:
                    folder.times[path] = modified
            elif not stat.S_ISDIR(mode):
                folder.special.append(path)
            if settled:
                folder.settled[name] = signature
        if folder.files == last.files:
            folder.tree, folder.subtrees = last.tree, last.subtrees
        return folder

    def _keep(self, path: str, mode: int, size: int, known: str) -> str | None:
        if self.light and size > PIECE:
            return None
        try:
            name = path.rpartition("/")[2]
            file = open(self.opener(name), "rb") if stat.S_ISREG(mode) else open_content(self.root / path)  # noqa: SIM115
        except OSError:
            return None
        with file, suppress(Shrank):
            return self.store.add_file(file, size, known)
        return None


def _list(root: Path, hidden: Collection[str], notes: dict[str, Any]) -> dict[str, _Listing]:
    """Each folder's listing, by its prefix ("" or "src/"), parents first. `notes` is told of the folders.

    What `.gitignore` names comes last, so that it is the first to be left out at the limit.
    """
    listings, room = {}, MOST_ENTRIES
    sooner: deque[tuple[str, int, ignore.Rules | None]] = deque([("", 0, ())])
    later: deque[tuple[str, int, ignore.Rules | None]] = deque()
    while sooner or later:
        prefix, mode, rules = (sooner or later).popleft()
        path, listing = prefix[:-1], _listing(f"{root}/{prefix}", room + 1)
        if path and listing and ignore.is_rebuildable(path.rpartition("/")[2], listing):
            notes["ignored"].append(path)
            continue
        if path:
            notes["folders"][path] = stat.S_IMODE(mode)
        if listing is None or len(listing) > room or path.count("/") >= ignore.DEEPEST:
            notes["unvisited"].append(path or ".")
            continue
        if "pyvenv.cfg" in listing or path.rpartition("/")[2] in ignore.ENVIRONMENT_PARENTS:
            for name in [name for name in listing if ignore.is_environments_own(root, prefix + name)]:
                notes["ignored"].append(prefix + name)
                del listing[name]
        listings[prefix], room = listing, room - len(listing)
        if rules is not None and ".gitignore" in listing:
            rules = ignore.with_gitignore(root, prefix, rules)
        for name in sorted(name for name, signature in listing.items() if stat.S_ISDIR(signature[0])):
            if ignore.is_rebuildable(name) or prefix + name in hidden:
                notes["ignored"].append(prefix + name)
            elif rules is None or name in ignore.HISTORY or ignore.is_ignored(f"{prefix}{name}/", rules):
                later.append((f"{prefix}{name}/", listing[name][0], None))
            else:
                sooner.append((f"{prefix}{name}/", listing[name][0], rules))
    return listings


def _list_also(root: Path, paths: Collection[str], listings: dict[str, _Listing]) -> list[str]:
    """Add these files to the listings, and give those that were not in them."""
    unlisted = []
    is_in_place = cache(lambda folder: os.path.realpath(root / folder) == str(root / folder))
    for path in sorted(paths):
        folder, slash, name = path.rpartition("/")
        if name in listings.get(folder + slash, ()) or not is_in_place(folder):
            continue
        unlisted.append(path)
        with suppress(OSError):
            if not stat.S_ISDIR((status := os.lstat(f"{root}/{path}")).st_mode):
                for end in [0, *(at + 1 for at, character in enumerate(path) if character == "/")]:
                    listings.setdefault(path[:end], {})
                listings[folder + slash][name] = _signature(status)
    return unlisted


def _listing(folder: str, most: int) -> _Listing | None:
    """None if the folder cannot be read."""
    listing = {}
    try:
        with os.scandir(folder) as items:
            for item in islice(items, most):
                try:
                    listing[item.name] = _signature(item.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue
    except OSError:
        return None
    return listing


def _too_large(listings: dict[str, _Listing], watched: Collection[str]) -> dict[str, set[str]]:
    """The names to leave out of each folder, so that the rest fits: the largest files go first."""
    excess = sum(sum(map(itemgetter(1), listing.values())) for listing in listings.values()) - LARGEST_TOTAL
    left_out = defaultdict(set)
    if excess > 0:
        entries = ((each[1], prefix, name) for prefix, listing in listings.items() for name, each in listing.items())
        for size, prefix, name in sorted(entries, reverse=True):
            if prefix + name not in watched:
                left_out[prefix].add(name)
            if (excess := excess - size) <= 0:
                break
    return left_out
