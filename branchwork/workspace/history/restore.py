"""Making a folder as a State has it, without destroying anything that could not be had again."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from branchwork.config import disk
from branchwork.workspace.history.oversized import Oversized
from branchwork.workspace.history.scan import open_content
from branchwork.workspace.history.state import Changes, Kept, State, above, compare, names
from branchwork.workspace.history.store import Store, digest
from branchwork.workspace.history.trees import remove_folder


class _Unsaved(OSError):
    """What stands at a path is not what was expected there."""


class Restore:
    """One restore of `target` over `present`, which was read a moment ago. If it is cut short, another does the rest.

    `left` is what it may not put back, for want of a copy. `failed` is what it could not, each with the reason.
    """

    def __init__(
        self,
        root: Path,
        store: Store,
        present: State,
        target: State,
        oversized: Oversized | None = None,
        times: Mapping[str, int] | None = None,
    ) -> None:
        self._oversized, self._times = oversized, times or {}
        self._root, self._store, self._present, self._target = root, store, present, target
        self._created: list[str] = []
        self._changed: list[str] = []
        self._deleted: list[str] = []
        self._opened: dict[Path, int] = {}
        self.left = {f"{folder}/" for folder in target.unvisited | present.unvisited}
        self.failed: dict[str, str] = {}

    def run(self) -> Changes:
        try:
            self._run()
        finally:
            for folder, mode in reversed(self._opened.items()):
                with suppress(OSError):
                    folder.chmod(mode)
        for path, mode in sorted(self._target.folders.items(), reverse=True):
            with suppress(OSError):
                if self._present.folders.get(path) != mode and stat.S_ISDIR((at := self._place(path)).lstat().st_mode):
                    at.chmod(mode)
        return Changes(names(self._created), names(self._changed), names(self._deleted))

    def _run(self) -> None:
        present, target = self._present, self._target
        extra, changed, missing = compare(present, target)[::-1]
        self.left |= {
            path for path in (*extra, *changed, *missing) if path in target.skipped or path in present.skipped
        }
        wanted = {path: kept for path, kept in target.files.items() if present.files.get(path) != kept}
        # A damaged store must show before the first file is touched.
        for blob in {kept.blob for kept in wanted.values()}:
            self._store.verify(blob)
        # A file that was never kept, and is gone, may live on under another name.
        lost_sizes = {target.skipped[path][0] for path in (*missing, *changed) if path in target.skipped}
        going = {path for path in present.folders.keys() - target.folders.keys() if not target.hidden_by(path)}
        for path in present.files.keys() - target.files.keys():
            if not target.lacks(path):
                self.left |= {target.hidden_by(path) or ""} & target.ignored
            elif present.files[path].size in lost_sizes:
                self.left.add(path)
            else:
                going.add(path)
        # Only what is in the way goes first, so that a renamed file always has one of its names.
        new_folders = sorted(target.folders.keys() - present.folders.keys())
        coming = {path.casefold() for path in (*wanted, *new_folders, *missing)}
        early = {path for path in going if any(each.casefold() in coming for each in (path, *above(path)))}
        self._remove(early)
        for path in new_folders:
            with self._attempt(path):
                self._make_folder(path)
        # Git's objects go first, so that no ref names one that is not there yet.
        for path in sorted(wanted, key=lambda path: ("/objects/" not in path, path)):
            with self._attempt(path):
                self._put_back(path, wanted[path])
        for path in target.skipped.keys() & {*missing, *changed}:
            with self._attempt(path):
                self._move_back(path)
        unwritten = {wanted[path].blob for path in self.failed if path in wanted}
        renamed = {path for path in going & present.files.keys() if present.files[path].blob in unwritten}
        self._remove(going - early - renamed)

    @contextmanager
    def _attempt(self, path: str) -> Iterator[None]:
        try:
            yield
        except _Unsaved:
            self.left.add(path)
        except OSError as error:
            self.failed[path] = error.strerror or str(error)

    def _place(self, path: str) -> Path:
        place = self._root / path
        if Path(os.path.realpath(place.parent)) != place.parent:
            raise NotADirectoryError("a link stands where a folder above it was")
        return place

    def _open(self, path: str) -> Path:
        """The place of a path that is to be written. Its folder, if that is read-only, is not so for the while."""
        place = self._place(path)
        if (folder := closed_folder(place)) and folder not in self._opened:
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.chmod(mode | stat.S_IRWXU)
            self._opened[folder] = mode
        return place

    def _content(self, path: str) -> str:
        with open_content(self._place(path)) as file:
            return digest(file)

    def _require_saved(self, path: str) -> None:
        """Go by the bytes, not by the record: the file may have been written since it was saved."""
        saved = self._present.files.get(path)
        if not saved or self._content(path) != saved.blob:
            raise _Unsaved
        self._store.verify(saved.blob)

    def _remove(self, paths: Iterable[str]) -> None:
        for path in sorted(paths, reverse=True):
            if path in self._present.files:
                with self._attempt(path), suppress(FileNotFoundError):
                    self._require_saved(path)
                    disk.remove(self._open(path))
                    self._deleted.append(path)
            else:
                with suppress(OSError):  # a folder that still holds something stays
                    remove_folder(place := self._open(path))
                    self._opened.pop(place, None)

    def _make_folder(self, path: str) -> None:
        place = self._open(path)
        if place.is_symlink() or not place.is_dir():
            place.mkdir(self._target.folders[path] | stat.S_IRWXU, parents=True)

    def _move_back(self, path: str) -> None:
        if held := self._oversized and self._oversized.removed(path, self._target.skipped[path]):
            if exists := os.path.lexists(place := self._open(path)):
                self._require_saved(path)
            os.replace(held, place)
            self.left.discard(path)
            (self._changed if exists else self._created).append(path)

    def _put_back(self, path: str, kept: Kept) -> None:
        place = self._open(path)
        exists = os.path.lexists(place)
        if exists:
            if path not in self._present.files and self._content(path) == kept.blob:
                return
            self._require_saved(path)
        if stat.S_ISLNK(kept.mode):
            disk.replace_with_link(place, os.fsdecode(self._store.read(kept.blob)))
        else:
            with disk.replacing(place, stat.S_IMODE(kept.mode)) as file:
                file.writelines(self._store.stream(kept.blob))
                if path in self._times and os.utime in os.supports_fd:
                    file.flush()
                    os.utime(file.fileno(), ns=(self._times[path], self._times[path]))
        (self._changed if exists else self._created).append(path)


def closed_folder(place: Path) -> Path | None:
    """The folder in which making or removing this path begins, if this user may not write to that."""
    folder = place.parent
    while not os.path.isdir(folder):
        folder = folder.parent
    return None if os.access(folder, os.W_OK | os.X_OK) else folder
