"""A change that someone made in a git repository: where it starts, what they said of it, and the files without it."""

import asyncio
import os
import subprocess
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from branchwork.config.disk import remove
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.workspace.workspace import Workspace

MOST_COMMITS = 200


@dataclass(frozen=True)
class GitChange:
    """All that differs from the `commit` now, committed or not. Its oldest message is first."""

    commit: str
    messages: str


def change_since(root: Path, base: str | None) -> GitChange:
    """From where HEAD left `base` or, with none, from HEAD. Raises UsageError."""
    if base is not None and not base.strip():
        raise UsageError("--base is empty: give a branch or a commit, or leave it out to review uncommitted work")
    _git(root, "rev-parse", "--git-dir", fault=f"{root} is in no git repository, so there is no change to review")
    head = _git(root, "rev-parse", "--verify", "HEAD", fault="the repository has no commit to compare with").strip()
    if base is None:
        return GitChange(head, "")
    unknown = f"--base {one_line(base, 100)} names no commit here; it may have to be fetched, or written origin/NAME"
    if "\0" in base:
        raise UsageError("--base holds a NUL character, which no name of a commit does")
    start = _git(root, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}", fault=unknown).strip()
    apart = f"HEAD and {one_line(base, 100)} have no commit in common here; in a shallow clone, fetch more history"
    commit = _git(root, "merge-base", start, head, fault=apart).strip()
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", f"-{MOST_COMMITS}", "--format=%B")
    return GitChange(commit, _git(root, *log, f"{commit}..{head}", "--", ".").strip())


async def snapshot_without(workspace: Workspace, commit: str) -> str | None:
    """Of the workspace with what git tracks, or could, put back to the commit. None if snapshots are off."""
    with closing(await workspace.copy()) as copy:
        await asyncio.to_thread(_put_back, workspace.folder.root, copy.folder.root, commit)
        copy.touch()
        return await copy.snapshot()


def _put_back(root: Path, copy: Path, commit: str) -> None:
    """With an index of its own, so that the user's is only read."""
    now = _paths(_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    store, folder = (_git(root, "rev-parse", each).rstrip("\n") for each in ("--absolute-git-dir", "--show-prefix"))
    with tempfile.TemporaryDirectory(prefix="branchwork-") as scratch:
        there = {"GIT_DIR": store, "GIT_WORK_TREE": str(copy), "GIT_INDEX_FILE": os.path.join(scratch, "index")}
        existed = not folder or _git(root, "ls-tree", "--full-tree", commit, "--", folder)
        _git(copy, "read-tree", f"{commit}:{folder}" if existed else "--empty", variables=there)
        for path in now - _paths(_git(copy, "ls-files", "-z", variables=there)):
            with suppress(OSError):  # It is deleted already, or is a repository of its own.
                remove(copy / path)
        _git(copy, "update-index", "-q", "--ignore-missing", "--refresh", variables=there)
        differ = _paths(_git(copy, "diff-files", "-z", "--name-only", "--ignore-submodules", variables=there))
        given = "\0".join(differ & _may_differ(root, commit))
        _git(copy, "checkout-index", "-f", "-z", "--stdin", variables=there, given=given)


def _may_differ(root: Path, commit: str) -> set[str]:
    """Only the user's own checkout knows what is sparse, and the attributes that are set above the workspace."""
    tagged = _paths(_git(root, "ls-files", "-z", "-t"))
    absent = {each[2:] for each in tagged if each.startswith("S ") and not os.path.lexists(root / each[2:])}
    return _paths(_git(root, "diff-index", "-z", "--name-only", "--relative", commit, "--")) - absent


def _paths(listing: str) -> set[str]:
    return set(listing.split("\0")) - {""}


def _git(root: Path, *words: str, fault: str = "", variables: dict[str, str] | None = None, given: str = "") -> str:
    quiet = ("-c", "core.fsmonitor=false", "-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        ran = subprocess.run(
            ["git", *quiet, *words],
            cwd=root,
            env=environment | (variables or {}),
            input=os.fsencode(given),
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise UsageError(f"a review needs git, which cannot be run: {error}") from error
    if ran.returncode:
        said = one_line(os.fsdecode(ran.stderr), 300)
        raise UsageError(f"{fault}{f' ({said})' if said else ''}" if fault else f"git {words[0]} failed: {said}")
    return os.fsdecode(ran.stdout)
