"""Making a run's worktree from the user's repository."""

import os
import re
import shutil
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from branchwork.config.ignore import is_environment, is_rebuildable
from branchwork.data_structure.branch import Branch
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchError
from branchwork.workspace.branches.git import Git
from branchwork.workspace.branches.hooks import pre_commit_home
from branchwork.workspace.branches.ignored import bring_along, relocate
from branchwork.workspace.branches.worktree import INDEX, Worktree, files_git

LONGEST_NAME = 200

_NAMED = 5
_SHAPING_FILES = (
    *("core.autocrlf", "core.eol", "core.filemode"),
    *("filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required"),
)
_IDENTITY = re.compile(r"(.*) <(.*)> \d+ \S+")


def plan_branch(name: str, checkout: Path, place: Path, start: str = "") -> Branch:
    """Nothing is written yet. It starts from its own tip if it exists, and otherwise from `start`, or else HEAD."""
    git = Git(checkout)
    try:
        top = Path(git("rev-parse", "--show-toplevel")).resolve()
    except BranchError as error:
        raise BranchError(f"--branch needs a git repository, and {checkout} is in none: {error}") from error
    git = Git(top)
    # git reads @{-1} as the name of another branch.
    if len(name) > LONGEST_NAME or name == "@" or not name or git.ask("check-ref-format", "--branch", name) != name:
        raise BranchError(f"--branch {one_line(name, 60)!r} is no name for a branch; write it like fix/dates")
    if not (base := git.commit_of(f"refs/heads/{name}") or git.commit_of(start or "HEAD")):
        raise BranchError(f"--branch starts from a commit, and {top} has none yet; commit your files first")
    if not (user := _IDENTITY.fullmatch(git.ask("var", "GIT_AUTHOR_IDENT"))):
        raise BranchError("git does not know whose name to commit under; set user.name and user.email with git config")
    git_dir = (top / git("rev-parse", "--git-common-dir")).resolve()
    borrowed = re.findall(r"^alternate: (.*)", git("-c", "core.quotePath=false", "count-objects", "-v"), re.MULTILINE)
    hooks = _hooks_of(top, git_dir)
    large_files = git_dir.glob("lfs/objects")  # Git LFS looks beside the objects that a repository borrows.
    return Branch(
        name=name,
        base=base,
        onto=git.ask("symbolic-ref", "--short", "--quiet", "HEAD"),
        checkout=str(checkout),
        top=str(top),
        git_dir=str(git_dir),
        worktree=str(place / top.name),
        user=user[1],
        email=user[2],
        hooks=hooks.relative_to(top).as_posix()
        if hooks.is_relative_to(top) and not hooks.is_relative_to(git_dir)
        else "",
        readable=(str(git_dir / "objects"), *borrowed, *map(str, (*large_files, *pre_commit_home(top)))),
    )


def make_worktree(branch: Branch, source: Path, also: Collection[str], notify: Callable[[str], None]) -> Branch:
    """Check out its base, with the ignored things of the working tree `source` and its untracked paths `also`."""
    worktree, top = Worktree(branch), Path(branch.top)
    try:
        worktree.root.parent.mkdir(mode=0o700, parents=True)
        _make_stand_in(worktree)
        worktree.check_out(branch.base)
        worktree.check_out_submodules(branch.base)
        Git(worktree.root)("read-tree", branch.base)
        loose_hooks = branch.hooks and not worktree.repository.ask("ls-tree", branch.base, branch.hooks)
        things = [*_ignored(worktree, source), *also, *([branch.hooks] if loose_hooks else [])]
        for left_out in bring_along(things, source, worktree.root):
            notify(f"Not copied to the worktree: {left_out}")
    except OSError as error:
        raise BranchError(f"cannot make a worktree of {top} in {worktree.root}: {error}") from error
    private = (path.rstrip("/") for path in worktree.untracked())
    within = {thing.rstrip("/") for thing in things}
    found = (next((each for each in (path, *map(str, Path(path).parents)) if each in within), path) for path in private)
    return branch.model_copy(update={"private": tuple(dict.fromkeys(found))})


def uncommitted(branch: Branch) -> str:
    """Some of the user's changes that the worktree lacks, in words. Empty if there are none."""
    top = Path(branch.top)
    paths = [path for _, path in _status(Git(top)) if not _is_installed(top, path)]
    more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
    return one_line(", ".join(paths[:_NAMED]), 500) + more


def _status(git: Git, *options: str) -> list[tuple[str, str]]:
    entries = git.listed("status", "--porcelain", "--no-renames", "--untracked-files=normal", *options)
    return [(entry[:2], entry[3:]) for entry in entries]


def _ignored(worktree: Worktree, source: Path) -> list[str]:
    """With installed packages that nobody has told git to ignore."""
    git = worktree.repository
    if source != git.folder:  # An earlier run's worktree, whose own .git is not to be trusted.
        git = files_git(git, source, source.parent / INDEX)
    listed = _status(git, "--ignored", "--ignore-submodules")
    return [path for state, path in listed if state == "!!" or (state == "??" and _is_installed(source, path))]


def _is_installed(root: Path, path: str) -> bool:
    return path.endswith("/") and (is_rebuildable(Path(path).name) or is_environment(root / path))


def _hooks_of(top: Path, git_dir: Path) -> Path:
    named = replace(Git(top), settings=()).ask("config", "--type=path", "core.hooksPath")
    return Path(os.path.normpath(top / named)) if named else git_dir / "hooks"


def _make_stand_in(worktree: Worktree) -> None:
    """It borrows the user's objects, and has a copy of their refs and hooks. It has no remote to push to."""
    branch, users, folder = worktree.branch, worktree.repository, worktree.stand_in
    top, git_dir, git = Path(branch.top), Path(branch.git_dir), Git(folder, {"GIT_DIR": str(folder)})
    folder.mkdir()
    git("init", "--quiet", "--bare", "--template=", f"--object-format={users('rev-parse', '--show-object-format')}")
    (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{git_dir / 'objects'}\n"))
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (git_dir / name).is_file():
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(git_dir / name, folder / name)
    refs = users("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
    (folder / "packed-refs").write_bytes(os.fsencode(f"{refs}\n" if refs else ""))
    settings = {"user.name": branch.user, "user.email": branch.email, "core.hooksPath": branch.hooks, "gc.auto": "0"}
    settings |= {name: users.ask("config", name) for name in _SHAPING_FILES}
    for name, value in settings.items():
        if value:
            git("config", name, value)
    git("symbolic-ref", "HEAD", "refs/heads/branchwork-unused")
    git("worktree", "add", "--quiet", "--no-checkout", "-B", branch.name, str(worktree.root), branch.base)
    (folder / "hooks").mkdir(exist_ok=True)
    for hook in () if branch.hooks else _hooks_of(top, git_dir).glob("*"):
        target, copy = hook.resolve(), folder / "hooks" / hook.name
        name = target.relative_to(top).as_posix() if target.is_relative_to(top) and hook.is_symlink() else ""
        if name and users.ask("ls-tree", branch.base, name):
            copy.symlink_to(worktree.root / name)
        elif target.is_dir():
            shutil.copytree(target, copy)
        elif target.is_file() and hook.suffix != ".sample":
            relocate(Path(shutil.copy(target, copy)), top, worktree.root)
