"""The process that starts commands and ends everything they leave behind.

It runs as a script, once for a sandbox, and forks a watcher for each command, which is much cheaper than starting
an interpreter. A watcher holds one end of a socket to Branchwork. When that closes, because of a time-out, a
cancellation or Branchwork's death, the watcher ends the command. It imports nothing of Branchwork's while
that lives.
"""

import contextlib
import ctypes
import marshal
import os
import resource
import select
import signal
import socket
import sys
import time

_LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38
_SECCOMP_MODE_FILTER = 2
_LANDLOCK_RESTRICT_SELF = 446
_CAPABILITY_VERSION_3, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_MEASURE_SECONDS = 0.25
_libc = ctypes.CDLL(None, use_errno=True)


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("program", ctypes.c_char_p))


class _Job:
    def __init__(self, control: socket.socket, output: int, *more: int) -> None:
        with control.makefile("rb") as stream:
            fields = marshal.loads(stream.read(int(stream.readline())))
        self.control, self.output = control, output
        self.stdio, more = more[: fields["stdio"]], more[fields["stdio"] :]
        self.namespaces, rulesets = more[: fields["namespaces"]], more[fields["namespaces"] :]
        self.ruleset = rulesets[0] if rulesets else None
        self.argv: list[str] = fields["argv"]
        self.env: dict[str, str] = fields["env"]
        self.cwd: str = fields["cwd"]
        self.seccomp: bytes = fields["seccomp"]
        self.drop_capabilities: bool = fields["drop_capabilities"]
        self.max_memory: int = fields["max_memory"]
        self.max_processes: int = fields["max_processes"]
        self.max_output: int = fields["max_output"]

    def say(self, message: str) -> None:
        with contextlib.suppress(OSError):
            os.write(self.output, f"{message}\n".encode(errors="replace"))


def serve(requests: socket.socket, scratch: str) -> None:
    """Fork a watcher for each set of descriptors that arrives. If Branchwork dies, clean up after it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(requests, 1, 7)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                for fd in fds:
                    os.set_inheritable(fd, False)
                _watch(_Job(socket.socket(fileno=fds[0]), *fds[1:]))
            finally:
                os._exit(0)
        for fd in fds:
            os.close(fd)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # With SIGCHLD ignored, this lasts until every watcher has ended.
    _clean_up(scratch)


def _clean_up(scratch: str) -> None:
    """Take back what commands have left for git to run, and delete the scratch folder."""
    import pickle
    import shutil
    from pathlib import Path

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    sys.path.append(str(Path(__file__).parents[3]))
    try:
        with contextlib.suppress(FileNotFoundError):
            pickle.loads(Path(scratch, "git-guard").read_bytes())()  # No command can write to it.
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _watch(job: _Job) -> None:
    """Run one command. Branchwork is sent its process id, and its exit code once no descendant is left."""
    if _LINUX:
        # Orphans become our children instead of init's, so neither setsid nor a double fork hides one.
        _call("prctl", _PR_SET_CHILD_SUBREAPER, 1)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    begun, begin = os.pipe()
    child = os.fork()
    if child == 0:
        _become_command(job)
    try:
        os.close(begin)
        os.read(begun, 1)  # It closes on exec, so the process id is always reported before the exit code.
        code = _wait(job, child, woken)
    finally:
        _end_descendants(child)
    job.control.sendall(b"%d\n" % code)


def _wait(job: _Job, child: int, woken: int) -> int:
    measure_at = time.monotonic() + _MEASURE_SECONDS
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        ready = select.select([job.control.fileno(), woken], [], [], 0 if pid else _MEASURE_SECONDS)[0]
        if job.control.fileno() in ready or (ready and set(os.read(woken, 4096)) != {signal.SIGCHLD}):
            return 128 + signal.SIGKILL
        if time.monotonic() >= measure_at:
            if excess := _excess(job):
                job.say(f"\n[stopped: {excess}]")
                return 128 + signal.SIGKILL
            measure_at = time.monotonic() + _MEASURE_SECONDS


def _excess(job: _Job) -> str:
    """Which limit the command has passed, if any. An rlimit would count address space, and one process at a time."""
    if os.fstat(job.output).st_size > job.max_output:  # A background command writes to a file.
        return f"more than {job.max_output // 10**6} MB of output"
    resident = descendants(os.getpid()) if _LINUX else {}
    if len(resident) > job.max_processes:
        return f"more than {job.max_processes} processes"
    # Resident sizes count shared pages once for each process, so the slower, fair figure has the last word.
    if sum(resident.values()) > job.max_memory and sum(map(_fair_share, resident.items())) > job.max_memory:
        return f"more than {job.max_memory >> 20} MB of memory"
    return ""


def _fair_share(process: tuple[int, int]) -> int:
    pid, resident = process
    try:
        with open(f"/proc/{pid}/smaps_rollup", "rb") as file:
            return int(file.read().split(b"\nPss:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        return resident


def descendants(root: int) -> dict[int, int]:
    """The resident bytes of every process below `root`."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            fields = file.read(4096).rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((int(name), int(fields[21]) * resource.getpagesize()))
    found: dict[int, int] = {}
    parents = [root]
    while parents:
        for pid, size in children.pop(parents.pop(), ()):
            found[pid] = size
            parents.append(pid)
    return found


def _end_descendants(child: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    give_up = time.monotonic() + 10  # On a process that is stuck in the kernel, or that sudo gave to another user.
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < give_up:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            time.sleep(0.001)  # Most are dying already, and that saves reading /proc.
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in descendants(os.getpid()) if _LINUX else (child,):
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def _become_command(job: _Job) -> None:
    """Confine this process and replace it with the command. If any step fails, the command does not run."""
    code = 126
    try:
        os.setsid()
        # Not left to the watcher, which the command could kill first: silence must mean that it never ran.
        job.control.sendall(b"%d\n" % os.getpid())
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on.
            signal.signal(number, signal.SIG_DFL)
        os.dup2(job.output, 1)
        os.dup2(job.output, 2)
        for standard, fd in enumerate(job.stdio):
            os.dup2(fd, standard)
        os.chdir(job.cwd)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if _LINUX:
            _confine(job)
        os.execvpe(job.argv[0], job.argv, job.env)
    except (OSError, ValueError) as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        reason = getattr(error, "strerror", error)
        job.say(f"cannot run {job.argv[0]}: {reason if os.path.isdir(job.cwd) else 'the workspace is gone'}")
    finally:
        os._exit(code)


def _confine(job: _Job) -> None:
    for namespace in job.namespaces:
        _call("setns", namespace)
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")  # If memory runs out between two measurements, the kernel picks the command.
    if job.seccomp or job.ruleset is not None:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1)
    if job.drop_capabilities:
        # Root keeps only what it needs to work in a folder that another user owns. Landlock still binds it.
        header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
        _call("capget", ctypes.addressof(header), ctypes.addressof(sets))
        kept = sets[1] & _CAP_DAC_OVERRIDE
        sets[:] = [kept, kept, 0, 0, 0, 0]
        _call("capset", ctypes.addressof(header), ctypes.addressof(sets))
    if job.ruleset is not None:
        _call("syscall", _LANDLOCK_RESTRICT_SELF, job.ruleset)
    if job.seccomp:
        program = _Filter(len(job.seccomp) // 8, job.seccomp)
        _call("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(program))


def _call(function: str, *arguments: int) -> None:
    # prctl refuses a call whose unused arguments are not zero.
    padded = (*arguments, 0, 0, 0, 0)[:5]
    if getattr(_libc, function)(*map(ctypes.c_ulong, padded)) < 0:
        raise OSError(ctypes.get_errno(), f"the sandbox's {function} failed: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    _requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    serve(_requests, sys.argv[1])
