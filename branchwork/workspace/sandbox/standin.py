"""A copy that stands in for the workspace in a sandbox, and the overlays through which it shares heavy folders."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

BORROWED = "borrowed-objects"
"""Where a copy's repository finds the real one's objects."""

_OPAQUE = "user.overlay.opaque"


@dataclass(frozen=True)
class StandIn:
    """`shared` maps each relative path that was not copied to the real folder that commands find there.

    With `layers`, such a folder is under an overlay, and what they write to it goes to the same path in the copy.
    Without, it is read-only. Those in `through` are neither: commands write to the real ones.
    """

    root: Path
    shared: Mapping[Path, Path]
    layers: Path | None = None
    through: frozenset[Path] = frozenset()

    @cached_property
    def layered(self) -> frozenset[Path]:
        return frozenset(place for place in self.shared if self.layers and place.name != BORROWED) - self.through

    def attached(self) -> "StandIn":
        """Without the shared folders that commands have removed or replaced."""
        gone = set(filter(self.covers, self.layered))
        return replace(self, shared={place: real for place, real in self.shared.items() if place not in gone})

    def covers(self, relative: Path) -> bool:
        """Whether, under an overlay, the copy hides what the workspace has at this path."""
        return any(hides_what_is_below(self.root / each) for each in (relative, *relative.parents[:-1]))

    def shared_above(self, relative: Path) -> Path | None:
        above = (relative, *relative.parents) if self.shared else ()
        return next((place for place in above if place in self.shared), None)

    def source(self, relative: Path) -> Path:
        """Where the file is that commands find at this path."""
        if not (place := self.shared_above(relative)):
            return self.root / relative
        real, own = self.shared[place] / relative.relative_to(place), self.root / relative
        is_own = place in self.layered and (
            self.covers(relative) or (os.path.lexists(own) and not os.path.lexists(real))
        )
        return own if is_own else real

    def bring_up(self, relative: Path) -> None:
        """Put a file of a layered folder, or the way to a new one, in the copy, as a command's write would."""
        for step in (*reversed(relative.parents[:-1]), relative):
            own, real = self.root / step, self.source(step)
            was_removed = _is_whiteout(own)
            if was_removed:
                own.unlink()
            if os.path.lexists(own):
                continue
            if step != relative:
                own.mkdir()
                if was_removed:
                    _set_opaque(own)
                elif real.is_dir():
                    own.chmod(stat.S_IMODE(real.stat().st_mode))
            elif not was_removed and real.is_file():
                shutil.copy2(real, own)

    def hide(self, relative: Path) -> None:
        """Remove a file of a layered folder from the copy."""
        if self.shared_above(relative) in self.layered and not self.covers(relative):
            (self.root / relative).parent.mkdir(parents=True, exist_ok=True)
            whiteout(self.root / relative)

    def overlay(self, lower: Collection[Path], upper: Path, at: Path) -> list[str]:
        """bwrap's options. Mounting an overlay empties its work folder, so each command gets its own."""
        assert self.layers
        self.layers.mkdir(exist_ok=True)
        sources = (word for folder in lower for word in ("--overlay-src", str(folder)))
        return [*sources, "--overlay", str(upper), tempfile.mkdtemp(dir=self.layers), str(at)]

    def mask(self, workspace: Path, places: Collection[Path]) -> Path:
        """A layer that hides all of the workspace but these places, for one overlay over the whole of it.

        A folder with an overlay of its own is a mount, which `rm -rf` and `make clean` fail to remove.
        """
        assert self.layers
        mask, above = self.layers / "mask", {folder for place in places for folder in place.parents}
        for folder in sorted(above):
            (mask / folder).mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, NotADirectoryError):
                for name in set(os.listdir(workspace / folder)).difference(os.listdir(mask / folder)):
                    if folder / name not in above and folder / name not in places:
                        whiteout(mask / folder / name)
        return mask


def hides_what_is_below(path: Path) -> bool:
    """Of a path in an overlay's upper layer."""
    with suppress(OSError):
        if not stat.S_ISDIR(path.lstat().st_mode):
            return True
        if sys.platform == "linux":
            return os.getxattr(path, _OPAQUE) == b"y"
    return False


def whiteout(path: Path) -> None:
    """An overlay's mark for what is not there."""
    os.mknod(path, stat.S_IFCHR, 0)


def uncover(root: Path, place: Path) -> None:
    """In a used copy, a folder on the way to a shared one may still bear an overlay's mark."""
    for folder in place.parents[:-1]:
        if sys.platform == "linux" and hides_what_is_below(root / folder):
            os.removexattr(root / folder, _OPAQUE)


def copy_layer(source: Path, target: Path) -> None:
    """With its marks: `copytree` takes the extended attributes along."""

    def copy(file: str, to: str) -> None:
        if _is_whiteout(Path(file)):
            whiteout(Path(to))
        elif os.path.isfile(file):
            shutil.copy2(file, to)

    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=copy, dirs_exist_ok=True)


def _is_whiteout(path: Path) -> bool:
    return not path.is_symlink() and path.is_char_device()


def _set_opaque(folder: Path) -> None:
    if sys.platform == "linux":
        os.setxattr(folder, _OPAQUE, b"y")
