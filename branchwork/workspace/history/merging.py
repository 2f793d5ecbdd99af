"""Three-way merges. An undo and the merging of a copy are both a `replay`, which touches no folder."""

import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from branchwork.config.secret_files import holds_secrets
from branchwork.workspace.history.git import Git
from branchwork.workspace.history.state import Kept, State, above, compare, differs
from branchwork.workspace.history.store import Store

LARGEST_TEXT = 2 * 2**20
UNKNOWN = "unknown"
"""The blob of a version of which no copy was kept."""
MISPLACED = "one side has a file where the other has a folder"

_MARKER = 47  # Longer than those that a file may hold itself.
_CLASH = re.compile(rb"(?ms)^<{N} .*?\n(.*?)^\|{N} .*?\n(.*?)^={N}\r?\n(.*?)^>{N} ".replace(b"N", b"%d" % _MARKER))


class Clash(NamedTuple):
    ours: bytes
    base: bytes
    theirs: bytes


class Conflict(NamedTuple):
    """There are `clashes` only in a text. `rest` is our file with those of their changes that do not clash."""

    path: str
    reason: str
    clashes: tuple[Clash, ...] = ()
    rest: Kept | None = None
    shown: bool = False

    @property
    def text(self) -> str:
        """The lines that clash, between conflict markers, where they say more than the reason does."""
        shown = self.clashes if self.shown and not holds_secrets(self.path) else ()
        form = "<<<<<<< ours\n{}\n||||||| base\n{}\n=======\n{}\n>>>>>>> theirs\n"
        return "".join(form.format(*(side.decode(errors="replace").removesuffix("\n") for side in at)) for at in shown)


@dataclass
class Merge:
    """`edits` turns our files into the merged ones; None deletes. A path with a conflict has no edit."""

    edits: dict[str, Kept | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)


def replay(store: Store, state: State, start: State, end: State) -> tuple[State, list[Conflict]]:
    """`state` with the change from `start` to `end`. A file with a conflict is as in `end`."""
    paths = set(chain(*compare(end, start)))
    unkept = {path for path in paths if any(path in each.skipped for each in (state, end, start))}
    base, theirs = ({path: each.files[path] for path in paths - unkept if path in each.files} for each in (start, end))
    merged = merge(base, state.files, theirs, store)
    # Of a large file, `start` may know only the size and the time.
    large = (path for path in unkept & start.skipped.keys() & state.files.keys() if differs(path, start, state))
    edited = sorted(path for path in large if state.files[path] != end.files.get(path))
    whole = unkept | {conflict.path for conflict in merged.conflicts}
    files = state.files | {path: end.files.get(path) for path in whole} | merged.edits
    skipped = state.skipped | {path: end.skipped.get(path) for path in whole}
    removed = {path for path in start.folders.keys() - end.folders.keys() if not end.hidden_by(path)}
    folders = {path: mode for path, mode in state.folders.items() if path not in removed}
    folders |= {path: mode for path, mode in end.folders.items() if state.folders.get(path) == start.folders.get(path)}
    return State(
        {path: kept for path, kept in files.items() if kept},
        folders,
        {path: noted for path, noted in skipped.items() if noted},
        state.ignored,
        state.unvisited,
        state.watched,
        {path: time for path, time in state.times.items() if path not in paths}
        | {path: time for path, time in end.times.items() if path in paths},
    ), [*merged.conflicts, *(Conflict(path, "it was changed again later", rest=state.files[path]) for path in edited)]


def merge(base: Mapping[str, Kept], ours: Mapping[str, Kept], theirs: Mapping[str, Kept], store: Store) -> Merge:
    """Make the change from `base` to `theirs` in `ours`. Those two need hold only the paths in which they differ.

    Merging the same change a second time gives no edits, so a merge that was cut short can be done again.
    """
    result = Merge()
    for path in sorted(base.keys() | theirs.keys()):
        old, our, their = base.get(path), ours.get(path), theirs.get(path)
        if their in (old, our):
            continue
        merged = their if our == old else _merge_file(path, old, our, their, store)
        if isinstance(merged, Conflict):
            result.conflicts.append(merged)
        elif merged != our:
            result.edits[path] = merged
    for path in list(_misplaced(ours, result.edits)):
        del result.edits[path]
        result.conflicts.append(Conflict(path, MISPLACED))
    return result


def _merge_file(path: str, old: Kept | None, our: Kept | None, their: Kept | None, store: Store) -> Kept | Conflict:
    if not our or not their:
        whole = _texts(store, our, old, their)
        return Conflict(path, "one side changed it and the other deleted it", (Clash(*whole),) if whole else (), our)
    if not all(stat.S_ISREG(side.mode) for side in (old or our, our, their)):
        return Conflict(path, "both sides changed it, and it is a link", rest=our)
    mode = their.mode if old and our.mode == old.mode else our.mode
    if their.blob == our.blob or (old and their.blob == old.blob):
        return our._replace(mode=mode)
    if old and our.blob == old.blob:
        return their._replace(mode=mode)
    if old and old.blob == UNKNOWN:
        return Conflict(path, "both sides changed it, and it cannot be merged line by line", rest=our)
    if not (sides := _texts(store, old, our, their)):
        return Conflict(path, "both sides changed it, and it is binary or too large to merge", rest=our)
    if not old:
        return Conflict(path, "both sides created it", (Clash(sides[1], b"", sides[2]),), our, shown=True)
    data, clashes = _merge_lines(store.git, *sides)
    merged = Kept(store.hold(data), mode, len(data))
    return Conflict(path, "both sides changed the same lines", clashes, merged, shown=True) if clashes else merged


def _texts(store: Store, *sides: Kept | None) -> list[bytes] | None:
    if any(side and (side.size > LARGEST_TEXT or side.blob == UNKNOWN) for side in sides):
        return None
    texts = [store.read(side.blob) if side else b"" for side in sides]
    return None if any(b"\0" in text for text in texts) else texts


def _merge_lines(git: Git, old: bytes, our: bytes, their: bytes) -> tuple[bytes, tuple[Clash, ...]]:
    """The merged text, which has our lines wherever they clash, and those places."""
    with git.scratch() as folder:
        files = [folder / name for name in ("ours", "base", "theirs")]
        for file, data in zip(files, (our, old, their), strict=True):
            file.write_bytes(data)
        marked = git.run("merge-file", "-p", "--diff3", f"--marker-size={_MARKER}", *files, allowed=range(128))
        if not (clashes := tuple(Clash(*sides) for sides in _CLASH.findall(marked))):
            return marked, ()
        return git.run("merge-file", "-p", "--diff3", "--ours", *files), clashes


def _misplaced(ours: Mapping[str, Kept], edits: Mapping[str, Kept | None]) -> Iterator[str]:
    """The new files that would stand in a folder's place, or under a file."""
    if new := [path for path, kept in edits.items() if kept and path not in ours]:
        staying = {path for path in ours if edits.get(path, True)}
        folders = {folder for path in staying for folder in above(path)}
        yield from (path for path in new if path in folders or not staying.isdisjoint(above(path)))
