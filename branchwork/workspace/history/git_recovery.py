"""Bringing back version history that was destroyed. It only adds to a repository: no commit or branch is taken away."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from branchwork.workspace.history.git import Git
from branchwork.workspace.history.repository import refs_in
from branchwork.workspace.history.staging import staged
from branchwork.workspace.history.state import Kept, State, history_root
from branchwork.workspace.history.store import Store

_OBJECT = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]+|pack/pack-\w+\.(pack|idx))|lfs/objects/.*")


@dataclass
class Rescue:
    """`missing` is what to add to the `present` history, `restored` says so in words, and `staying` is not undone."""

    root: Path
    store: Store
    present: State
    missing: State = field(default_factory=State)
    restored: list[str] = field(default_factory=list)
    staying: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """The refs whose commits are gone."""

    def add(self, before: State, after: State) -> None:
        """Take in what happened between two snapshots' histories."""
        old, new = _repositories(before), _repositories(after)
        self.staying += [f"the new repository {each}" for each in sorted(new - old)]
        for repository in sorted(old - _repositories(self.missing)):
            if repository not in _repositories(self.present):
                if repository not in new:
                    self._bring_back(repository, before, [*before.files, *before.folders])
            elif repository.endswith(".git"):
                removed = before.files.keys() - after.files.keys()
                objects = [path for path in removed if _OBJECT.fullmatch(path[len(repository) + 1 :])]
                if objects and not self._were_repacked(repository, before, objects):
                    self._bring_back(repository, before, objects)
                self._refs(repository, *(self._read_refs(repository, each) for each in (before, after, self.present)))
                self._index(repository, before, after)

    def _bring_back(self, repository: str, before: State, paths: list[str]) -> None:
        wanted = [path for path in paths if history_root(path) == repository and path not in self.present.files]
        self.missing.files |= {path: before.files[path] for path in wanted if path in before.files}
        self.missing.folders |= {path: before.folders[path] for path in wanted if path in before.folders}
        if wanted:
            self.restored.append(f"the history in {repository}")

    def add_outer(self, store: Path, before: dict[str, str], after: dict[str, str], now: dict[str, str]) -> None:
        """The same for the refs of a repository outside the workspace, whose objects no snapshot holds."""
        repository = store.as_posix()
        for ref in sorted(ref for ref, old in before.items() if old not in (after.get(ref), now.get(ref))):
            if not before[ref].startswith("ref: ") and not self._leads_to(repository, before[ref], before[ref]):
                self.lost.append(f"{ref.removeprefix('refs/heads/')} in {repository}")
                before = {name: old for name, old in before.items() if name != ref}
        self._refs(repository, before, after, now)

    def _refs(self, repository: str, before: dict[str, str], after: dict[str, str], now: dict[str, str]) -> None:
        for ref in sorted(before.keys() | after.keys()):
            old, new, name = before.get(ref), after.get(ref), ref.removeprefix("refs/heads/")
            if old == new or old == now.get(ref):
                continue
            if old and ref not in now:
                self._add_ref(repository, ref, old)
                continue
            was = f", and was at {_short(old)}" if old else ""
            self.staying.append(f"{name} in {repository} went to {_short(new) if new else 'nothing'}{was}")
            if old and ref != "HEAD" and not old.startswith("ref: ") and not self._leads_to(repository, old, now[ref]):
                rescued = f"{ref}-before-{_short(old)}"
                if rescued not in now:
                    self._add_ref(repository, rescued, old)

    def _index(self, repository: str, before: State, after: State) -> None:
        old, *later = (self._read(f"{repository}/index", state) for state in (before, after, self.present))
        if old in later:
            return
        was, *since = (staged(self.store.git, index) for index in (old, *later))
        if was is None or was not in since:
            self.staying.append(f"what is staged in {repository} has changed")

    def _add_ref(self, repository: str, ref: str, commit: str) -> None:
        if (path := f"{repository}/{ref}") not in self.present.files and ".." not in ref:
            self.missing.files[path] = Kept(self.store.hold(f"{commit}\n".encode()), 0o100644, len(commit) + 1)
            self.restored.append(f"{ref.removeprefix('refs/heads/')} in {repository}, at {_short(commit)}")

    def _read(self, path: str, state: State) -> bytes:
        return self.store.read(state.files[path].blob) if path in state.files else b""

    def _read_refs(self, repository: str, state: State) -> dict[str, str]:
        loose = [path[len(repository) + 1 :] for path in state.files if path.startswith(f"{repository}/refs/")]
        return refs_in(["HEAD", *loose], lambda name: self._read(f"{repository}/{name}", state))

    def _were_repacked(self, repository: str, before: State, removed: list[str]) -> bool:
        """Whether the repository still has all that these files held, as after `git gc`."""
        git, ids = self._objects_of(repository), list[bytes]()
        try:
            for path in removed:
                if "/objects/pack/" not in path:
                    ids.append("".join(path.split("/")[-2:]).encode())
                elif path.endswith(".pack"):
                    index = self._read(f"{path.removesuffix('.pack')}.idx", before)
                    ids += git.run("show-index", given=index).split()[1::3]
                elif f"{path.removesuffix('.idx')}.pack" not in removed:
                    return False
            return b" missing" not in git.run("cat-file", "--batch-check", "--buffer", given=b"\n".join(ids))
        except OSError:
            return False

    def _leads_to(self, repository: str, old: str, new: str) -> bool:
        """Whether the commit `old` is still in the history of `new`."""
        try:
            self._objects_of(repository).run("merge-base", "--is-ancestor", "--end-of-options", old, new)
        except OSError:
            return False
        return True

    def _objects_of(self, repository: str) -> Git:
        """Only its objects are read, and no settings."""
        return self.store.git.using(GIT_OBJECT_DIRECTORY=self.root / repository / "objects")


def _repositories(history: State) -> set[str]:
    """Git does not know a folder without its HEAD for a repository."""
    roots = {path for path in history.folders if history_root(path) == path}
    return {root for root in roots if not root.endswith(".git") or f"{root}/HEAD" in history.files}


def _short(value: str) -> str:
    return value.removeprefix("ref: refs/heads/") if value.startswith("ref: ") else value[:10]
