"""Calling git outside the sandbox, in a way that runs nothing which a command could have written."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from branchwork.data_structure.text import one_line, printable
from branchwork.errors import BranchError

MOST_SECONDS = 1_800

_SETTINGS = (
    *(f"core.hooksPath={os.devnull}", "core.fsmonitor=", "core.untrackedCache=false", "core.splitIndex=false"),
    *("core.sparseCheckout=false", "core.ignoreStat=false", "core.safecrlf=false", "submodule.recurse=false"),
    *("core.fsync=committed", "gc.auto=0", "log.showSignature=false", "i18n.commitEncoding=UTF-8"),
    "core.filesRefLockTimeout=3000",
)
# Set when Branchwork is itself started by a hook or an alias.
PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")


@dataclass(frozen=True)
class Git:
    """git in a folder. Calling it gives its output, or raises BranchError."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = _SETTINGS

    def __call__(self, *words: str, given: str = "", seconds: float = MOST_SECONDS) -> str:
        env = {name: value for name, value in os.environ.items() if name not in PLACES}
        env["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
        env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **self.variables}
        if not (program := shutil.which("git", path=env["PATH"])):
            raise BranchError("--branch needs git, and there is none on PATH")
        try:
            done = subprocess.run(
                [program, *(word for each in self.settings for word in ("-c", each)), *words],
                cwd=self.folder,
                env=env,
                input=os.fsencode(given),
                capture_output=True,
                timeout=seconds,
                check=False,
                start_new_session=True,  # Ctrl-C or a kill would leave its locks in the user's repository.
            )
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            raise BranchError(f"git {words[0]} did not run in {self.folder}: {one_line(str(error), 300)}") from error
        if done.returncode:
            said = one_line(printable(done.stderr.decode(errors="replace")), 500)
            raise BranchError(f"git {words[0]} failed: {said or f'exit code {done.returncode}'}")
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *words: str) -> str:
        """For a question to which a failure means no."""
        try:
            return self(*words)
        except BranchError:
            return ""

    def listed(self, command: str, *words: str) -> list[str]:
        return [each for each in self(command, "-z", *words).split("\0") if each]

    def commit_of(self, name: str) -> str:
        """Empty if there is none."""
        return self.ask("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")


def nul_ended(items: Iterable[str]) -> str:
    return "".join(f"{item}\0" for item in items)
