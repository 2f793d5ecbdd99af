"""Running the git program on a private store. It reads no settings, so nothing of the user's or a command's runs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from branchwork.workspace.sandbox.git import git_program

NO_GIT = "git is not installed, and snapshots need it: install git"
SCRATCH = "tmp_"

_QUIET = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "LC_ALL": "C"}


class NoGit(OSError):
    pass


@dataclass(frozen=True)
class Git:
    """`folder` is a bare repository, which is made when it is first needed. A failure is an OSError."""

    folder: Path
    workspace: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def using(self, **variables: str | Path) -> "Git":
        return replace(self, variables={**self.variables, **{name: str(each) for name, each in variables.items()}})

    @property
    def is_installed(self) -> bool:
        return _find(self.workspace, os.environ.get("PATH")) is not None

    @property
    def program(self) -> str:
        if not (found := _find(self.workspace, os.environ.get("PATH"))):
            raise NoGit(NO_GIT)
        return found

    def run(self, *words: str | Path, given: bytes = b"", allowed: Collection[int] = (0,)) -> bytes:
        with self.start(*words) as process:
            said, complaint = process.communicate(given)
        if process.returncode not in allowed:
            raise _failure(process, complaint)
        return said

    def start(self, *words: str | Path) -> "subprocess.Popen[bytes]":
        """In a session of its own, since a Ctrl-C is for the run, which takes a last snapshot."""
        pipe, passed = subprocess.PIPE, {name: os.environ[name] for name in ["SYSTEMROOT"] if name in os.environ}
        return subprocess.Popen(
            [self.program, *words],
            cwd=self._prepared(),
            env={**passed, **_QUIET, "GIT_DIR": str(self.folder), **self.variables},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for files that git is to compare. They may hold secrets, so it is in the store."""
        with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=self._prepared()) as folder:
            yield Path(folder)

    def _prepared(self) -> Path:
        if not (self.folder / "HEAD").exists():
            # Only the owner may enter: the copies are of files that others may have had no right to read.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in ("objects/pack", "refs"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self.folder, prefix=SCRATCH, delete=False) as draft:
                draft.write(b"ref: refs/heads/none\n")
                draft.flush()
                os.fsync(draft.fileno())
            os.replace(draft.name, self.folder / "HEAD")
        return self.folder


def finish(process: "subprocess.Popen[bytes]") -> None:
    """Tell a git that reads commands that there are no more, and wait for it."""
    _, complaint = process.communicate()
    if process.returncode:
        raise _failure(process, complaint)


def abandon(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError, ValueError):
        process.communicate()


def _failure(process: "subprocess.Popen[bytes]", complaint: bytes) -> OSError:
    lines = complaint.decode(errors="replace").strip().splitlines()
    return OSError(f"git failed: {lines[0] if lines else f'exit code {process.returncode}'}")


@lru_cache(maxsize=16)
def _found(workspace: Path, path: str | None) -> str | None:
    return git_program(workspace) or shutil.which("git", path=os.defpath)


def _find(workspace: Path, path: str | None) -> str | None:
    """The search is repeated while it fails, since the user may install git and resume in the same process."""
    if not (found := _found(workspace, path)):
        _found.cache_clear()
    return found
