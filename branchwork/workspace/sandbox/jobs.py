"""A command that goes on running while others come and go."""

import asyncio
import contextlib
import os
import sys
import tempfile
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from branchwork.data_structure.text import one_line
from branchwork.workspace.sandbox.launcher import Command, Launcher, Process
from branchwork.workspace.sandbox.output import KEPT_BYTES, KILLED, CommandResult, Output

OWNER = ContextVar("OWNER", default="")
"""The subtask that commands are being run for. Each has its own background commands, on its own loopback."""

MAX_RUNNING = 8
START_SECONDS = 5.0

_POLL_SECONDS = 0.05
_LISTENING = "0A"


class Job:
    """It writes to the file `log`, which commands can read. Deleting that file is their way to stop it.

    They have no other, since under bubblewrap and Landlock one command cannot signal another.
    """

    def __init__(self, text: str, process: Process, log: str, fd: int) -> None:
        self.text, self.process, self.log, self._fd = text, process, log, fd

    @classmethod
    async def start(cls, text: str, command: Command, launcher: Launcher, temp: Path) -> "Job":
        # Commands can write to `temp`, so the file is made under a new name, and never opened by name again.
        fd, log = tempfile.mkstemp(prefix="background-", suffix=".log", dir=temp)
        try:
            return cls(text, await launcher.start(command, fd), log, fd)
        except BaseException:
            os.close(fd)
            raise

    @property
    def dismissed(self) -> bool:
        return os.fstat(self._fd).st_nlink == 0

    async def settle(self, seconds: float) -> CommandResult:
        """How it stands once it listens on a port, has ended, or has had this long."""
        ports: list[int] = []
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.process.running and not (ports := _ports(self.process.pid or 0)):
                    await asyncio.sleep(_POLL_SECONDS)
        if not self.process.running:
            note = "it has ended, with all that it started; a server must not detach itself"
            return self._result(KILLED if self.process.exit_code is None else self.process.exit_code).noting(note)
        listening = f", listening on port {', '.join(map(str, ports))}" if ports else ""
        return replace(self._result(0), starting=not ports).noting(
            f"running in the background{listening}. Its output goes to {self.log}. "
            "Delete that file to stop it, or run the same command again to restart it"
        )

    def end(self) -> str:
        """Says how it ended."""
        name, ran = f"the background command `{one_line(self.text, 80)}`", self.process.running
        self.process.end()
        os.close(self._fd)
        return f"{name} was stopped" if ran else f"{name} ended with exit code {self.process.exit_code}; see {self.log}"

    def _result(self, exit_code: int) -> CommandResult:
        output = Output()
        output.add(os.pread(self._fd, KEPT_BYTES, max(0, os.fstat(self._fd).st_size - KEPT_BYTES)))
        return output.result(exit_code, timed_out=False)


def _ports(pid: int) -> list[int]:
    """The TCP ports on which a process or its descendants listen. Only Linux tells."""
    if sys.platform != "linux":
        return []
    from branchwork.workspace.sandbox.supervisor import descendants

    held, ports = set(), set()
    for each in (pid, *descendants(pid)):
        with contextlib.suppress(OSError):
            held |= {os.readlink(fd) for fd in Path(f"/proc/{each}/fd").iterdir()}
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            for row in map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]):
                if row[3] == _LISTENING and f"socket:[{row[9]}]" in held:
                    ports.add(int(row[1].rpartition(":")[2], 16))
    return sorted(ports)
