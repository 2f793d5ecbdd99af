"""Copying one file's bytes, in as little time and space as the file system allows."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from branchwork.workspace.files.reading import size_in_words

LARGE = 8 * 2**20
LEFT_FREE = 256 * 2**20
"""A large file is not copied into the last of the disk, where the journal must still be written."""

_SMALL = 2**16
"""Sharing the blocks of a smaller file takes longer than copying it."""
_FICLONE = 0x40049409


def copy_file(name: str, source: int, target: str, status: os.stat_result) -> os.stat_result:
    """With its mode and times, so that `make` finds the same work to do. Closes `source`, and raises OSError."""
    with open(source, "rb", buffering=0) as original, open(target, "xb", buffering=0) as file:
        if status.st_size < _SMALL:
            _write(file, original.read())
        elif not _share_blocks(original, file):
            _copy_large(name, original, file, status.st_size)
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    return os.lstat(target)


def _write(file: BinaryIO, data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def _copy_large(name: str, source: BinaryIO, target: BinaryIO, size: int) -> None:
    if size < LARGE:
        _write(target, source.read())
        return
    parts = list(_parts_with_data(source.fileno(), size))
    needed, free = sum(end - start for start, end in parts), shutil.disk_usage(Path(target.name).parent).free
    if needed > max(0, free - LEFT_FREE):
        raise OSError(f"{name} takes {size_in_words(needed)}, and only {size_in_words(free)} is free")
    for start, end in parts:
        source.seek(start)
        target.seek(start)
        for offset in range(start, end, LARGE):
            _write(target, source.read(min(LARGE, end - offset)))
    target.truncate(size)


def _share_blocks(source: BinaryIO, target: BinaryIO) -> bool:
    """On btrfs, XFS and ZFS two files can share their data until one is changed."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.ioctl(target, _FICLONE, source.fileno())
            return True
    return False


def _parts_with_data(file: int, size: int) -> Iterator[tuple[int, int]]:
    """The holes of a sparse file, such as a disk's image, stay holes."""
    end = 0
    try:
        while end < size:
            start = os.lseek(file, end, os.SEEK_DATA)
            end = os.lseek(file, start, os.SEEK_HOLE)
            yield start, end
    except (OSError, AttributeError) as error:
        if getattr(error, "errno", None) != errno.ENXIO:  # That one says that the rest is a hole.
            yield end, size
