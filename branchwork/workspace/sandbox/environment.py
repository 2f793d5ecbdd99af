"""The environment variables that a command gets, and the programs that it finds."""

import os
import shlex
import shutil
import site
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from branchwork.config.settings import Settings
from branchwork.workspace.sandbox.software import editable_installs

NO_SHELL = (
    "there is no bash on PATH, and shell commands and checks need one; "
    "on Windows, add the bin folder of Git for Windows to PATH, or use WSL 2"
)

# A list of what is safe, because no list of secrets' names is ever complete.
_PASSED = {
    *("LANG", "LANGUAGE", "TZ", "USER", "LOGNAME", "CI", "SOURCE_DATE_EPOCH", "OMP_NUM_THREADS"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH"),
    *("LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "CC", "CXX", "JAVA_HOME", "GOROOT", "NODE_PATH"),
    *("RUSTUP_HOME", "RUSTUP_TOOLCHAIN", "ASDF_DIR", "ASDF_DATA_DIR"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT"),
}
_NAME_FOLDERS = ("VIRTUAL_ENV", "CONDA_PREFIX", "NODE_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH")
_INDEXES = {"PIP_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY"}
_PROXIES = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
# These tools look under HOME, which is about to change.
_HOME_DEFAULTS = {"PYENV_ROOT": "~/.pyenv", "RUSTUP_HOME": "~/.rustup", "ASDF_DATA_DIR": "~/.asdf"}
_VENV = ".venv"
_VENV_PROGRAMS = "bin" if os.name == "posix" else "Scripts"
_OUR_VENV = "made-by-branchwork"  # A file in one that `project_venv` made.

_PYTHON = """#!/bin/sh
if [ "$1 $2 $3" = "-m pip install" ] && [ ! -e {venv} ]; then {python} {maker} {venv} {mark} || exit; fi
[ -x {venv}/bin/python ] && exec {venv}/bin/python "$@"
exec {python} "$@"
"""
_PROGRAMS = (
    *("git", "make", "gcc", "clang", "cmake", "node", "npm", "pnpm", "yarn", "bun", "go", "cargo", "java", "mvn"),
    *("dotnet", "ruby", "php", "Rscript", "uv", "pytest", "ruff", "mypy", "rg", "jq", "curl", "sqlite3", "pandoc"),
    *("libreoffice", "pdftotext", "ffmpeg"),
)
_PACKAGES = (
    *("numpy", "pandas", "polars", "scipy", "sklearn", "statsmodels", "matplotlib", "duckdb", "pyarrow", "openpyxl"),
    *("docx", "pptx", "pypdf", "PIL", "requests", "bs4", "lxml", "yaml"),
)


class Toolchain:
    """Where commands find programs, settled before any of them runs. A copy of the workspace shares it.

    With `stands_for`, what the user's environment finds in the first folder, their checkout, is found in the second.
    """

    def __init__(self, workspace: Path, stands_for: tuple[Path, Path] | None = None) -> None:
        self._workspace, self._stands_for = workspace, stands_for
        self._users = [self._ours(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
        self._uses_venv = _uses_venv(workspace / _VENV, self._ours)
        folders = [*([Path(_VENV, _VENV_PROGRAMS)] if self._uses_venv else []), Path("node_modules/.bin")]
        # One that a command makes goes last, or a program planted there would stand in for the one that a check names.
        self._first = [folder for folder in folders if os.path.isdir(workspace / folder)]
        self._last = [folder for folder in folders if folder not in self._first]

    def variables(self, root: Path, launchers: Path) -> dict[str, str]:
        """`root` is where commands find the workspace. Also fills `launchers` with `python` and `pip`."""
        venv = root / _VENV if self._uses_venv else None
        if os.name == "posix":
            _write_launchers(launchers, self._python, venv)
        active = {"VIRTUAL_ENV": str(venv)} if venv and os.path.isdir(venv) else {}
        first, last = ([root / folder for folder in folders] for folders in (self._first, self._last))
        path = [*first, launchers, *self._users, *last, os.path.dirname(sys.executable)]
        imports = self._imports_from(root) if root != self._workspace or self._stands_for else {}
        named = {name: os.environ[name] for name in _NAME_FOLDERS if name in os.environ and self._stands_for}
        moved = {name: os.pathsep.join(map(self._ours, value.split(os.pathsep))) for name, value in named.items()}
        return moved | active | imports | {"PATH": os.pathsep.join(dict.fromkeys(map(str, path)))}

    def _ours(self, path: str) -> str:
        if self._stands_for and os.path.isabs(path):
            for place in (Path(path), Path(os.path.realpath(path))):
                if place.is_relative_to(self._stands_for[0]):
                    return str(self._stands_for[1] / place.relative_to(self._stands_for[0]))
        return path

    def _imports_from(self, copy: Path) -> dict[str, str]:
        """Have Python import from a copy what it would from the workspace, by PYTHONPATH or an editable install."""
        workspace = self._workspace
        prefixes = (workspace / _VENV, Path(self._python).parent.parent)
        packages = (folder for prefix in prefixes for folder in prefix.glob("lib/python3*/*-packages"))
        installs = [path.parent if module else path for each in packages for path, module in editable_installs(each)]
        given = [Path(self._ours(path)) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
        project = self._stands_for[1] if self._stands_for else workspace
        ours = (Path(self._ours(str(path))) for path in installs)
        paths = [*given, *(path for path in ours if path.is_relative_to(project))]
        moved = [copy / path.relative_to(workspace) if path.is_relative_to(workspace) else path for path in paths]
        return {"PYTHONPATH": os.pathsep.join(map(str, moved))} if moved else {}

    def installed(self) -> tuple[list[str], list[str]]:
        """Which well-known programs and Python packages commands will find. Nothing is run to tell."""
        venv = self._workspace / _VENV
        has_venv = self._uses_venv and os.path.isdir(venv)
        programs = self._users_programs | _names(self._workspace / folder for folder in (*self._first, *self._last))
        packages = _packages(venv) if has_venv else set()
        if not has_venv or os.path.exists(venv / _OUR_VENV):
            packages |= self._users_packages
        return [name for name in _PROGRAMS if name in programs], [name for name in _PACKAGES if name in packages]

    @cached_property
    def shell(self) -> str | None:
        return shutil.which("bash") or shutil.which("sh") or shutil.which("/bin/sh")

    @cached_property
    def _users_programs(self) -> set[str]:
        return _names(map(Path, self._users)).intersection(_PROGRAMS)

    @cached_property
    def _users_packages(self) -> set[str]:
        return _packages(Path(self._python).parent.parent)

    @property
    def _python(self) -> str:
        return shutil.which("python3", path=os.pathsep.join(self._users)) or sys.executable


def command_environment(settings: Settings, temp: Path, toolchain: dict[str, str]) -> dict[str, str]:
    env = {name: os.path.expanduser(path) for name, path in _HOME_DEFAULTS.items()}
    env = {name: path for name, path in env.items() if os.path.isdir(path)}
    networking = _INDEXES | _PROXIES if settings.allow_net else _INDEXES if settings.allow_domains else set()
    for name, value in os.environ.items():
        # A URL with an @ carries a password.
        if name in _PASSED or name.startswith("LC_") or (name.upper() in networking and "@" not in value):
            env[name] = value
    return env | {
        **dict.fromkeys(("HOME", "TMPDIR", "TEMP", "TMP"), str(temp)),
        **toolchain,
        "TERM": "dumb",
        "NO_COLOR": "1",
        # There is no terminal for an editor, so a merge or a rebase keeps the message that git proposes.
        "GIT_EDITOR": "true",
        "PYTHONUSERBASE": site.getuserbase(),
        # A file rewritten within a second, at the same size, would be hidden by its stale .pyc.
        "PYTHONDONTWRITEBYTECODE": "1",
        # What was printed before a time-out is kept, and in order with stderr.
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        **{name: os.environ[name] for name in settings.pass_env if name in os.environ},
    }


def _packages(prefix: Path) -> set[str]:
    return _names(prefix.glob("lib/python3*/*-packages"))


def _names(folders: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            names.update(os.listdir(folder))
    return names


def _uses_venv(venv: Path, ours: Callable[[str], str]) -> bool:
    """An environment that the user has activated goes first. conda's base is active without anyone's choosing it."""
    conda = os.environ.get("CONDA_PREFIX") if os.environ.get("CONDA_DEFAULT_ENV") != "base" else None
    active = os.environ.get("VIRTUAL_ENV") or conda
    if not active or not os.path.lexists(venv) or os.path.exists(venv / _OUR_VENV):
        return True
    return os.path.realpath(ours(active)) == os.path.realpath(venv)


def _write_launchers(folder: Path, python: str, venv: Path | None) -> None:
    """Scripts, since a symbolic link would lose the interpreter's virtual environment."""
    maker = shutil.copy(Path(__file__).with_name("project_venv.py"), folder)
    words = {"python": python, "venv": venv, "maker": maker, "mark": _OUR_VENV}
    template = _PYTHON if venv else '#!/bin/sh\nexec {python} "$@"\n'
    script = template.format_map({name: shlex.quote(str(word)) for name, word in words.items()})
    scripts = dict.fromkeys(("python", "python3"), script)
    scripts |= dict.fromkeys(("pip", "pip3"), f'#!/bin/sh\nexec {shlex.quote(str(folder / "python"))} -m pip "$@"\n')
    for name, text in scripts.items():
        (folder / name).write_bytes(os.fsencode(text))
        (folder / name).chmod(0o755)
