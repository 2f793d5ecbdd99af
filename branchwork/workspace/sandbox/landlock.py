"""The Landlock backend: the kernel's own access control, which needs no program and no privilege."""

import contextlib
import os
import stat
import struct
from pathlib import Path

from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line, printable
from branchwork.workspace.sandbox import seccomp
from branchwork.workspace.sandbox.launcher import Confinement
from branchwork.workspace.sandbox.view import Access, View, private_folders

MIN_ABI = 1
_REFER_ABI, _TRUNCATE_ABI, _IOCTL_ABI, SCOPE_ABI, _UNIX_ABI = 2, 3, 5, 6, 9

_CREATE_RULESET, _ADD_RULE = 444, 445
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REMOVE_FILE = 1 << 0, 1 << 1, 1 << 2, 1 << 3, 1 << 5
_MAKE_CHAR, _MAKE_REG, _MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

_ADDED = {_REFER_ABI: _REFER, _TRUNCATE_ABI: _TRUNCATE, _IOCTL_ABI: _IOCTL_DEV, _UNIX_ABI: _RESOLVE_UNIX}
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX
_RIGHTS = {Access.READ: _EXECUTE | _READ_FILE | _READ_DIR, Access.WRITE: ~(_MAKE_CHAR | _MAKE_BLOCK)}
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_SHARED_MEMORY = Path("/dev/shm")


def abi() -> int:
    """The kernel's Landlock version, or 0 where this backend cannot work."""
    try:
        return _syscall(_CREATE_RULESET, 0, 0, 1) if seccomp.supported() else 0
    except (OSError, ImportError):
        return 0


def warnings(settings: Settings) -> list[str]:
    """Branchwork's own folders in the workspace, which no rule can hide, and what an older kernel lacks."""
    workspace, version = Path(os.path.realpath(settings.workspace)), abi()
    secrets = filter(os.path.exists, private_folders(settings))
    names = [printable(str(path.relative_to(workspace))) for path in secrets if path.is_relative_to(workspace)]
    found = []
    if names:
        listed = one_line(", ".join(names), 200)
        found.append(f"Landlock cannot hide {listed} from commands; keep that elsewhere, or install bubblewrap")
    gaps = {
        SCOPE_ABI: "commands can signal your other processes",
        _UNIX_ABI: "commands cannot use named Unix sockets of their own (multiprocessing's Manager and forkserver)",
        _REFER_ABI: "they can move files between folders only by copying",
    }
    if missing := [gap for needed, gap in gaps.items() if version < needed]:
        found.append(f"with this kernel's Landlock (ABI {version}), {'; '.join(missing)}. bubblewrap has no such limit")
    return found


def confinement(view: View, version: int, allow_net: bool) -> Confinement:
    """The ruleset and filter for a view. The caller closes the ruleset."""
    handled = (_REFER - 1) | sum(right for since, right in _ADDED.items() if version >= since)
    scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS if version >= SCOPE_ABI else 0
    ruleset = _syscall(_CREATE_RULESET, struct.pack("=QQQ", handled, 0, scopes), 24, 0)
    hidden = [path for path, access in view.rules.items() if access is Access.HIDE]

    def allow(path: Path, rights: int) -> None:
        try:
            fd = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        try:
            mode = os.fstat(fd).st_mode
            rights &= handled if stat.S_ISDIR(mode) else handled & _FOR_FILES
            if rights and not stat.S_ISLNK(mode):
                _syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, fd), 0)
        finally:
            os.close(fd)

    def allow_around_hidden(path: Path, rights: int) -> None:
        # A rule covers all that is below it, so a folder that holds a secret is opened entry by entry.
        if path in hidden:
            return
        if path not in above_hidden:
            allow(path, rights)
            return
        allow(path, _READ_DIR)
        with contextlib.suppress(PermissionError, FileNotFoundError):
            for entry in path.iterdir():
                allow_around_hidden(entry, rights)

    above_hidden = {parent for path in hidden for parent in path.parents}
    for path, access in view.rules.items():
        if access is Access.WRITE:
            allow(path, _RIGHTS[access])
        elif access is Access.READ:
            allow_around_hidden(path, _RIGHTS[access])
    # Landlock itself refuses the environment, memory and descriptors of any process outside the sandbox.
    allow(Path("/proc"), _READ_FILE | _READ_DIR)
    for device in _DEVICES:
        allow(Path("/dev", device), _READ_FILE | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV)
    if not any(path.is_relative_to(_SHARED_MEMORY) for path in view.private):
        # multiprocessing's locks are files here. Without the right to list it, other programs' names stay unknown.
        allow(_SHARED_MEMORY, _READ_FILE | _WRITE_FILE | _MAKE_REG | _REMOVE_FILE | _TRUNCATE)
    program = seccomp.build_filter(internet=allow_net, unix=version >= _UNIX_ABI, truncate=version >= _TRUNCATE_ABI)
    return Confinement(ruleset, program, drop_capabilities=True)


def abstract_socket_ruleset() -> int:
    """A ruleset that only keeps a process from abstract Unix sockets that were made outside it."""
    return _syscall(_CREATE_RULESET, struct.pack("=QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS), 24, 0)


def _syscall(*arguments: int | bytes) -> int:
    import ctypes

    values = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
