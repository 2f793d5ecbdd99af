"""What is staged in a git repository. The index's bytes cannot tell, since even `git status` rewrites them."""

import os
from collections.abc import Mapping

from branchwork.workspace.history.git import Git
from branchwork.workspace.history.state import Kept


def staged(git: Git, index: bytes) -> dict[str, Kept] | None:
    """An index's entries, with no sizes. None if it cannot be read, or holds a conflict."""
    if not index:
        return {}
    try:
        with git.scratch() as folder:
            (folder / "index").write_bytes(index)
            listed = git.using(GIT_INDEX_FILE=folder / "index").run("ls-files", "--stage", "-z")
    except OSError:
        return None
    entries = {}
    for entry in filter(None, os.fsdecode(listed).split("\0")):
        about, _, path = entry.partition("\t")
        mode, blob, stage = about.split()
        if stage != "0":
            return None
        entries[path] = Kept(blob, int(mode, 8), 0)
    return entries


def stage(git: Git, edits: Mapping[str, Kept | None]) -> None:
    """Change the index that `git` uses. None removes an entry."""
    lines = (
        b"%o %b\t%b\0" % (kept.mode if kept else 0, kept.blob.encode() if kept else b"0" * 40, os.fsencode(path))
        for path, kept in sorted(edits.items(), key=lambda edit: edit[1] is not None)
    )
    git.run("update-index", "-z", "--index-info", given=b"".join(lines))
