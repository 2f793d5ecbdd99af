"""Filling a copy, or bringing a used one up to date: heavy folders are shared, and the rest is copied."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from branchwork.config import ignore
from branchwork.config.disk import opening_in
from branchwork.data_structure.text import one_line
from branchwork.errors import CopyError
from branchwork.workspace.history import databases
from branchwork.workspace.history.copies.content import copy_file
from branchwork.workspace.history.copies.stamps import UNLIKE_ANY, Stamps, exact_stamp
from branchwork.workspace.history.scan import SETTLED_NS
from branchwork.workspace.history.trees import PURE_CACHES, is_cache, is_installed, remove_tree
from branchwork.workspace.sandbox.runner import Sandbox
from branchwork.workspace.sandbox.standin import BORROWED, StandIn, copy_layer, uncover

MOST_FILES = 2_000_000
# A folder that git ignores is shared once it holds more than this.
HEAVY_FILES, HEAVY_BYTES = 5_000, 200 * 2**20

_Listing = dict[str, os.stat_result]


class Used(NamedTuple):
    """A copy as it was when it was last filled, which `began_ns`."""

    stamps: Stamps
    began_ns: int


def source_of(shared: Path) -> Path:
    """Where in the workspace the folder is that a copy shares at this path."""
    return shared.with_name("objects") if shared.name == BORROWED else shared


@contextmanager
def copying(home: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise CopyError(
            f"cannot copy the workspace to {home}: {one_line(str(error), 300)}. Make room there, or put what is large "
            "in a folder that .gitignore names, which a sandbox shares instead"
        ) from error


class Cloning:
    """One copy of `origin`, which may be a copy itself, made under `place`.

    Of a `used` copy that is there already, it keeps the files that have changed on neither side, and removes the rest.
    """

    def __init__(self, origin: StandIn, place: Path, sandbox: Sandbox, used: Used | None = None) -> None:
        self.stamps: Stamps = {}
        self.began_ns = time.time_ns()
        self._outer, self._origin = origin.attached(), origin.root
        self._place, self._root = place, place / "files" / origin.root.name
        self._sandbox, self._used = sandbox, used or Used({}, 0)
        self._shared: dict[Path, Path] = {}
        self._folders: dict[str, int] = {}
        self._write_through = False

    def run(self, write_through: bool = False) -> StandIn:
        """With `write_through`, and no overlays, commands may change the real folders that the copy shares.

        Without it, the user's data is shared only where a sandbox keeps commands from writing to it.
        """
        self._write_through = write_through
        remove_tree(self._place / "layers")
        self._root.mkdir(parents=True, exist_ok=True)
        self._root.chmod(stat.S_IMODE(self._origin.stat().st_mode) | stat.S_IRWXU)
        pending: list[tuple[str, ignore.Rules | None]] = [("", ())]
        while pending:
            pending += self._fill(*pending.pop())
        own = {path for path in self._shared if ".git" in path.parts}
        layered = any(path.name != BORROWED for path in self._shared) and self._sandbox.has_overlays
        through = self._shared.keys() - own if write_through and not layered else ()
        stand_in = StandIn(self._root, self._shared, self._place / "layers" if layered else None, frozenset(through))
        for path, source in self._shared.items():
            if path in stand_in.layered:
                uncover(self._root, path)
                if path in self._outer.layered:
                    copy_layer(self._origin / path, self._root / path)
            elif self._sandbox.kind != "bubblewrap":
                # Entry by entry, so that it stays a folder for .gitignore, and tools can put their caches in it.
                for entry in source.iterdir():
                    self._link((path / entry.name).as_posix(), str(entry), entry.lstat())
        for name, mode in reversed(self._folders.items()):  # Last, since some are read-only.
            os.chmod(place := f"{self._root}/{name}", stat.S_IMODE(mode) | stat.S_IRUSR | stat.S_IXUSR)
            self.stamps[name] = (mode, 0, 0, 0), exact_stamp(os.lstat(place))
        return stand_in

    @property
    def _shares_data(self) -> bool:
        return self._write_through or self._sandbox.confines

    def _fill(self, prefix: str, rules: ignore.Rules | None) -> list[tuple[str, ignore.Rules | None]]:
        """One folder. Gives those in it that are still to be filled. `rules` is None within what git ignores.

        This runs for each file, where making a `Path` would cost more than the rest.
        """
        originals, present, below = _listing(f"{self._origin}/{prefix}"), _listing(f"{self._root}/{prefix}"), []
        if len(self.stamps) + len(self._folders) + len(originals) > MOST_FILES:
            raise ValueError(f"it holds more than {MOST_FILES:,} files")
        if rules is not None and ".gitignore" in originals:
            rules = ignore.with_gitignore(self._origin, prefix, rules)
        logged = [name.removesuffix(databases.LOG) for name in originals if name.endswith(databases.LOG)]
        logged = [name for name in logged if databases.is_database(self._origin / prefix / name)]
        for name, own in present.items():
            if name in logged or not self._keep(prefix + name, originals.get(name), own):
                remove_tree(self._root / prefix / name)
            elif not stat.S_ISDIR(own.st_mode):
                del originals[name]
        with opening_in(self._origin / prefix) as opener:
            for name, status in originals.items():
                path = prefix + name
                try:
                    if stat.S_ISREG(status.st_mode):
                        own = copy_file(path, opener(name), f"{self._root}/{path}", status)
                        self.stamps[path] = exact_stamp(status), exact_stamp(own)
                    elif stat.S_ISLNK(status.st_mode):
                        self._link(path, self._target(f"{self._origin}/{path}"), status)
                    elif stat.S_ISDIR(status.st_mode):
                        is_ignored = rules is not None and (
                            name in ignore.HISTORY or ignore.is_ignored(f"{path}/", rules)
                        )
                        if self._add_folder(Path(path), status, is_ignored):
                            below.append((f"{path}/", None if is_ignored else rules))
                except (PermissionError, FileNotFoundError):
                    continue  # What cannot be read, or just went, is of no use to a command in the workspace either.
        for name in logged:
            self._fold_in_log(prefix + name)
        return below

    def _keep(self, path: str, original: os.stat_result | None, own: os.stat_result) -> bool:
        """Whether what a used copy has at this path can stay."""
        if not original or stat.S_IFMT(own.st_mode) != stat.S_IFMT(original.st_mode):
            return False
        if stat.S_ISDIR(own.st_mode):
            return True
        # One that was written within a tick of being copied may have been written again, and look the same.
        if original.st_ctime_ns + SETTLED_NS >= self._used.began_ns or own.st_size != original.st_size:
            return False
        if (pair := (exact_stamp(original), exact_stamp(own))) != self._used.stamps.get(path):
            return False
        self.stamps[path] = pair
        return True

    def _add_folder(self, path: Path, status: os.stat_result, is_ignored: bool) -> bool:
        """Says whether it is to be filled."""
        source, place = self._origin / path, self._root / path
        borrows = _holds_gits_objects(path, source) and path.with_name(BORROWED) not in self._outer.shared
        way = "borrow" if borrows else self._way_for(path, source, is_ignored)
        if way != "copy":
            remove_tree(place)
        elif os.path.isdir(place):
            place.chmod(stat.S_IRWXU)
        if way == "omit":
            return False
        place.mkdir(exist_ok=True)
        self._folders[path.as_posix()] = status.st_mode
        if way == "share":
            self._shared[path] = self._outer.shared.get(path, source)
        elif way == "borrow":
            # Git reads an alternate object store and never writes to it, so the copy can commit, and harm nothing.
            self._shared[path.with_name(BORROWED)] = source
            for folder in (path.with_name(BORROWED), path / "info"):
                (self._root / folder).mkdir()
                self._folders[folder.as_posix()] = status.st_mode
            (place / "info/alternates").write_text(f"../{BORROWED}\n", newline="\n")
        return way == "copy"

    def _way_for(self, path: Path, source: Path, is_ignored: bool) -> str:
        sandbox = self._sandbox
        if path in self._outer.shared:
            return "share"
        if path.name in PURE_CACHES:
            return "omit"
        if is_cache(source):  # Its tool can make it again, but would fail on a read-only one.
            return "copy" if not _is_heavy(source) else "share" if sandbox.has_overlays else "omit"
        if is_installed(self._origin, path):
            if sandbox.kind != "bubblewrap":  # A virtual environment works only at its own path.
                return "share"
            # A plain mount cannot be removed, and reinstalling would leave the real folder empty.
            return "share" if _is_heavy(source) and (sandbox.has_overlays or not self._write_through) else "copy"
        may_share = self._shares_data and (_is_lfs(path) or (is_ignored and path.name != ".git" and _is_heavy(source)))
        return "share" if may_share else "copy"

    def _fold_in_log(self, path: str) -> None:
        databases.fold_in_log(self._root / path)
        for name in (name for name in (path, path + databases.LOG, path + databases.LOG_INDEX) if name in self.stamps):
            there = os.path.lexists(self._root / name)
            self.stamps[name] = self.stamps[name][0], exact_stamp(os.lstat(self._root / name)) if there else UNLIKE_ANY

    def _link(self, name: str, target: str, status: os.stat_result) -> None:
        os.symlink(target, self._root / name)
        self.stamps[name] = exact_stamp(status), exact_stamp(os.lstat(self._root / name))

    def _target(self, link: str) -> str:
        """A link that holds the workspace's full path would lead out of the copy, unless that is mounted there."""
        target = os.readlink(link)
        if self._sandbox.kind == "bubblewrap":
            return target
        real = Path(os.path.realpath(target)) if os.path.isabs(target) else Path()
        return str(self._root / real.relative_to(self._origin)) if real.is_relative_to(self._origin) else target


def _listing(folder: str) -> _Listing:
    listing = {}
    with suppress(PermissionError, FileNotFoundError), os.scandir(folder) as items:
        for item in items:
            try:
                listing[item.name] = item.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
    return listing


def _holds_gits_objects(path: Path, source: Path) -> bool:
    return path.name == "objects" and ".git" in path.parts and source.with_name("HEAD").exists()


def _is_lfs(path: Path) -> bool:
    return ".git" in path.parts and path.parts[-2:] == ("lfs", "objects")


def _is_heavy(folder: Path) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        files += len(names)
        with suppress(FileNotFoundError):
            size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names[:HEAVY_FILES])
        if files > HEAVY_FILES or size > HEAVY_BYTES:
            return True
    return False
