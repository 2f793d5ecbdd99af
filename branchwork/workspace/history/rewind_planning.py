"""Working out a restore from snapshots, and what a stretch of work has destroyed. No file of the workspace changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from branchwork.workspace.history.git_recovery import Rescue
from branchwork.workspace.history.oversized import Oversized
from branchwork.workspace.history.repository import Surroundings
from branchwork.workspace.history.rewind import Harm, Rewind
from branchwork.workspace.history.state import State, changes, compare, history_root, names, vanished
from branchwork.workspace.history.store import Store
from branchwork.workspace.history.unwinding import net, take_back


@dataclass(frozen=True)
class RewindPlanner:
    """`saved` is a snapshot of the workspace as it is now, and `states` are those around each stretch of work."""

    root: Path
    store: Store
    surroundings: Surroundings

    def harm(self, states: list[tuple[State, State]], oversized: Oversized) -> Harm:
        old, new, _ = net(self.store, states)
        found, rescue = changes(old, new), self._rescue(new, states)
        gone = {path for span in states for path in vanished(*span)} - new.ignored
        found = replace(found, deleted=names([*found.deleted, *(f"{path}/" for path in gone)]))
        unkept = old.skipped.keys() & chain(*compare(old, new))
        unkept = {path for path in unkept if not oversized.removed(path, old.skipped[path])}
        lost = unkept | (gone - rescue.missing.folders.keys()) | {*rescue.lost}
        return Harm(found, names(lost), names(set(rescue.restored)))

    def restore(self, saved: str, id: str, only: Collection[str] | None, shared: tuple[str, ...]) -> Rewind:
        present, target = self.store.load(saved), self.store.load(id)
        if only is not None:
            files = {path: kept for path, kept in present.files.items() if path not in only}
            files |= {path: target.files[path] for path in only if path in target.files}
            target = replace(target, files=files, folders=present.folders)
        return Rewind(saved, present, target.without(shared), self._rescue(present, []))

    def revert(self, saved: str, id: str, later: Sequence[tuple[str, str]]) -> Rewind:
        target, present = self.store.load(id), self.store.load(saved)
        target = replace(target, files={**target.files}, skipped={**target.skipped}, watched={*target.watched})
        for path, snapshot in later:
            if target.hidden_by(path) or path in target.skipped:
                target.watched.add(path)
                target.skipped.pop(path, None)
                if kept := self.store.load(snapshot).files.get(path):
                    target.files[path] = kept
        rescue = self._rescue(present, [(target, present)])
        return Rewind(saved, present, target, rescue, gone=vanished(target, present))

    def undo(self, saved: str, states: list[tuple[State, State]], refused: dict[str, str]) -> Rewind:
        present = self.store.load(saved)
        target, conflicts, by_hand = take_back(self.store, present, states, refused)
        gone = {path for span in states for path in vanished(*span)} - present.ignored
        made = {path for old, new in states for path in vanished(new, old) if not history_root(path)}
        rescue = self._rescue(present, states)
        return Rewind(saved, present, target, rescue, tuple(conflicts), gone, made & present.ignored, by_hand)

    def _rescue(self, present: State, states: list[tuple[State, State]]) -> Rescue:
        rescue = Rescue(self.root, self.store, present.history or State())
        for before, after in reversed(states):
            # The first release kept no history, and noted only that it was there.
            if before.history or not before.ignored & (after.history or State()).folders.keys():
                rescue.add(before.history or State(), after.history or State())
            if (
                before.outer_refs
                and before.outer_refs != after.outer_refs
                and (outer := self.surroundings.outer_store())
            ):
                rescue.add_outer(outer, before.outer_refs, after.outer_refs, present.outer_refs)
        return rescue
