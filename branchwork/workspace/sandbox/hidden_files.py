"""Which `.env` files a sandbox hides, and keeping git from taking any hidden file for changed or new."""

import os
import re
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from branchwork.config import disk
from branchwork.config.secret_files import is_dotenv
from branchwork.config.secrets import Secrets
from branchwork.workspace.sandbox.git import find_repository, git_dir_of, git_program
from branchwork.workspace.sandbox.guest import secret_files
from branchwork.workspace.sandbox.standin import StandIn

_NOTE = "branchwork-hidden"
_EMPTY_BLOBS = ("e69de29bb2d1d643", "473a0f4c3be8a936")
_SECONDS = 30
_TRIES = 10

_lock = threading.Lock()
_users = Counter[Path]()  # A copy of a linked worktree shares the real one's index.


class DotenvFiles:
    """A workspace's `.env` files, each closed to commands or open for good. Its copies go by the same decisions.

    One that git tracks is open: git shows it anyway, and tests may need it. So is one that a command has made.
    """

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.closed: dict[Path, bool] = {}

    @cached_property
    def users_secrets(self) -> list[Path]:
        """All the secret files that were there before the first command."""
        return list(secret_files(self.secrets))

    def undecided(self) -> list[Path]:
        self.secrets.refresh()
        found = (Path(os.path.realpath(path)) for path in self.secrets.files if is_dotenv(path.name))
        return [path for path in found if path not in self.closed]


class HiddenFiles:
    """For one session. Paths are those of the real workspace, also where commands work in the copy `stand_in`."""

    def __init__(self, dotenv: DotenvFiles, workspace: Path, stand_in: StandIn | None, scratch: Path) -> None:
        self._dotenv, self._workspace, self._stand_in = dotenv, workspace, stand_in
        self._empty, self.ignore_list = scratch / "no-files", scratch / "gitignore"
        self._empty.mkdir()
        self._ignored: set[str] = set()
        self._overlooking = ExitStack()
        self._overlooked: set[Path] = set()

    def closed_dotenv_files(self) -> list[Path]:
        for (top, index), names in self._by_repository(self._dotenv.undecided()).items():
            tracked = index.with_content(names) if index else ()
            self._dotenv.closed |= {top / name: name not in tracked for name in names}
        return [path for path, closed in self._dotenv.closed.items() if closed]

    def note_new_files(self) -> None:
        """To be called after a command."""
        if (made := self._dotenv.undecided()) and not self._stand_in:
            self._dotenv.closed |= dict.fromkeys(made, False)

    def ignore_users_secrets(self) -> None:
        """Commands can read these, but `git add -A` must not put one that is untracked into the history."""
        for names in self._by_repository(self._dotenv.users_secrets).values():
            self._ignore(names)

    def keep_from_git(self, paths: Iterable[Path]) -> None:
        """Until `release`, git neither adds what is at these paths, nor takes it for changed or deleted."""
        # The workspace's own index is always opened, to clear the marks that a crash may have left in it.
        new = {*paths, self._workspace / _NOTE} - self._overlooked
        self._overlooked |= new
        for (_, index), names in self._by_repository(new).items():
            if names := [name for name in names if not name.endswith(_NOTE)]:
                self._ignore(names)
            if index:
                self._overlooking.enter_context(index.overlooking(names))

    def release(self) -> None:
        self._overlooked.clear()
        self._overlooking.close()

    def _ignore(self, names: Iterable[str]) -> None:
        with self.ignore_list.open("ab") as file:
            for name in set(names) - self._ignored:
                file.write(os.fsencode("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?")))
        self._ignored.update(names)

    def _by_repository(self, paths: Iterable[Path]) -> dict[tuple[Path, "Index | None"], list[str]]:
        """Their names from the top of their repository or, if there is none yet, from the workspace."""
        by_top = defaultdict(list)
        for path in paths:
            tops = (folder for folder in path.parents if os.path.lexists(self._place(folder) / ".git"))
            top = next(tops, self._workspace if self._workspace in path.parents else path.parent)
            by_top[top].append(path.relative_to(top).as_posix())
        return {(top, self._index(top)): names for top, names in by_top.items()}

    def _index(self, top: Path) -> "Index | None":
        """The `.git` file in a copy of a linked worktree leads to the real one's index."""
        for folder in (self._place(top), top):
            if find_repository(folder):
                return Index(git_dir_of(folder), self._workspace, self._empty) if (folder / ".git").exists() else None
        return None

    def _place(self, path: Path) -> Path:
        inside = path.is_relative_to(self._workspace)
        return self._stand_in.source(path.relative_to(self._workspace)) if self._stand_in and inside else path


class Index:
    """The index of the repository in `git_dir`. Paths are relative to the top of its working tree.

    A command may have written the repository's configuration, so git is called in a way that runs nothing which that
    names: with no hooks, no transport, and an `empty` folder as its working tree, where no filter finds a file.
    """

    def __init__(self, git_dir: Path, workspace: Path, empty: Path) -> None:
        self._git_dir, self._workspace, self._empty = git_dir, workspace, empty

    def with_content(self, paths: Collection[str]) -> set[str]:
        return {path for path, _, blob in self._entries(paths) if not blob.startswith(_EMPTY_BLOBS)}

    @contextmanager
    def overlooking(self, paths: Collection[str]) -> Iterator[None]:
        """Meanwhile git takes the tracked files at or under these paths to be as its index has them.

        Those that we mark are first noted beside the index, so that the next command clears what a crash left.
        """
        with _lock, suppress(OSError):
            _users[self._git_dir] += 1
            if unmarked := [path for path, tag, _ in self._entries(paths) if tag in "Hh"]:
                noted = {*self._noted(), *unmarked}
                with disk.replacing(self._git_dir / _NOTE) as file:
                    file.write(os.fsencode("\0".join(noted)))
                self._mark("--skip-worktree", unmarked)
        try:
            yield
        finally:
            with _lock, suppress(OSError):
                _users[self._git_dir] -= 1
                if not _users[self._git_dir] and (marked := self._noted()):
                    tracked = [path for path, tag, _ in self._entries(marked) if tag in "Ss"]
                    if self._mark("--no-skip-worktree", tracked):
                        disk.remove(self._git_dir / _NOTE)

    def _noted(self) -> list[str]:
        with suppress(OSError), disk.open_regular(self._git_dir / _NOTE) as file:
            return os.fsdecode(file.read()).split("\0")
        return []

    def _mark(self, option: str, paths: Collection[str]) -> bool:
        for _ in range(_TRIES):  # An editor's `git status` may hold the index's lock for a moment.
            if self._git("update-index", option, "-z", "--stdin", given="\0".join(paths)) is not None:
                return True
            time.sleep(0.05)
        return False

    def _entries(self, paths: Collection[str]) -> Iterator[tuple[str, str, str]]:
        """Each tracked file's path, the letter for its marks, and its blob."""
        listed = self._git("ls-files", "-v", "--stage", "-z", "--", *paths) if paths else None
        for entry in filter(None, os.fsdecode(listed or b"").split("\0")):
            about, _, path = entry.partition("\t")
            tag, _, blob, _ = about.split()
            yield path, tag, blob

    def _git(self, *words: str, given: str = "") -> bytes | None:
        options = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}", "--literal-pathspecs"]
        places = [f"--git-dir={self._git_dir}", f"--work-tree={self._empty}"]
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.run(
                [git_program(self._workspace) or os.devnull, *options, *places, *words],
                cwd=self._empty,
                env={"GIT_ALLOW_PROTOCOL": "", "GIT_CONFIG_NOSYSTEM": "1"},
                input=os.fsencode(given),
                capture_output=True,
                timeout=_SECONDS,
                check=True,
            ).stdout
        return None
