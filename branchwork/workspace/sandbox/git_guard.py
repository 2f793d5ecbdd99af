"""Taking back the hooks and configuration that a command leaves for git to run outside the sandbox.

bubblewrap also makes those that exist read-only. But no backend can forbid a file that does not exist yet, such as the
configuration of a new repository, and Landlock cannot close any part of a writable folder.

If Branchwork is killed, the supervisor loads this module, so it may import no installed package.
"""

import os
import pickle
import re
import secrets
import stat
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from branchwork.workspace.sandbox.git import read_config

MAX_SEARCHED_ENTRIES = 20_000

_LARGEST = 50_000_000
_SETTINGS = ("config", "config.worktree", "commondir")
_ASIDE = ".untrusted"
_NOT_SEARCHED = {".venv", "venv", "node_modules", "site-packages", "__pycache__"}
# What init, clone, branch, remote and submodule write. None of it names a program or another file.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol)=.*"
    r"|(user\.(name|email)|init\.defaultbranch|pull\.(rebase|ff)|extensions\.(objectformat|refstorage))=.*"
    r"|commit\.gpgsign=false|core\.worktree=(\.\./)+[\w./-]+"
    r"|branch\..+\.((remote|pushremote|rebase)=[\w./-]+|merge=refs/.+|(description|[\w-]+-merge-base)=.*)"
    r"|remote\..+\.(fetch|tagopt)=.*|submodule\.(.+\.)?active=.*|submodule\..+\.update=(checkout|rebase|merge|none)"
    r"|(remote|submodule)\..+\.url=(?!\S*::)[\w/.].*"
)


class _Content(NamedTuple):
    """`data` is a file's bytes or a link's target. It is None for what is neither, or too large to be either."""

    mode: int
    data: bytes | None


def controls(store: Path, in_copy: bool) -> list[Path]:
    """What tells git to run programs, or where to find what does. No editor calls git in a copy."""
    names = _SETTINGS[1:] if in_copy else _SETTINGS
    return [store / name for name in (*names, "hooks") if os.path.exists(store / name)]


class GitGuard:
    """`roots` are the folders that commands can write to. `read_only` are the paths in them that are mounted so."""

    def __init__(self, workspace: Path, roots: Collection[Path], read_only: Collection[Path]) -> None:
        self._workspace, self._roots, self._read_only = workspace, roots, read_only
        self._folders = self._search() | {workspace / ".git"}
        self.trust()

    def trust(self) -> None:
        """Take things as they are now. No command may be running."""
        self._trusted, self._mounts = dict(self._read(self._folders)), self._inodes()

    def take_back(self) -> list[Path]:
        """Set aside what is new and could run, put back what it replaced, and give the paths."""
        return self._take_back(self._folders)

    def check_new_repositories(self) -> None:
        """This takes a walk of the whole workspace, which is too slow to follow each command."""
        self._take_back(self._search() - self._folders)

    def hand_over(self, file: Path, busy: bool) -> None:
        """Leave the supervisor what it needs for `after_kill`. Unless commands are `busy`, changes are the user's."""
        draft = file.with_suffix(".draft")
        with suppress(OSError):
            draft.write_bytes(pickle.dumps(partial(self.after_kill, busy, os.get_exec_path())))
            draft.replace(file)

    def after_kill(self, busy: bool, programs: list[str]) -> None:
        os.environ.clear()  # The supervisor has the commands' variables, which lead to files that they can write.
        os.environ["PATH"] = os.pathsep.join(programs)
        if busy:
            self.take_back()
        self.check_new_repositories()

    def _take_back(self, folders: set[Path]) -> list[Path]:
        # A change under a mount is the user's own. But a mount is lost when the user replaces its file.
        closed = {path for path, _ in self._mounts & self._inodes()}
        found = []
        for path, content in list(self._read(folders)):
            before = self._trusted.get(path)
            if content != before and not closed & {path, path.parent} and not self._is_harmless(path, content, before):
                with suppress(OSError):
                    path.rename(path.with_name(f"{path.name}.{secrets.token_hex(3)}{_ASIDE}"))
                    found.append(path)
                    _put_back(path, before)
        return found

    def _search(self) -> set[Path]:
        return {folder for root in self._roots for folder in _git_folders(root)}

    def _inodes(self) -> set[tuple[Path, int]]:
        with suppress(OSError):
            return {(path, path.lstat().st_ino) for path in self._read_only}
        return set()

    def _read(self, folders: set[Path]) -> Iterator[tuple[Path, _Content]]:
        for folder in folders:
            paths = [folder]
            if os.path.realpath(folder) == str(folder):  # Nothing is read or moved through a link.
                paths += [folder / name for name in (*_SETTINGS, "hooks")]
                with suppress(OSError):
                    paths += [] if (folder / "hooks").is_symlink() else (folder / "hooks").iterdir()
            for path in paths:
                with suppress(OSError):
                    if not path.name.endswith((".sample", _ASIDE)) and (content := _content(path)):
                        yield path, content

    def _is_harmless(self, path: Path, content: _Content, before: _Content | None) -> bool:
        if not stat.S_ISREG(content.mode) or content.data is None:
            return False
        if path.name == "commondir":
            return content.data == b"../..\n" and path.parent.parent.name == "worktrees"
        if path.name != "config" or (entries := read_config(self._workspace, content.data)) is None:
            return False
        old = read_config(self._workspace, before.data) if before and before.data else None
        return all(_HARMLESS.fullmatch(f"{key}={value}") for key, value in set(entries) - set(old or ()))


def _content(path: Path) -> _Content | None:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return None
    if stat.S_ISLNK(status.st_mode):
        return _Content(status.st_mode, os.readlink(os.fsencode(path)))
    readable = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST
    return _Content(status.st_mode, path.read_bytes() if readable else None)


def _put_back(path: Path, content: _Content | None) -> None:
    if content is None or content.data is None:
        return
    if stat.S_ISLNK(content.mode):
        os.symlink(content.data, path)
        return
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(content.mode)), "wb") as file:
        file.write(content.data)


def _git_folders(root: Path) -> Iterator[Path]:
    """They are known as git knows them, by what they hold: a `.git` file can point to one of any name."""
    folders, left = deque([root]), MAX_SEARCHED_ENTRIES
    while folders and left > 0:
        folder = folders.popleft()
        with suppress(OSError), os.scandir(folder) as listing:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in listing}
            left -= len(entries)
            skipped = _NOT_SEARCHED
            if "HEAD" in entries and ("refs" in entries or "commondir" in entries):
                yield folder
                skipped = {"objects", "refs", "logs", "lfs"}
            folders += (folder / name for name, is_folder in entries.items() if is_folder and name not in skipped)
