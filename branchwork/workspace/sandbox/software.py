"""Finding the user's interpreters, packages and programs, so that commands can read them and little else."""

import contextlib
import os
import re
import shutil
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/gnu/store"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup"),
    *("/System/Library", "/System/Volumes/Preboot/Cryptexes", "/Applications/Xcode.app", "/private/var/db/timezone"),
    *(f"/Library/{name}" for name in ("Apple", "Developer", "Fonts", "Frameworks", "Java", "Preferences", "Python")),
)
_IN_HOME = (
    *(".pyenv", ".rustup", ".nvm/versions", ".asdf", ".local/pipx/venvs", ".local/share/pipx/venvs"),
    *(".local/share/uv/python", ".local/share/uv/tools", ".local/share/mise/installs"),
)
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
_MANIFESTS = ("package.json", "pyproject.toml")
_FINDER_MAPPING = re.compile(r"^MAPPING\b.*", re.MULTILINE)


def installed_software(workspace: Path, home: Path) -> list[Path]:
    """Paths outside the system's folders that hold software. None is the home folder or above it."""
    search = _Search(workspace, home)
    for prefix in {sys.prefix, sys.base_prefix}:
        search.installation(Path(prefix))
    for folder in (*os.get_exec_path(), os.path.dirname(sys.executable)):
        search.programs(Path(folder))
    for packages in Path(site.getuserbase()).glob("lib/python*/site-packages"):
        search.packages(packages)
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "PYENV_ROOT", "RUSTUP_HOME", "JAVA_HOME", "GOROOT"):
        for folder in os.environ.get(name, "").split(os.pathsep):
            search.add(Path(folder))
    for name in _IN_HOME:
        search.add(home / name)
    return list(search.found)


def software_of(programs: Iterable[Path], workspace: Path, home: Path) -> list[Path]:
    """What these programs or scripts need in order to start, wherever they are installed."""
    search = _Search(workspace, home)
    for program in programs:
        search.program(program)
    return list(search.found)


def interpreter_of(script: Path) -> list[str]:
    """The command on a script's first line, with what it leaves to `env` looked up on the user's PATH."""
    with contextlib.suppress(OSError), open(script, "rb") as file:
        if file.read(2) == b"#!":
            words = os.fsdecode(file.readline(1_000)).split()
            rest = [word for word in words[1:] if word != "-S"]
            found = words and Path(words[0]).name == "env" and rest and shutil.which(rest[0])
            return [found, *rest[1:]] if found else words
    return []


def links_on_the_way(path: Path) -> Iterator[Path]:
    """The real location of each symbolic link that opening a path goes through."""
    here, ahead, hops = "/", list(reversed(path.parts)), 0
    while ahead and hops < 40:
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        if os.path.islink(step):
            yield Path(step)
            ahead += reversed(Path(os.readlink(step)).parts)
            hops += 1
        else:
            here = step


def editable_installs(packages: Path) -> Iterator[tuple[Path, bool]]:
    """The paths that a site-packages folder leads to, each with whether it is a module or holds modules."""
    with contextlib.suppress(OSError):
        for name in os.listdir(packages):
            if name.endswith(".pth"):
                lines = (line.strip() for line in _read(packages / name).splitlines())
                yield from (
                    (packages / line, False) for line in lines if line and not line.startswith(("#", "import "))
                )
            elif name.startswith("__editable__") and name.endswith("_finder.py"):
                mapping = "".join(_FINDER_MAPPING.findall(_read(packages / name)))
                yield from ((Path(path), True) for path in re.findall(r"'(/[^']+)'", mapping))


class _Search:
    def __init__(self, workspace: Path, home: Path) -> None:
        self.found: dict[Path, None] = {}
        self._workspace, self._home = workspace, home
        self._seen: set[tuple[str, Path]] = set()

    def add(self, path: Path) -> bool:
        """Allow a path if that is safe, and say whether it is."""
        if path in self.found:
            return True
        if not path.is_absolute() or not os.path.exists(path):
            return False
        real = Path(os.path.realpath(path))
        # Commands write to the workspace, so a link or a .pth file there must not decide what they can read.
        if any(step.is_relative_to(self._workspace) for step in (real, *links_on_the_way(path))):
            return False
        if self._home.is_relative_to(real) or real in (self._home / ".local", Path("/tmp")):
            return False
        self.found[path] = None
        return True

    def programs(self, folder: Path) -> None:
        """A folder on PATH, the installation that it is part of, and those that its links lead to."""
        if not self._first_visit("programs", folder) or not self.add(folder):
            return
        if os.path.realpath(folder) in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
            return  # Thousands of entries, all of the system's own.
        self._around(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for link in [entry for entry in entries if entry.is_symlink()]:
                if os.sep in os.readlink(link) and os.path.isfile(link) and os.access(link, os.X_OK):
                    self._linked_program(Path(link))

    def program(self, path: Path) -> None:
        """One program, its interpreter, and the package, environment or checkout that it is part of."""
        if not self._first_visit("program", path) or not self.add(path):
            return
        real = Path(os.path.realpath(path))
        for folder in (path.parent, real.parent):
            if folder.name in ("bin", "shims"):
                self.programs(folder)
        modules = [parent for parent in real.parents if parent.name == "node_modules"]
        projects = [parent for parent in real.parents[:3] if any((parent / name).exists() for name in _MANIFESTS)]
        unpacked = [real.parent] if path.is_symlink() else []
        for folder in modules[-1:] or projects[:1] or unpacked:
            if not self._workspace.is_relative_to(folder):
                self.add(folder)
        for word in interpreter_of(path)[:1]:
            self.program(Path(word))

    def installation(self, prefix: Path) -> None:
        """A virtual environment, a conda environment or a Python."""
        if not self._first_visit("installation", prefix) or not self.add(prefix):
            return
        for line in _read(prefix / "pyvenv.cfg").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home":
                self.programs(Path(value.strip()))
        for packages in prefix.glob("lib/python*/*-packages"):
            self.packages(packages)

    def packages(self, folder: Path) -> None:
        """A site-packages folder, and the checkouts of its editable installs."""
        if not self._first_visit("packages", folder) or not self.add(folder):
            return
        for path, is_module in editable_installs(folder):
            self.add(path)
            if is_module:
                self.add(Path(f"{path}.py"))

    def _linked_program(self, link: Path) -> None:
        target = Path(os.path.realpath(link))
        if any(target.is_relative_to(folder) for folder in SYSTEM) and not target.is_relative_to(self._home):
            if not link.is_relative_to("/usr"):
                self.add(link)
        elif self.add(link):
            modules = [parent for parent in target.parents if parent.name == "node_modules"]
            if modules:
                self.add(modules[-1])
            elif target.parent.name == "bin":
                self.programs(target.parent)

    def _around(self, folder: Path) -> None:
        prefix = folder.parent
        if not self._first_visit("around", folder):
            return
        if folder.name == "shims" or any(os.path.exists(prefix / mark) for mark in ("pyvenv.cfg", "conda-meta")):
            self.installation(prefix)
        elif folder.name == "bin" and prefix != self._home:
            # Not the whole prefix: ~/.cargo holds a token, and ~/.local/share holds every program's data.
            for name in _BESIDE_BIN:
                self.add(prefix / name)
            for packages in prefix.glob("lib/python*/*-packages"):
                self.packages(packages)

    def _first_visit(self, role: str, path: Path) -> bool:
        first = (role, path) not in self._seen
        self._seen.add((role, path))
        return first


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
