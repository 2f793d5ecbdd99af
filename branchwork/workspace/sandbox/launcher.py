"""Branchwork's side of the supervisor: hand it a command, read the output, and wait until nothing is left."""

import asyncio
import contextlib
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from branchwork.workspace.sandbox.output import KILLED, MAX_BYTES, CommandResult, Output

MAX_PROCESSES = 2_000
_CHUNK = 1 << 16
_ENDING_SECONDS = 15

_Supervisor = tuple["subprocess.Popen[bytes]", socket.socket]


@dataclass(frozen=True)
class Confinement:
    """What the supervisor applies to a command: a Landlock ruleset's descriptor and a seccomp program."""

    ruleset: int | None = None
    seccomp: bytes = b""
    drop_capabilities: bool = False


@dataclass(frozen=True)
class Command:
    """`namespaces` are descriptors of those that it enters first."""

    argv: list[str]
    env: dict[str, str]
    namespaces: Sequence[int] = ()


def max_memory() -> int:
    """Half of the machine's memory, for a command and its descendants together."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


class Process:
    """One command. Two lines are reported: its process id before it starts, and its exit code once nothing is left."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._report = b""
        self._hung_up = False
        control.setblocking(False)

    @property
    def pid(self) -> int | None:
        return self._reported(0)

    @property
    def exit_code(self) -> int | None:
        """None until it has ended, and if its watcher died."""
        return self._reported(1)

    @property
    def running(self) -> bool:
        with contextlib.suppress(BlockingIOError):
            self._receive()
        return self._awaits(2)

    async def begin(self, job: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            await asyncio.get_running_loop().sock_sendall(self._control, b"%d\n%b" % (len(job), job))
        await self.wait(lines=1)

    async def wait(self, lines: int = 2) -> None:
        with contextlib.suppress(ConnectionError):
            while self._awaits(lines):
                self._take(await asyncio.get_running_loop().sock_recv(self._control, 64))

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def end(self) -> None:
        """Block until nothing of it is left. That takes milliseconds, unless a process is stuck in the kernel."""
        with self._control:
            self.interrupt()
            self._control.settimeout(_ENDING_SECONDS)
            with contextlib.suppress(TimeoutError):
                self._receive()
        self._hung_up = True
        if self.pid and self.exit_code is None:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)

    def _receive(self) -> None:
        while self._awaits(2):
            try:
                self._take(self._control.recv(64))
            except ConnectionError:
                self._take(b"")

    def _take(self, data: bytes) -> None:
        self._report += data
        self._hung_up = not data

    def _awaits(self, lines: int) -> bool:
        return not self._hung_up and self._report.count(b"\n") < lines

    def _reported(self, place: int) -> int | None:
        lines = self._report.split(b"\n")[:-1]
        return int(lines[place]) if place < len(lines) else None


class Launcher:
    """Runs commands in one folder. The supervisor is started by the first, and again if it has died."""

    def __init__(self, cwd: Path, scratch: Path, confinement: Confinement) -> None:
        self._cwd, self._scratch = cwd, scratch
        self._confinement = confinement
        self._lock = threading.Lock()
        self._supervisor: _Supervisor | None = None

    async def run(self, command: Command, timeout: float) -> CommandResult:
        if sys.platform == "win32":
            from branchwork.workspace.sandbox.windows import run_unsupervised

            return await run_unsupervised(command.argv, self._cwd, command.env, timeout)
        pipe, far_pipe = os.pipe()
        try:
            try:
                process = await self.start(command, far_pipe)
            finally:
                os.close(far_pipe)
            return await _follow(process, pipe, timeout)
        finally:
            os.close(pipe)

    async def start(self, command: Command, output: int, stdio: Sequence[int] = ()) -> Process:
        """Start a command that writes to the descriptor `output`. The caller must end it. Raises OSError.

        With `stdio`, those are its stdin and stdout, and `output` is only its stderr.
        """
        ruleset = [] if self._confinement.ruleset is None else [self._confinement.ruleset]
        job = {
            "argv": command.argv,
            "env": command.env,
            "cwd": str(self._cwd),
            "stdio": len(stdio),
            "namespaces": len(command.namespaces),
            "seccomp": self._confinement.seccomp,
            "drop_capabilities": self._confinement.drop_capabilities,
            "max_memory": max_memory(),
            "max_processes": MAX_PROCESSES,
            "max_output": MAX_BYTES,
        }
        # A dying supervisor still takes a request. With no process id, the command has not begun, so it is sent again.
        for _ in range(2):
            supervisor = self._running(command.env)
            control, far_control = socket.socketpair()
            process = Process(control)
            try:
                with far_control, contextlib.suppress(ConnectionError):
                    socket.send_fds(
                        supervisor[1], [b"."], [far_control.fileno(), output, *stdio, *command.namespaces, *ruleset]
                    )
                await process.begin(marshal.dumps(job))
            except BaseException:
                process.end()
                raise
            if process.pid:
                return process
            process.end()
            self._stop(supervisor)
        raise OSError("its supervisor does not start")

    def close(self) -> None:
        self._stop(self._supervisor)

    def _running(self, env: dict[str, str]) -> _Supervisor:
        with self._lock:
            if not self._supervisor:
                script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
                requests, far_end = socket.socketpair()
                with far_end:
                    process = subprocess.Popen(
                        [*script, str(self._scratch)],
                        stdin=far_end.fileno(),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        cwd="/",
                        env=env,
                        # A signal to Branchwork's process group must leave it alive to clean up.
                        start_new_session=True,
                    )
                self._supervisor = process, requests
            return self._supervisor

    def _stop(self, supervisor: _Supervisor | None) -> None:
        with self._lock:
            if supervisor and supervisor is self._supervisor:
                process, requests = supervisor
                self._supervisor = None
                process.kill()  # First, or it would take the closed socket for Branchwork's death.
                process.wait()
                requests.close()


async def _follow(process: Process, pipe: int, timeout: float) -> CommandResult:
    loop, output, timed_out = asyncio.get_running_loop(), Output(), False

    def read() -> bool:
        """Take what is waiting in the pipe, and say whether there may be more."""
        try:
            data = os.read(pipe, _CHUNK)
        except BlockingIOError:
            return False
        output.add(data)
        if output.flooded:
            process.interrupt()
        elif data:
            return True
        loop.remove_reader(pipe)
        return False

    os.set_blocking(pipe, False)
    loop.add_reader(pipe, read)
    try:
        async with asyncio.timeout(timeout):
            await process.wait()
    except TimeoutError:
        timed_out = True
    finally:
        # Also on cancellation: whoever goes on to check or restore the workspace must find nothing running.
        loop.remove_reader(pipe)
        process.end()
    while read():
        pass
    if process.exit_code is None and not timed_out:
        output.add(b"\n[stopped: the command's supervisor died]")
    return output.result(KILLED if process.exit_code is None else process.exit_code, timed_out)
