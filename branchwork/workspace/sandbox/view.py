"""Which paths a confined command may read and write. Every backend enforces this one view."""

import contextlib
import enum
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from branchwork.config.secret_files import holds_secrets
from branchwork.config.settings import Settings
from branchwork.workspace.sandbox import git_guard
from branchwork.workspace.sandbox.git import find_repository
from branchwork.workspace.sandbox.software import SYSTEM, installed_software, links_on_the_way, software_of

_SYSTEM_SECRETS = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private", "krb5.keytab", "environment")
_HOME_SECRETS = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".local/share/keyrings")
_SOFTWARE_NEEDS = (".pem", "pip.conf")


class Access(enum.Enum):
    HIDE = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


class View:
    """`rules` holds real paths: the deepest one above a file decides, and with none the file is hidden.

    `links` are the symbolic links that lead from hidden places to allowed ones. With `may_commit`, commands can
    write to the workspace's repository even where that lies outside it.
    """

    def __init__(
        self, settings: Settings, scratch: Path, temp: Path, may_commit: bool, programs: Iterable[Path] = ()
    ) -> None:
        self.workspace = _real(settings.workspace)
        self.private, self._own = private_folders(settings), (self.workspace, scratch)
        home = _real("~")
        asked = [self.workspace / os.path.expanduser(path) for path in settings.allow_read]
        system = [Path(path) for path in (*SYSTEM, "/etc/resolv.conf") if os.path.exists(path)]
        secrets = [_real(home / name) for name in _HOME_SECRETS]
        shut = tuple(f"{folder}/" for folder in (*secrets, *self.private))
        found = installed_software(self.workspace, home)
        software = [path for path in found if not f"{os.path.realpath(path)}/".startswith(shut)]
        software += [path for path in software_of(programs, self.workspace, home) if not self._is_ours(_real(path))]
        # An unprivileged user cannot read these anyway, and each one makes every command slower to start.
        secrets += [_real(f"/etc/{name}") for name in _SYSTEM_SECRETS if os.geteuid() == 0]
        for folder in (home, *(path for path in software if not str(path).startswith("/usr/"))):
            secrets += map(_real, _secrets_in(folder))

        self.rules = {_real(path): Access.READ for path in system}
        self.rules.setdefault(home, Access.HIDE)
        self.rules |= {_real(path): Access.READ for path in software}
        self.repository = find_repository(self.workspace)
        project = self.repository.top if self.repository else self.workspace
        self.rules |= {path: Access.HIDE for path in secrets if not path.is_relative_to(project)}
        self.rules |= {_real(path): Access.READ for path in asked if not self._is_ours(_real(path))}
        self.writable = [self.workspace]
        if self.repository and not self.repository.store.is_relative_to(self.workspace):
            top, store = self.repository.top, self.repository.store
            # Git would take the files that it cannot see for deleted, and `git commit -a` would record that.
            self.rules |= {top: Access.READ, store: Access.WRITE if may_commit else Access.READ}
            self.writable += [store] if may_commit else []
        self.rules |= dict.fromkeys(self.private, Access.HIDE)
        self.rules |= {self.workspace: Access.WRITE, scratch: Access.READ, temp: Access.WRITE}
        self.rules = {
            path: access
            for path, access in self.rules.items()
            if (path in self.private or os.path.exists(path))
            and access is not (Access.HIDE if path == path.parent else self.access(path.parent))
        }
        named = (*system, *software, *asked, Path(os.path.abspath(settings.workspace)))
        links = {link for path in named for link in links_on_the_way(path)}
        self.links = {link: os.readlink(link) for link in links if self.access(link) is Access.HIDE}

    def access(self, path: Path) -> Access:
        return next((self.rules[above] for above in (path, *path.parents) if above in self.rules), Access.HIDE)

    def may_open(self, path: Path) -> bool:
        """Whether it lies apart from the workspace, the session's own folders, and all that is hidden on purpose."""
        home = _real("~")
        closed = [*self._own, *self.private, *(_real(home / name) for name in _HOME_SECRETS)]
        overlaps = any(path.is_relative_to(each) or each.is_relative_to(path) for each in closed)
        return not overlaps and not path.is_relative_to("/proc") and not path.is_relative_to("/dev")

    def guard(self, protect: Iterable[str], hidden: Iterable[str | Path], in_copy: bool = False) -> list[Path]:
        """Add rules for protected and hidden paths, and git's hooks and configuration. Gives the last.

        This is done once, before any command runs: later, one command could swap a link while another is being set up.
        """
        protected = [Path(os.path.realpath(self.workspace / name)) for name in protect]
        guarded = {path: Access.READ for path in protected if path.is_relative_to(self.workspace)}
        controls = git_guard.controls(self.repository.store, in_copy) if self.repository else []
        controls += [self.workspace / ".git"] if os.path.isfile(self.workspace / ".git") else []
        controls = [path for path in controls if is_in_place(path) and self.access(path) is Access.WRITE]
        guarded |= dict.fromkeys(controls, Access.READ)
        guarded |= {Path(os.path.realpath(self.workspace / name)): Access.HIDE for name in hidden}
        for path, access in guarded.items():
            if os.path.exists(path) and self.access(path) is not Access.HIDE:
                self.rules[path] = access
        for root in self.writable:
            for path in [path for path in self.rules if root in path.parents]:
                # A path with a rule cannot be renamed, so a guarded file is not moved aside with its folder.
                for parent in path.parents[: len(path.parts) - len(root.parts) - 1]:
                    self.rules[parent] = self.access(parent)
        return controls

    def redirect(self, copy: Path) -> None:
        """Commands are to work in a copy that lies elsewhere. They still read the folders that it shares."""
        for path, access in list(self.rules.items()):
            if path.is_relative_to(self.workspace):
                self.rules[copy / path.relative_to(self.workspace)] = access
                self.rules[path] = Access.READ if access is Access.WRITE else access

    def _is_ours(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in (self.workspace, *self.private))


def private_folders(settings: Settings) -> list[Path]:
    """The journal's folder and the user's Branchwork settings."""
    from platformdirs import user_config_path

    return [_real(settings.home), _real(user_config_path("branchwork"))]


def is_in_place(path: Path) -> bool:
    return os.path.exists(path) and os.path.realpath(path) == str(path)


def _secrets_in(folder: Path) -> list[Path]:
    """An editable install opens a whole checkout, and its top is where people keep keys."""
    named = (entry for entry in _entries(folder) if holds_secrets(entry.name) and os.path.isfile(entry))
    return [Path(entry) for entry in named if not entry.name.endswith(_SOFTWARE_NEEDS)]


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
