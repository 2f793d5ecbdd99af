"""Giving a worktree its own copy of what git ignores, such as installed packages, with no way back to the originals."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from branchwork.config.ignore import is_environment, is_rebuildable

MOST_BYTES = 2**30
"""Of one ignored file or folder, unless it holds installed packages."""

_LARGEST_SCRIPT = 1_000_000
# The files in which installers write down where the project is.
_NAMES_THE_PLACE = re.compile(
    r"/(bin|Scripts|\.bin)/[^/]+$|\.(pth|egg-link)$|/(pyvenv\.cfg|direct_url\.json|_[^/]*editable[^/]*\.py)$"
)
_FICLONE = 0x40049409


def bring_along(things: Iterable[str], source: Path, worktree: Path) -> list[str]:
    """Copy these paths of `source`, apart from caches. Gives those that were left out, each with the reason."""
    left_out: list[str] = []
    for thing in things:
        old, new = source / thing, worktree / thing
        if _is_cache(old) or new.parent.resolve() != new.parent or not os.path.lexists(old):
            continue
        if _holds_packages(source, thing):
            # A link to packages that lie elsewhere would let an install change them.
            _copy(old if old.resolve().is_relative_to(source) else old.resolve(), new, source, worktree, left_out)
        elif _is_too_large(old):
            left_out.append(f"{thing} is over {MOST_BYTES // 2**30} GiB")
        else:
            _copy(old, new, source, worktree, left_out)
    return left_out


def relocate(file: Path, old: Path, new: Path) -> None:
    """Have a script or a path file name the folder `new` wherever it named `old`."""
    status = file.stat()
    if status.st_size > _LARGEST_SCRIPT or b"\0" in (text := file.read_bytes()):
        return
    place = re.compile(rb"(?<![\w.-])" + re.escape(os.fsencode(old)) + rb"(?![\w.-])")
    if (moved := place.sub(lambda _: os.fsencode(new), text)) == text:
        return
    first, _, rest = moved.partition(b"\n")
    if b" " in os.fsencode(new) and re.fullmatch(rb"#!%s/\S*python[\d.]*" % re.escape(os.fsencode(new)), first):
        # A first line cannot hold a path with a space, as macOS's data folder has. This is how pip writes one.
        moved = b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)
    file.chmod(status.st_mode | stat.S_IWUSR)
    file.write_bytes(moved)


def _holds_packages(source: Path, thing: str) -> bool:
    folder = source / thing
    return is_rebuildable(folder.name) or is_environment(folder) or os.path.exists(folder / "conda-meta")


def _is_cache(folder: Path) -> bool:
    tagged = os.path.exists(folder / "CACHEDIR.TAG") and not os.path.exists(folder / "pyvenv.cfg")
    return tagged or folder.name == "__pycache__"


def _is_too_large(path: Path) -> bool:
    total = 0
    below = () if path.is_symlink() else os.walk(path)
    for folder, _, names in [(str(path.parent), [], [path.name])] if path.is_file() else below:
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
        if total > MOST_BYTES:
            return True
    return False


def _copy(start: Path, target: Path, source: Path, worktree: Path, left_out: list[str]) -> None:
    """The user may be at work in these files. What the worktree has already stays."""
    target.parent.mkdir(parents=True, exist_ok=True)
    pending = [(start, target)]
    while pending:
        old, new = pending.pop()
        try:
            mode = old.lstat().st_mode
            if stat.S_ISDIR(mode) and old.name != "__pycache__" and not new.is_symlink():
                new.mkdir(mode=stat.S_IMODE(mode) | stat.S_IRWXU, exist_ok=True)
                pending += ((old / name, new / name) for name in os.listdir(old))
            elif os.path.lexists(new) or old.name == ".git":  # Such a file leads to one of the user's repositories.
                continue
            elif stat.S_ISLNK(mode):
                new.symlink_to(_link_for(old, start, source, worktree))
            elif stat.S_ISREG(mode):
                _copy_file(old, new)
                if _NAMES_THE_PLACE.search(new.as_posix()):
                    relocate(new, source, worktree)
                    if not start.is_relative_to(source):
                        relocate(new, start, target)
        except (FileNotFoundError, FileExistsError):
            continue
        except PermissionError:
            left_out.append(f"{old} cannot be read")


def _link_for(link: Path, start: Path, source: Path, worktree: Path) -> str | Path:
    """What led into the user's files leads into the worktree's, and what led elsewhere still does."""
    text = os.readlink(link)
    leads_to = Path(os.path.normpath(link.parent / text))
    if not os.path.isabs(text) and leads_to.is_relative_to(source if start.is_relative_to(source) else start):
        return text
    for place in (leads_to, Path(os.path.realpath(leads_to))):
        if place.is_relative_to(source):
            return worktree / place.relative_to(source)
    return leads_to


def _copy_file(old: Path, new: Path) -> None:
    """Never a hard link, which a write would go through. Where the file system can, the two share their blocks."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError), open(old, "rb") as original, open(new, "wb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
            return shutil.copystat(old, new)
    shutil.copy2(old, new)
    return None
