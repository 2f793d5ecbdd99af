"""The files as they were before a change in a git repository, its submodules and the repositories nested in it."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from branchwork.errors import BranchError
from branchwork.workspace.branches.git import Git, nul_ended
from branchwork.workspace.history.state import above
from branchwork.workspace.history.trees import remove_tree

_SUBMODULE = "160000"


@dataclass
class Before:
    """Paths are relative to the workspace. Git works on indexes in `scratch`, so the user's are only read."""

    scratch: Path
    changed: set[str] = field(default_factory=set)
    """The files that git counts as changed, new or deleted."""
    untracked: set[str] = field(default_factory=set)
    old: dict[str, Path] = field(default_factory=dict)
    """Where the earlier version of each is."""
    missing: list[str] = field(default_factory=list)
    """A clause on each repository whose change is not here."""

    def read(self, git: Git, commit: str | None, prefix: str = "") -> None:
        """With no commit, all is new. Raises BranchError or OSError."""
        place, tree = Path(tempfile.mkdtemp(dir=self.scratch)), commit or git("hash-object", "-t", "tree", "--stdin")
        with suppress(FileNotFoundError):
            shutil.copy2(git.folder / git("rev-parse", "--git-path", "index"), place / "index")
        own = replace(git, variables={**git.variables, "GIT_INDEX_FILE": str(place / "index")})
        (files, pinned), (now, recorded) = _entries(git, "ls-tree", "-r", tree), _entries(own, "ls-files", "--stage")
        others = own.listed("ls-files", "--others", "--exclude-standard")
        sparse = {each[2:] for each in own.listed("ls-files", "-t") if each.startswith("S ")}
        differ = ("--name-only", "--relative", "--no-renames", "--ignore-submodules", tree, "--")
        comparing = replace(own, settings=(*own.settings, "diff.autoRefreshIndex=true"))
        changed = {*comparing.listed("diff", *differ), *(files.keys() ^ now.keys())} & {*files, *now}
        self.changed.update(prefix + path for path in changed)
        self.untracked.update(prefix + path for path in others if not path.endswith("/"))
        if wanted := [path for path in changed & files.keys() if path not in sparse or (git.folder / path).exists()]:
            own("read-tree", tree)
            own("checkout-index", f"--prefix={place}/files/", "-z", "--stdin", given=nul_ended(wanted))
            folder = place / "files" / git("rev-parse", "--show-prefix")
            for path in wanted:
                self.old[prefix + path] = folder / path
                _make_alike(git, path, files[path], folder / path)
        for path in sorted({*pinned, *recorded, *(each[:-1] for each in others if each.endswith("/"))}):
            try:
                self._read_inner(git, path, pinned.get(path), recorded.get(path), prefix + path)
            except BranchError as error:
                self.missing.append(f"the repository in {prefix}{path} cannot be read ({error})")

    def _read_inner(self, outer: Git, path: str, pinned: str | None, recorded: str | None, name: str) -> None:
        """A submodule was `pinned` at one commit, and the change has `recorded` one. Other repositories have none."""
        git = Git(outer.folder / path)
        is_here = (git.folder / ".git").exists() and git.folder.resolve() == outer.folder.resolve() / path
        if is_here and not (pinned or recorded):
            git = _running_nothing(git)
            self.read(git, git.commit_of("HEAD"), f"{name}/")
        elif is_here:
            head, start = git.commit_of("HEAD"), pinned and git.commit_of(pinned)
            if recorded and recorded not in (pinned, head):
                self.missing.append(
                    f"the submodule {name} is not at the commit {recorded[:12]} that the change records"
                )
            if pinned and not start:
                self.missing.append(f"the submodule {name} lacks its earlier commit {pinned[:12]}; fetch its history")
            self.read(git, pinned and (start or head), f"{name}/")
        elif recorded and recorded != pinned:
            self.missing.append(f"the submodule {name} is not checked out; run `git submodule update --init`")
        elif pinned and not recorded:
            self._read_removed(outer, pinned, name)

    def _read_removed(self, outer: Git, pinned: str, name: str) -> None:
        """Git keeps the history of a submodule that was once checked out."""
        empty = tempfile.mkdtemp(dir=self.scratch)
        for objects in (outer.folder / outer("rev-parse", "--git-path", "modules")).glob("**/objects"):
            git = Git(Path(empty), {"GIT_DIR": str(objects.parent), "GIT_WORK_TREE": empty})
            if git.commit_of(pinned):
                self.read(git, pinned, f"{name}/")
                return
        self.missing.append(f"the submodule {name} is removed, and what it held is not here")

    def put_back(self, copy: Path) -> None:
        """Links are not followed, since one may lead to a folder that the copy shares with the workspace."""

        def is_in_place(path: str) -> bool:
            return not any((copy / folder).is_symlink() for folder in above(path))

        for path in filter(is_in_place, self.changed | self.untracked):
            with suppress(OSError):  # It is deleted already, or its folder holds more.
                (copy / path).unlink()
                for folder in above(path):
                    (copy / folder).rmdir()
        for path in filter(is_in_place, self.old):
            remove_tree(copy / path)
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.old[path], copy / path)


def _entries(git: Git, command: str, *words: str) -> tuple[dict[str, str], dict[str, str]]:
    """The files and the submodules of a tree or an index, each with its object."""
    files, submodules = dict[str, str](), dict[str, str]()
    for entry in git.listed(command, *words):
        about, _, path = entry.partition("\t")
        (submodules if about.startswith(_SUBMODULE) else files)[path] = max(about.split(), key=len)
    return files, submodules


def _make_alike(git: Git, path: str, blob: str, old: Path) -> None:
    """Give the old file the present one's rights and line ends, as far as git sees no change in that."""
    new = git.folder / path
    if not all(each.is_file() and not each.is_symlink() for each in (old, new)):
        return
    text, end = old.read_bytes(), b"\r\n" if b"\r\n" in new.read_bytes() else b"\n"
    alike = text.replace(b"\r\n", b"\n").replace(b"\n", end)
    if alike != text and git("hash-object", f"--path={path}", "--stdin", given=os.fsdecode(alike)) == blob:
        old.write_bytes(alike)
    if not (new.stat().st_mode ^ old.stat().st_mode) & stat.S_IXUSR:
        shutil.copymode(new, old)


def _running_nothing(git: Git) -> Git:
    """The user's own git never enters a repository that is no submodule, so its settings may be anyone's."""
    filters = filter(None, git.ask("config", "-z", "--name-only", "--get-regexp", r"^filter\.").split("\0"))
    variables = {"GIT_ALLOW_PROTOCOL": "", "GIT_WORK_TREE": str(git.folder), "GIT_CONFIG_COUNT": "0"}
    for number, key in enumerate(filters):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    return replace(git, variables=variables)
