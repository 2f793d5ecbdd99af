"""A run's worktree and its branch, as Branchwork handles them from outside the sandbox.

The worktree's own `.git` leads to a stand-in repository, where a model may commit, stash or switch as it likes. Nothing
here reads that. Files go straight into the user's repository, by way of an index that commands cannot reach.
"""

import os
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from branchwork.config.ignore import is_environments_own, is_rebuildable
from branchwork.config.secret_files import is_secret
from branchwork.data_structure.branch import Branch
from branchwork.errors import BranchError
from branchwork.workspace.branches.git import PLACES, Git, nul_ended
from branchwork.workspace.history.sight import out_of_sight
from branchwork.workspace.history.trees import installed_in

INDEX = ".branchwork-index"

_SIGNING_SECONDS = 30
_SUBMODULE = "160000"
_CREATED = "branchwork: created"


class Worktree:
    """Only one process at a time may change it. New files at the `hidden` paths go in no commit."""

    def __init__(self, branch: Branch, hidden: Collection[str] = ()) -> None:
        self.branch, self.root, self.ref = branch, Path(branch.worktree), f"refs/heads/{branch.name}"
        self.stand_in = self.root.parent / ".branchwork-git"
        self._index = self.root.parent / INDEX
        self._private = tuple(f"{path}/" for path in (*branch.private, *hidden))
        self._tracked: dict[PurePosixPath, bool] = {}
        names = {"NAME": branch.user, "EMAIL": branch.email}
        user = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in names.items()}
        self.repository = Git(Path(branch.top), user)

    @cached_property
    def _files(self) -> Git:
        return files_git(self.repository, self.root, self._index)

    def tip(self) -> str:
        """Where the branch is now. Empty if it is gone."""
        return self.repository.commit_of(self.ref)

    def check_out(self, commit: str) -> None:
        """Make the files those of a commit. Of new files, only those that `stage` has seen are removed."""
        self._files("read-tree", "--reset", "-u", commit)

    def go_back(self, commit: str, name: str) -> Path | None:
        """Take out the work that `stage` has seen. What only that work had git ignore would be in the next commit, so
        it moves to a folder beside the worktree, which this gives. What the commit has git ignore stays.
        """
        git, kept, moved = self._files, self._aside(name), False
        staged = set(git.listed("ls-files"))
        git("read-tree", "--reset", commit)
        self.check_out(commit)
        try:
            while strays := self._new_files():
                # A new `.gitignore` goes first, since it may have brought the user's ignored files into view.
                for path in [path for path in strays if PurePosixPath(path).name == ".gitignore"] or strays:
                    if path in staged:
                        (self.root / path).unlink()
                    else:
                        (kept / path).parent.mkdir(parents=True, exist_ok=True)
                        moved = bool((self.root / path).replace(kept / path))
                    with suppress(OSError):
                        os.removedirs((self.root / path).parent)
        except OSError as error:
            raise BranchError(f"cannot move failed work out of {self.root}: {error}") from error
        return kept if moved else None

    def _aside(self, name: str) -> Path:
        return self.root.parent / ".branchwork-set-aside" / name

    def _new_files(self) -> list[str]:
        is_installed = installed_in(self.root, caches=True)

        def is_made(path: str) -> bool:
            """Also in an environment or a cache of any name. `_is_no_work` decides on `node_modules`."""
            return "node_modules/" not in path and (is_installed(path) or is_environments_own(self.root, path))

        return [
            path for path in self.untracked() if not (path.endswith("/") or self._is_no_work(path) or is_made(path))
        ]

    def stage(self, parent: str, only: Collection[str] | None = None) -> str:
        """The tree of the files as they are, or that of `parent` with `only` these paths as they are."""
        git = self._files
        self._index.with_name(f"{INDEX}.lock").unlink(missing_ok=True)  # A kill may have left it.
        git("read-tree", "--reset", parent)
        git.ask("update-index", "-q", "--ignore-submodules", "--refresh")
        changed = git.listed("diff-files", "--name-only", "--ignore-submodules")
        wanted = [path for path in (*changed, *self._new_files()) if only is None or path in only]
        # A file that has become a folder, or a folder a link, has to leave before what takes its place comes in.
        git("update-index", "--force-remove", "-z", "--stdin", given=nul_ended(p for p in wanted if self._is_gone(p)))
        present = nul_ended(path for path in wanted if not self._is_gone(path))
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=present)
        return git("write-tree")

    def untracked(self) -> list[str]:
        """What git does not ignore. A repository within the worktree comes as one path that ends in a slash."""
        return self._files.listed("ls-files", "--others", "--exclude-standard")

    def out_of_reach(self, parent: str) -> list[str]:
        """The folders with work that no commit here can hold: new repositories, and submodules that were changed."""
        nested = [path for path in self.untracked() if path.endswith("/")]
        found = [path for path in nested if not self._is_no_work(f"{path}.git")]
        for path, _, git in self.submodules(parent):
            git.ask("update-index", "-q", "--refresh")
            if (
                not git.folder.is_dir()
                or git("diff-files", "--name-only", "--ignore-submodules")
                or git("ls-files", "-o", "--exclude-standard")
            ):
                found.append(f"{path}/")
        return found

    def move_out(self, parent: str, name: str) -> Path | None:
        """Move what is `out_of_reach` to a folder beside the worktree, and give that. Submodules start anew."""
        kept = self._aside(name)
        try:
            for path in self.out_of_reach(parent):
                if (self.root / path).is_dir() and not (kept / path).exists():
                    (kept / path).parent.mkdir(parents=True, exist_ok=True)
                    (self.root / path).rename(kept / path)
            if kept.exists():
                self.check_out_submodules(parent)
        except OSError as error:
            raise BranchError(f"cannot move failed work out of {self.root}: {error}") from error
        return kept if kept.exists() else None

    def check_out_submodules(self, commit: str) -> None:
        for _, pinned, git in self.submodules(commit):
            git.folder.mkdir(parents=True, exist_ok=True)
            git("read-tree", "--reset", "-u", pinned)

    def submodules(self, commit: str, source: Git | None = None, above: str = "") -> Iterator[tuple[str, str, Git]]:
        """Those that the user has checked out: each one's path, its commit, and git for its files in the worktree."""
        source = source or self.repository
        if not source.ask("ls-tree", commit, ".gitmodules"):
            return
        for entry in source.listed("ls-tree", "-r", commit):
            about, _, name = entry.partition("\t")
            mode, _, pinned = about.split()
            own, path = Git(source.folder / name), above + name
            if mode == _SUBMODULE and (own.folder / ".git").exists() and own.commit_of(pinned):
                index = self._index.with_name(f"{INDEX}-{path.replace('/', '%')}")
                yield path, pinned, files_git(own, self.root / path, index)
                yield from self.submodules(pinned, own, f"{path}/")

    def uncovered(self, parent: str, tree: str, asked: Sequence[str]) -> list[str]:
        """The user's ignored files that a change to a `.gitignore` has let into the tree, of those not `asked` for."""
        if not any(PurePosixPath(path).name == ".gitignore" for path in self.changed(parent, tree)):
            return []
        top = Path(self.branch.top)
        new = self.repository.listed("diff-tree", "-r", "--name-only", "--diff-filter=A", parent, tree)
        return sorted(out_of_sight(top, [path for path in new if os.path.lexists(top / path)], asked))

    def changed(self, before: str, after: str) -> list[str]:
        return self.repository.listed("diff-tree", "-r", "--name-only", before, after)

    def commit(self, tree: str, parent: str, message: str) -> str:
        """A new commit, which is on no branch yet."""
        return self.repository("commit-tree", "--no-gpg-sign", "-p", parent, tree, given=message)

    def signed_commit(self, tree: str, parent: str, message: str) -> tuple[str, str]:
        """The same, signed if the user signs theirs. If that fails, as with a locked key, it also gives the cause."""
        cause = ""
        if self.repository.ask("config", "--type=bool", "commit.gpgsign") == "true":
            try:
                return self.repository(
                    "commit-tree", "-S", "-p", parent, tree, given=message, seconds=_SIGNING_SECONDS
                ), ""
            except BranchError as error:
                cause = str(error)
        return self.commit(tree, parent, message), cause

    def move(self, new: str, old: str, anew: bool = False) -> None:
        """Put the branch at `new`, in one step, if it is still at `old`. With no `old`, it must not exist."""
        self.require_free()
        self.set_ref(self.ref, new, old, _CREATED if anew or not old else "branchwork")

    def set_ref(self, ref: str, new: str, old: str = "", why: str = "branchwork") -> None:
        words, lock = ("update-ref", "-m", why, ref, new, old), Path(self.branch.git_dir, f"{ref}.lock")
        try:
            self.repository(*words)
        except BranchError:
            if not lock.exists():
                raise
            lock.unlink()  # git has waited for it far longer than anyone holds one, so a crash has left it.
            self.repository(*words)

    def was_made_by_a_run(self) -> bool:
        return _CREATED in self.repository.ask("log", "--walk-reflogs", "--format=%gs", self.ref, "--").split("\n")

    def require_free(self) -> None:
        """To move a branch that is checked out would change what that checkout's files are compared with."""
        if where := self.repository("for-each-ref", "--format=%(worktreepath)", self.ref).strip():
            raise BranchError(
                f"the branch {self.branch.name} is checked out in {where}, and a run never changes your checkout; "
                "switch to another branch there, or look at this one with `git switch --detach`"
            )
        store = Path(self.branch.git_dir)
        for name in (*store.glob("rebase-*/head-name"), *store.glob("worktrees/*/rebase-*/head-name")):
            with suppress(OSError):  # `git rebase --abort` would take a new commit off the branch.
                if os.fsdecode(name.read_bytes()).strip() == self.ref:
                    raise BranchError(f"the branch {self.branch.name} is being rebased; finish or abort that first")

    def take_in(self, old: str, new: str) -> None:
        """Bring in what someone else has put on the branch. Work that is not yet committed stays."""
        self.stage(old)
        try:
            self._files("read-tree", "-m", "-u", old, new)
        except BranchError as error:
            raise BranchError(
                f"the branch {self.branch.name} has new commits that clash with uncommitted work in {self.root} "
                f"({error}); keep them on another branch, and put this one back at {old[:12]}"
            ) from error

    def _is_no_work(self, path: str) -> bool:
        """Installed packages, caches and the user's own secrets stay out, whatever has become of `.gitignore`."""
        new = PurePosixPath(path)
        is_users_secret = is_secret(new.name) and Path(self.branch.top, path).exists()
        made = [folder for folder in new.parents if is_rebuildable(folder.name)]
        is_made = bool(made) and not (all(each.name == "node_modules" for each in made) and self._is_tracked(made[-1]))
        return is_users_secret or f"{path}/".startswith(self._private) or is_made

    def _is_tracked(self, folder: PurePosixPath) -> bool:
        """Some repositories, such as those of GitHub Actions, commit their packages, and need the new ones too."""
        if folder not in self._tracked:
            self._tracked[folder] = bool(self.repository.ask("rev-parse", "--verify", f"{self.branch.base}:{folder}"))
        return self._tracked[folder]

    def _is_gone(self, path: str) -> bool:
        place = self.root / path
        beyond_link = any((self.root / above).is_symlink() for above in PurePosixPath(path).parents)
        return beyond_link or not (place.is_symlink() or place.is_file())


def files_git(repository: Git, root: Path, index: Path) -> Git:
    """git for the files at `root`, with the objects and the settings of the user's repository."""
    # A filter such as LFS may name a script, and must then run the user's own.
    elsewhere = f"cd {shlex.quote(str(repository.folder))} && unset {' '.join(PLACES)} && ".replace("%", "%%")
    filters = repository.ask("config", "-z", "--get-regexp", r"^filter\..*\.(clean|smudge|process)$").split("\0")
    named = (entry.partition("\n") for entry in filters)
    moved = (f"{key}={elsewhere}{command}" for key, _, command in named if command)
    places = {"GIT_DIR": repository("rev-parse", "--absolute-git-dir"), "GIT_WORK_TREE": root, "GIT_INDEX_FILE": index}
    return Git(root, {name: str(place) for name, place in places.items()}, (*repository.settings, *moved))
