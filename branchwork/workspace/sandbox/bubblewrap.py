"""The bubblewrap backend: namespaces in which only the allowed paths exist."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from branchwork.data_structure.text import one_line, printable
from branchwork.workspace.sandbox import landlock, seccomp
from branchwork.workspace.sandbox.backend import Backend
from branchwork.workspace.sandbox.launcher import Confinement
from branchwork.workspace.sandbox.standin import StandIn, whiteout
from branchwork.workspace.sandbox.view import Access, View, is_in_place

# In a session's scratch folder.
EMPTY_FILE, PRIVATE_TMP = "empty", "private-tmp"
_TMP = Path("/tmp")
# bwrap's words when a namespace is made, but AppArmor takes away all rights in it.
_APPARMOR = ("setting up uid map: Permission denied", "RTM_NEWADDR: Operation not permitted")
_APPARMOR_FIX = (
    "On Ubuntu 24.04 and later that is AppArmor's doing. To allow it: echo 'abi <abi/4.0>, profile bwrap {program} "
    "flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/bwrap && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)


def find(workspace: Path) -> Backend:
    """A bwrap that works here, or why there is none. Many containers and some distributions forbid its namespaces."""
    if sys.platform != "linux":
        return Backend("unavailable", obstacle="bubblewrap and Landlock need Linux; on Windows, use WSL 2")
    # A command could have put a bwrap of its own in a folder of the workspace that is on PATH.
    folders = [f for f in os.get_exec_path() if os.path.isabs(f) and not Path(f).is_relative_to(workspace)]
    program = shutil.which("bwrap", path=os.pathsep.join(folders))
    if not program or Path(program).resolve().is_relative_to(workspace):
        return Backend("unavailable", obstacle="there is no bwrap on PATH; install bubblewrap")
    if os.stat(program).st_mode & stat.S_ISUID:
        return Backend("unavailable", obstacle=f"{program} is setuid, and so cannot run under a seccomp filter")
    if error := _failure([program, "--ro-bind", "/", "/", *_isolation(allow_net=False), "/bin/sh", "-c", ":"]):
        fix = _APPARMOR_FIX if any(words in error for words in _APPARMOR) else "It must be allowed to create namespaces"
        real = os.path.realpath(program)
        return Backend("unavailable", obstacle=f"{program} failed ({error}). {fix.format(program=real)}")
    return Backend("bubblewrap", program)


def has_overlays(program: str, folder: Path, workspace: Path) -> bool:
    """Whether one over the workspace can keep its changes in `folder`. That takes bwrap 0.11, and fit file systems."""
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as parent:
        lower, upper, work = (tempfile.mkdtemp(dir=parent) for _ in range(3))
        try:
            whiteout(Path(lower, "hidden"))
        except OSError:
            return False
        overlay = ["--overlay-src", str(workspace), "--overlay-src", lower, "--overlay", upper, work, lower]
        return not _failure([program, "--ro-bind", "/", "/", *overlay, "/bin/sh", "-c", ': > "$0/hidden"', lower])


def _failure(trial: list[str]) -> str:
    try:
        done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=10, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error), 200)
    said = one_line(printable(done.stderr.decode(errors="replace")), 200)
    return (said or f"exit code {done.returncode}") if done.returncode else ""


def confinement(allow_net: bool) -> Confinement:
    """What namespaces miss: sockets such as vsock, and abstract Unix sockets when the network is shared."""
    if not seccomp.supported():
        return Confinement()
    scoped = allow_net and landlock.abi() >= landlock.SCOPE_ABI
    program = seccomp.build_filter(internet=True, unix=scoped or not allow_net)
    return Confinement(landlock.abstract_socket_ruleset() if scoped else None, program)


def arguments(
    view: View,
    allow_net: bool,
    scratch: Path,
    stand_in: StandIn | None = None,
    hidden: Iterable[Path] = (),
    lasts: bool = False,
    mounts: Iterable[str] = (),
) -> list[str]:
    """bwrap's options for one command, to which the `hidden` files look empty.

    With `stand_in`, it finds that copy at the workspace's path. A command that `lasts` gets no overlay over the whole
    copy, through which it would miss what others write there meanwhile. `mounts` go over the view's own.
    """
    workspace, files = view.workspace, stand_in.attached() if stand_in else StandIn(view.workspace, {})
    beneath = _beneath(view, stand_in) if stand_in and not lasts else []
    mounted = (workspace / place for place in files.shared if place not in beneath)
    rules = view.rules | {path: view.access(path) for path in mounted}
    rules |= {path: Access.HIDE for path in hidden if view.access(path) is not Access.HIDE}

    options, read_only = _private_tmp(view, scratch / PRIVATE_TMP)
    for path in sorted(rules, key=str):  # A folder comes before what it holds.
        source, shared = path, None
        if path.is_relative_to(workspace):
            relative = path.relative_to(workspace)
            source, shared = files.source(relative), files.shared_above(relative)
            # What has been deleted since may have come back as a link, and bwrap would follow it.
            if relative.parts and not (is_in_place(source) and is_in_place(files.root / (shared or relative))):
                continue
        elif any(root in path.parents for root in view.writable) and not is_in_place(path):
            continue
        if path == workspace and beneath:
            options += files.overlay([workspace, files.mask(workspace, beneath)], files.root, workspace)
        elif rules[path] is Access.WRITE and (not shared or shared in files.through):
            options += ["--bind", str(source), str(path)]
        elif rules[path] is Access.WRITE and shared and shared in files.layered:
            if path == workspace / shared:
                options += files.overlay([source], files.root / shared, path)
        elif rules[path] is not Access.HIDE:
            options += ["--ro-bind-try", str(source), str(path)]
        elif os.path.isdir(source):
            options += ["--tmpfs", str(path)]
            read_only.append(str(path))
        elif os.path.exists(source):
            options += ["--ro-bind", str(scratch / EMPTY_FILE), str(path)]
    options += mounts
    for link, target in view.links.items():
        options += ["--symlink", target, str(link)]
    for folder in ("/", *read_only):
        options += ["--remount-ro", folder]
    # /dev and /proc go first, so that a workspace below them stays in sight, unless all of / would cover them.
    isolation = _isolation(allow_net)
    options = [*options, *isolation] if Path("/") in rules else [*isolation, *options]
    return [*options, "--chdir", str(view.workspace), "--"]


def _beneath(view: View, copy: StandIn) -> list[Path]:
    """The shared folders that one overlay over the whole workspace can show: those with no mount on the way."""

    def is_plain(path: Path) -> bool:
        return path not in view.rules and not os.path.ismount(path)

    real = (place for place in copy.layered if copy.shared[place] == view.workspace / place)
    return [place for place in real if all(is_plain(view.workspace / each) for each in (place, *place.parents[:-1]))]


def _private_tmp(view: View, folder: Path) -> tuple[list[str], list[str]]:
    """Options that put `folder` at /tmp, and the mounts in it that are to end up read-only.

    Each way to something in the real /tmp starts at a mount, so that no command can put a link in its place. A file or
    a link cannot be such a mount, so with one of those in sight, /tmp stays read-only.
    """
    tops = sorted({Path(*path.parts[:3]) for path in (*view.rules, *view.links) if path.is_relative_to(_TMP)})
    if view.access(_TMP) is not Access.HIDE or _TMP in tops or any(top.is_symlink() or top.is_file() for top in tops):
        return [], []
    mounts = [word for top in tops for word in ("--tmpfs", str(top))]
    return ["--bind", str(folder), str(_TMP), *mounts], [str(top) for top in tops if top not in view.rules]


def _isolation(allow_net: bool) -> list[str]:
    options = ["--die-with-parent", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"]
    if os.geteuid() == 0:  # In a container, root often works in a folder that another user owns.
        options += ["--cap-add", "CAP_DAC_OVERRIDE"]
    return [*options, *([] if allow_net else ["--unshare-net"]), "--proc", "/proc", "--dev", "/dev"]
