"""A restore before it is made, and what came of it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain

from branchwork.data_structure.text import encodable
from branchwork.workspace.history.git_recovery import Rescue
from branchwork.workspace.history.merging import Conflict
from branchwork.workspace.history.state import Changes, State, changes


@dataclass(frozen=True)
class Rewind:
    """A restore that is worked out, but not made yet. `saved` is a snapshot of `present`."""

    saved: str
    present: State
    target: State
    history: Rescue
    conflicts: tuple[Conflict, ...] = ()
    gone: Collection[str] = ()
    """What was removed and is never kept, such as `node_modules`."""
    made: Collection[str] = ()
    """What is new and is never kept, so that it cannot be removed."""
    by_hand: Collection[str] = ()
    """Files that had a conflict, and stay as a person has since left them."""

    @property
    def changes(self) -> Changes:
        return changes(self.present, self.target)

    def sparing(self, paths: Collection[str]) -> "Rewind":
        """The same, but these files stay as they are. A name that is no text may be given as `Changes` has it."""
        present, target = self.present, self.target
        paths = {path for path in chain(present.files, target.files) if path in paths or encodable(path) in paths}
        files = {path: kept for path, kept in target.files.items() if path not in paths}
        files |= {path: present.files[path] for path in paths if path in present.files}
        return replace(self, target=replace(target, files=files))

    @property
    def is_idle(self) -> bool:
        return not self.changes and self.present.folders == self.target.folders and not self.history.restored


@dataclass(frozen=True)
class Harm:
    """What some work changed. There is no copy of what is `lost`, and `history` is what it took from repositories."""

    changes: Changes
    lost: tuple[str, ...]
    history: tuple[str, ...]


@dataclass(frozen=True)
class Restored:
    """`saved` is the snapshot that undoes the restore, and `changes` is what it did.

    It had no copy of what is in `not_kept`, and could not write what is in `failed`.
    `history` says what it brought back in repositories, and `staying` what it left in them.
    """

    saved: str
    changes: Changes
    not_kept: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    staying: tuple[str, ...] = ()
