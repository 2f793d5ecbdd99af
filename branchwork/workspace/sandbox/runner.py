"""Running commands in the workspace, confined by the best means that this machine has."""

import copy
import os
import sys
import threading
import time
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from branchwork.config.secrets import Secrets
from branchwork.config.settings import Settings
from branchwork.data_structure.text import encodable, printable
from branchwork.workspace.sandbox import bubblewrap, landlock, trial
from branchwork.workspace.sandbox.backend import Kind
from branchwork.workspace.sandbox.choosing import choose
from branchwork.workspace.sandbox.environment import NO_SHELL, Toolchain
from branchwork.workspace.sandbox.git import find_repository
from branchwork.workspace.sandbox.guest import Guest, secret_files
from branchwork.workspace.sandbox.hidden_files import DotenvFiles
from branchwork.workspace.sandbox.jobs import START_SECONDS
from branchwork.workspace.sandbox.output import WATCHER, CommandResult
from branchwork.workspace.sandbox.pace import Pace
from branchwork.workspace.sandbox.session import Session
from branchwork.workspace.sandbox.standin import StandIn

__all__ = ["CommandResult", "Sandbox"]

_MOST_MOUNTED = 200


class Sandbox:
    """Runs commands for one workspace. Nothing that lasts is created or started before the first command."""

    def __init__(self, settings: Settings) -> None:
        self._asked_for_all = settings.allow_net and bool(settings.allow_domains)
        self._settings = settings.model_copy(update={"allow_net": False}) if settings.allow_domains else settings
        self._workspace = Path(os.path.realpath(settings.workspace))
        self.backend = choose(self._settings, self._workspace)
        self.toolchain = Toolchain(self._workspace, settings._stands_for)
        self.secrets = _secrets_in_reach(settings, self._workspace)
        self._dotenv = DotenvFiles(self.secrets)
        self._lock = threading.Lock()
        self._session: Session | None = None
        self._stand_in: StandIn | None = None
        self._hidden: Sequence[str] = ()
        self.pace = Pace()

    @property
    def kind(self) -> Kind:
        return self.backend.kind

    @property
    def confines(self) -> bool:
        return self.backend.confines

    @property
    def network(self) -> str:
        """What commands can reach, in words."""
        if self._settings.allow_net or not self.confines:
            return "the network"
        hosts = ", ".join(self._settings.allow_domains)
        if self.kind == "bubblewrap":
            return f"only their own servers on localhost{' and ' if hosts else ''}{hosts}"
        return f"{f'only {hosts}' if hosts else 'no network'}, not even a server of their own on localhost"

    @cached_property
    def warnings(self) -> list[str]:
        """What is not as the user might expect."""
        settings, obstacle = self._settings, self.backend.obstacle
        found = [] if self.toolchain.shell else [NO_SHELL]
        if self.kind == "unavailable":
            found.append(f"no sandbox works here, so commands run with all your rights: {obstacle}")
        elif obstacle and not settings.allow_net:
            found.append(
                "under Landlock, commands cannot reach even a server of their own on localhost without --allow-net. "
                f"bubblewrap allows that, but {obstacle}"
            )
        if settings.allow_domains and not self.confines:
            found.append("with no sandbox, --allow-domain keeps commands from no host")
        elif self._asked_for_all:
            found.append("--allow-net is ignored, since --allow-domain names the only hosts that commands may reach")
        unset = [name for name in settings.pass_env if name not in os.environ]
        found += [f"{name} is not set, so --pass-env has nothing to pass" for name in unset]
        own = (Path(path).resolve() for path in (sys.prefix, __file__))
        if self.confines and any(path.is_relative_to(self._workspace) for path in own):
            found.append(
                "Branchwork is installed inside the workspace, so commands can change it; install it elsewhere"
            )
        return found + landlock.warnings(settings) if self.kind == "landlock" else found

    def flaw(self) -> str:
        """Try a command, and say which promise was not kept, if any."""
        return trial.flaw(self._settings, self.backend)

    @cached_property
    def has_overlays(self) -> bool:
        """Whether a copy's commands can write to the folders that it shares, without changing the real ones."""
        program, home = self.backend.program, self._settings.home
        return self.kind == "bubblewrap" and bubblewrap.has_overlays(program, home, self._workspace)

    def guard(self, protected: Sequence[str], hidden: Sequence[str], readable: Sequence[Path]) -> None:
        """To be called before the first command. Each protected file is a mount, so only so many are read-only."""
        settings, self._hidden = self._settings, hidden
        protect = tuple(dict.fromkeys((*settings.protect, *protected[:_MOST_MOUNTED])))
        self._settings = settings.model_copy(
            update={"protect": protect, "allow_read": (*settings.allow_read, *readable)}
        )

    def for_copy(self, stand_in: StandIn) -> "Sandbox":
        """A sandbox like this one, whose commands work in a copy of the workspace."""
        other = copy.copy(self)
        other._lock, other._session, other._stand_in = threading.Lock(), None, stand_in
        return other

    @cached_property
    def closed_to_guests(self) -> list[Path]:
        """A guest sends what it reads past our masks. This is settled once, so that files it makes stay open to it."""
        opened = [os.path.realpath(self._workspace / os.path.expanduser(path)) for path in self._settings.allow_read]
        return [path for path in secret_files(self.secrets) if not any(map(path.is_relative_to, opened))]

    def for_guest(self, guest: Guest) -> Session:
        """A session of the guest's own, with the network. The caller closes it."""
        settings = self._settings.model_copy(update={"allow_net": True, "allow_domains": ()})
        hidden = [*self._hidden, *map(str, self.closed_to_guests)]
        return Session(
            settings, self._workspace, self.backend, self.toolchain, self._dotenv, self._stand_in, hidden, guest
        )

    def obstacle_in(self, output: str) -> str:
        """How the sandbox seems to have made a command fail, with the flag that would help, or ""."""
        return self._open().obstacle_in(output) if self.confines else ""

    def describe(self) -> str:
        if not self.confines:
            return f"{self.kind}: commands are not confined"
        name = f"{self.kind} ({self.backend.program})" if self.backend.program else f"Landlock (ABI {landlock.abi()})"
        return f"{name}: commands write to the workspace and a private temp folder, and can reach {self.network}"

    async def run(
        self,
        command: str | Sequence[str],
        *,
        files: Mapping[str, str] | None = None,
        timeout: float | None = None,
        raised_by: str = "--command-timeout",
    ) -> CommandResult:
        """Run a shell command, or a program with its arguments, and end whatever it leaves running.

        `files` maps a variable's name to text: the command finds the text in the file that the variable names.
        """
        seconds, began = self._settings.command_timeout if timeout is None else timeout, time.monotonic()
        try:
            words = _usable(command) if isinstance(command, str) else [_usable(word) for word in command]
            if not (words or isinstance(words, str)):
                raise OSError("it is empty")
            result = await self._masked(self._open().run(words, files or {}, seconds))
        except OSError as error:
            return _not_run(error)
        if not result.timed_out:
            self.pace.longest = max(self.pace.longest, time.monotonic() - began)
        limit = f"the limit was {seconds:g} seconds; {raised_by} raises it"
        return result.noting(limit) if result.timed_out else result

    async def start(self, command: str, wait: float | None = None) -> CommandResult:
        """Start a shell command that runs on until `end_background`, and `wait` for it to listen on a port or end."""
        try:
            return await self._masked(self._open().start(_usable(command), wait or START_SECONDS))
        except OSError as error:
            return _not_run(error)

    @property
    def background(self) -> dict[str, tuple[str, ...]]:
        """By owner, the background commands whose end nobody has been told of."""
        return {owner: tuple(owned.jobs) for owner, owned in self._session.owned.items()} if self._session else {}

    def end_background(self, owner: str) -> None:
        if self._session:
            self._session.end(owner)

    def close(self) -> None:
        """End the background commands and the supervisor, and delete the temp folder. A later command gets new ones."""
        with self._lock:
            if self._session:
                self._session.close()
            self._session = None

    async def _masked(self, command: Awaitable[CommandResult]) -> CommandResult:
        """Only what leaves the sandbox is masked, so a pipe or a redirection carries the real values."""
        watcher = WATCHER.get()
        watching = WATCHER.set(watcher and (lambda tail: watcher(self.secrets.hide(tail))))
        try:
            result = await command
        finally:
            WATCHER.reset(watching)
        return replace(result, output=self.secrets.hide(result.output))

    def _open(self) -> Session:
        with self._lock:
            if not self._session:
                self._session = Session(
                    self._settings,
                    self._workspace,
                    self.backend,
                    self.toolchain,
                    self._dotenv,
                    self._stand_in,
                    self._hidden,
                )
            return self._session


def _secrets_in_reach(settings: Settings, workspace: Path) -> Secrets:
    """The keys, and what commands can read: the workspace's whole repository, and what the settings add."""
    repository = find_repository(workspace)
    places = [repository.top, repository.store] if repository else []
    places += (Path(os.path.realpath(workspace / os.path.expanduser(path))) for path in settings.allow_read)
    # The workspace is searched by itself, so that a huge repository around it cannot use up the limit.
    secrets = Secrets([workspace, *(path for path in places if not path.is_relative_to(workspace))], settings.secrets)
    for name in settings.pass_env:
        secrets.learn(name, os.fsencode(f"{name}={os.environ.get(name, '')}"))
    return secrets


def _usable(word: str) -> str:
    if "\0" in word:
        raise OSError("it holds a NUL character")
    return encodable(word)


def _not_run(error: OSError) -> CommandResult:
    return CommandResult(126, printable(f"cannot run the command: {error}"))
