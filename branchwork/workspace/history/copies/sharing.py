"""What a copy did in the folders that it shares with the workspace.

Under an overlay, the copy's own folder holds what was written, and marks for what was removed. Where no sandbox can
mount one, a link stands in for each entry. To a command such a link is the file itself, so moving or removing it must
come to moving or removing the file.
"""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from branchwork.config import disk
from branchwork.workspace.history.copies.cloning import source_of
from branchwork.workspace.history.copies.notes import Notes
from branchwork.workspace.history.copies.stamps import (
    UNLIKE_ANY,
    Stamp,
    Stamps,
    changes_in,
    entries,
    is_folder,
    stamp_at,
)
from branchwork.workspace.history.state import State
from branchwork.workspace.history.trees import remove_tree
from branchwork.workspace.sandbox.standin import StandIn, hides_what_is_below


def following(stand_in: StandIn, real: Path) -> StandIn:
    """The copy with the shared folders of the workspace `real`, which may have been moved since it was made."""
    for path in stand_in.shared:
        for link in (stand_in.root / path).glob("*"):
            entry = source_of(path) / link.name
            if link.is_symlink() and not link.exists() and os.readlink(link).endswith(f"{os.sep}{entry}"):
                disk.replace_with_link(link, str(real / entry))
    return replace(stand_in, shared={path: real / source_of(path) for path in stand_in.shared})


def stamps_with_shared(notes: Notes, real: Path, base: State) -> Stamps:
    """The stamps by which to merge a copy: as if all that it changed in shared folders had been copied."""
    stamps = _settle_links(notes.stand_in, real, notes.stamps())
    for place in notes.stand_in.layered:
        for path, stamp in _covered(notes.stand_in, real, place.as_posix()).items():
            if is_folder(stamp):
                stamps.setdefault(path, (stamp, stamp))
            elif stamp[4] < notes.began_ns or base.skipped.get(path) == stamp[1:3]:
                stamps[path] = stamp, UNLIKE_ANY
            elif path in base.files:
                stamps[path] = (stamp[0], *UNLIKE_ANY[1:]), UNLIKE_ANY
    return stamps


def _covered(stand_in: StandIn, real: Path, place: str) -> dict[str, Stamp]:
    """The workspace's entries in a shared folder that the copy has replaced or removed."""
    if stand_in.covers(Path(place)):
        return dict(entries(real, f"{place}/"))
    found = {}
    for folder, folders, files in os.walk(stand_in.root / place):
        for name in (*folders, *files):
            path = Path(folder, name).relative_to(stand_in.root).as_posix()
            if stamp := stamp_at(real, path):
                found[path] = stamp
                if is_folder(stamp) and hides_what_is_below(stand_in.root / path):
                    found.update(entries(real, f"{path}/"))
    return found


def _settle_links(stand_in: StandIn, real: Path, stamps: Stamps) -> Stamps:
    """Give each link that was moved or copied its content. Returns the stamps by which to merge the copy."""
    root, settled = stand_in.root, dict(stamps)
    within = tuple(f"{path.as_posix()}/" for path in stand_in.shared if path == source_of(path))
    links = {str(real / path) for path in stamps if path.startswith(within)}
    for path, stamp in changes_in(root, stamps).items() if links else ():
        target = os.readlink(root / path) if stamp and stat.S_ISLNK(stamp[0]) else ""
        if stamp and target == str(real / path) and target in links:
            settled[path] = stamps[path][0], stamp
            continue
        if target in links and os.path.lexists(target):
            _fill(root / path, Path(target), root.with_name(f"{root.name}.draft"))
        if str(real / path) in links and is_folder(stamps[path][0]) and (real / path).is_dir():
            settled |= {name: (each, UNLIKE_ANY) for name, each in entries(real, f"{path}/")}
    return settled


def _fill(link: Path, source: Path, draft: Path) -> None:
    remove_tree(draft)
    draft.mkdir()
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, draft / link.name, symlinks=True)
        link.unlink()
    else:
        shutil.copy2(source, draft / link.name, follow_symlinks=False)
    os.replace(draft / link.name, link)
