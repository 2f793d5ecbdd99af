"""What one snapshot knows about a workspace, and what differs between two."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from branchwork.config.disk import is_draft
from branchwork.config.ignore import HISTORY
from branchwork.data_structure.text import encodable

_HISTORY_ROOT = re.compile(rf"(.*?/)??({'|'.join(map(re.escape, HISTORY))})(?=/|\Z)", re.DOTALL)


class Kept(NamedTuple):
    """A file or link whose content is in the store, under the git hash `blob`."""

    blob: str
    mode: int
    size: int


@dataclass
class State:
    """Paths are relative, with forward slashes.

    A path that is in none of these, and not under one of `ignored` or `unvisited`, is known not to have existed.
    Only such a path may be deleted by a restore.
    """

    files: dict[str, Kept] = field(default_factory=dict)
    folders: dict[str, int] = field(default_factory=dict)
    # Files that are too large to keep, or unreadable, with their sizes and times.
    skipped: dict[str, tuple[int, int]] = field(default_factory=dict)
    ignored: set[str] = field(default_factory=set)
    # Folders that are unreadable or past a limit; "." is the workspace itself.
    unvisited: set[str] = field(default_factory=set)
    # Files that it looked for although their folder is ignored or unvisited.
    watched: set[str] = field(default_factory=set)
    # When each large file that is kept was written, to compare it with a snapshot that skipped it.
    times: dict[str, int] = field(default_factory=dict)
    # What is in `.git` and its like. For the rest of the state, those folders are ignored.
    history: "State | None" = None
    # The refs of the workspace's repository, if that lies outside it.
    outer_refs: dict[str, str] = field(default_factory=dict)

    def with_history_apart(self) -> "State":
        if not (roots := {path for path in self.folders if history_root(path) == path}):
            return self
        within = tuple(f"{root}/" for root in roots)
        return replace(self.without(roots), history=self._part(within, inside=True))

    def without(self, folders: Collection[str]) -> "State":
        """As if it had not looked into these folders."""
        within = tuple(f"{folder}/" for folder in folders)
        ignored = {path for path in self.ignored if not path.startswith(within)}.union(folders)
        watched = {path for path in self.watched if not path.startswith(within)}
        part = self._part(within, inside=False)
        return replace(
            self,
            files=part.files,
            folders=part.folders,
            skipped=part.skipped,
            ignored=ignored,
            watched=watched,
            history=None,
        )

    def _part(self, within: tuple[str, ...], inside: bool) -> "State":
        return State(
            {path: kept for path, kept in self.files.items() if path.startswith(within) == inside},
            {path: mode for path, mode in self.folders.items() if f"{path}/".startswith(within) == inside},
            {path: noted for path, noted in self.skipped.items() if path.startswith(within) == inside},
        )

    def hidden_by(self, path: str) -> str | None:
        """The path, or the folder above it, that this snapshot did not look into."""
        if path in self.watched:
            return None
        while path not in self.ignored and path not in self.unvisited:
            if path == ".":
                return None
            path = path.rpartition("/")[0] or "."
        return path

    def lacks(self, path: str) -> bool:
        return path not in self.files and path not in self.skipped and self.hidden_by(path) is None

    def drafts(self) -> list[str]:
        """The half-written files that a killed process left."""
        return list(filter(is_draft, self.ignored))


@dataclass(frozen=True)
class Changes:
    """Sorted paths of files. It is false when nothing changed."""

    created: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.created or self.changed or self.deleted)

    @property
    def paths(self) -> tuple[str, ...]:
        return *self.created, *self.changed, *self.deleted

    def without(self, paths: Collection[str]) -> "Changes":
        kinds = self.created, self.changed, self.deleted
        return Changes(*(tuple(path for path in kind if path not in paths) for kind in kinds))


def history_root(path: str) -> str | None:
    """The `.git` folder, or its like, that a path is or is in."""
    return found[0] if (found := _HISTORY_ROOT.match(path)) else None


def names(paths: Iterable[str]) -> tuple[str, ...]:
    """Paths in order and fit to store: a file's name may hold bytes that are no text."""
    return tuple(sorted(map(encodable, paths)))


def compare(old: State, new: State) -> tuple[list[str], list[str], list[str]]:
    """The files created, changed and deleted. One that only came into view or went out of it is none of these."""
    paths = {path for path, _ in old.files.items() ^ new.files.items()}.union(old.skipped, new.skipped)
    before, after = ({path for path in paths if path in each.files or path in each.skipped} for each in (old, new))
    return (
        [path for path in after - before if old.lacks(path)],
        [path for path in before & after if differs(path, old, new)],
        [path for path in before - after if new.lacks(path)],
    )


def changes(old: State, new: State) -> Changes:
    return Changes(*map(names, compare(old, new)))


def vanished(old: State, new: State) -> set[str]:
    """What was there and is not, of the things that are not compared, such as `.git`. Caches do not count."""
    gone = {path for path in old.ignored - new.ignored if path not in new.folders and new.lacks(path)}
    return {path for path in gone if "cache" not in path.rpartition("/")[2] and not is_draft(path)}


def differs(path: str, old: State, new: State) -> bool:
    if (path in old.files) == (path in new.files):
        return old.files.get(path) != new.files.get(path) or old.skipped.get(path) != new.skipped.get(path)
    kept, (size, time) = (old, new.skipped[path]) if path in old.files else (new, old.skipped[path])
    return kept.files[path].size != size or kept.times.get(path, time) != time


def above(path: str) -> Iterator[str]:
    """The folders that a path is in, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path
