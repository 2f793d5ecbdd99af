"""What a sandbox's commands share: a scratch folder, an environment, a supervisor, and what runs in the background."""

import contextlib
import os
import sys
import tempfile
import weakref
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from branchwork.config.settings import Settings
from branchwork.data_structure.text import encodable, one_line
from branchwork.workspace.sandbox import bubblewrap, git, landlock, seatbelt
from branchwork.workspace.sandbox.backend import Backend
from branchwork.workspace.sandbox.environment import NO_SHELL, Toolchain, command_environment
from branchwork.workspace.sandbox.git_guard import GitGuard
from branchwork.workspace.sandbox.git_presets import Presets
from branchwork.workspace.sandbox.guest import Guest, Streams, started
from branchwork.workspace.sandbox.hidden_files import DotenvFiles, HiddenFiles
from branchwork.workspace.sandbox.jobs import MAX_RUNNING, OWNER, Job
from branchwork.workspace.sandbox.launcher import Command, Confinement, Launcher
from branchwork.workspace.sandbox.network import Network
from branchwork.workspace.sandbox.obstacles import obstacle_in
from branchwork.workspace.sandbox.output import CommandResult
from branchwork.workspace.sandbox.package_caches import PackageCaches
from branchwork.workspace.sandbox.standin import StandIn
from branchwork.workspace.sandbox.view import Access, View

_MAX_ARGUMENT_CHARACTERS = 30_000  # Linux refuses an argument of 128 KB.
_GUARD = "git-guard"  # The supervisor knows this name.


@dataclass
class Owned:
    """What one subtask has running, by command, and the network that its commands share."""

    jobs: dict[str, Job] = field(default_factory=dict)
    network: Network | None = None

    def end(self) -> None:
        while self.jobs:
            self.jobs.popitem()[1].end()
        if self.network:
            self.network.close()

    def news(self) -> list[str]:
        """What has ended or was refused since the last command."""
        over = [job for job in self.jobs.values() if job.dismissed or not job.process.running]
        refusals = self.network.proxy.refusals() if self.network and self.network.proxy else []
        return [*(self.jobs.pop(job.text).end() for job in over), *refusals]


class Session:
    """Commands can write to the scratch folder's two temp folders alone, and once they run, Branchwork opens no file
    there by a name that they know. So no link that a command plants can redirect a write of ours.
    """

    def __init__(
        self,
        settings: Settings,
        workspace: Path,
        backend: Backend,
        toolchain: Toolchain,
        dotenv: DotenvFiles,
        stand_in: StandIn | None = None,
        hidden: Sequence[str] = (),
        guest: Guest | None = None,
    ) -> None:
        self._settings, self._backend, self._stand_in, self._guest = settings, backend, stand_in, guest
        self.owned: dict[str, Owned] = {}
        self._running = 0
        self._guard: GitGuard | None = None
        self._presets: Presets | None = None
        cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, cleanup.close)
        self._scratch = Path(cleanup.enter_context(_scratch_folder(workspace))).resolve()
        self._temp, launchers = self._scratch / "tmp", self._scratch / "bin"
        self._temp.mkdir()
        launchers.mkdir()
        (self._scratch / bubblewrap.EMPTY_FILE).touch()
        (self._scratch / bubblewrap.PRIVATE_TMP).mkdir()
        self._files, self._held_out = HiddenFiles(dotenv, workspace, stand_in, self._scratch), hidden
        self._workspace = workspace
        self._closed = self._files.closed_dotenv_files()
        cleanup.callback(self._files.release)
        git.write_user_settings(workspace, self._temp, self._files.ignore_list)
        self._files.ignore_users_secrets()
        cwd = stand_in.root if stand_in else workspace
        root = workspace if backend.kind == "bubblewrap" else cwd
        self.root, self.temp = root, self._temp
        """Where commands find the workspace, and their home and temp folder."""
        self._env = command_environment(settings, self._temp, toolchain.variables(root, launchers))
        self._shell = toolchain.shell
        view = self._make_view(workspace, hidden) if backend.confines else None
        bwrap = backend.program if backend.kind == "bubblewrap" else None
        online = settings.allow_net or bool(settings.allow_domains)
        self._caches = PackageCaches(self._scratch, self._temp, view, bwrap, online)
        self._env = self._caches.variables | self._env
        confinement = self._confinement()
        if confinement.ruleset is not None:
            cleanup.callback(os.close, confinement.ruleset)
        self._launcher = Launcher(cwd, self._scratch, confinement)
        cleanup.callback(self._launcher.close)
        cleanup.callback(_end_all, self.owned, self._guard)

    async def run(self, command: str | Sequence[str], files: Mapping[str, str], timeout: float) -> CommandResult:
        with contextlib.ExitStack() as cleanup:
            notes = cleanup.enter_context(self._watching())
            paths = {name: self._share(text, cleanup) for name, text in files.items()}
            words = self._script(command, cleanup) if isinstance(command, str) else command
            result = await self._launcher.run(self._command(words, paths), timeout)
        return result.noting(*notes, *(self._presets.advice(result.output) if self._presets else ()))

    async def start(self, text: str, seconds: float) -> CommandResult:
        if sys.platform == "win32":
            raise OSError("background commands do not work on Windows")
        jobs = self.owned.setdefault(OWNER.get(), Owned()).jobs
        with contextlib.ExitStack() as cleanup:
            notes = cleanup.enter_context(self._watching())
            if text in jobs:
                jobs.pop(text).end()
            if len(jobs) >= MAX_RUNNING:
                logs = " ".join(job.log for job in jobs.values())
                raise OSError(f"{MAX_RUNNING} are in the background already; stop one by deleting its file: {logs}")
            # Many add a & from habit, and the shell's end would be the end of what it started.
            command = self._command(self._script(f"trap wait EXIT; {text}", cleanup), {}, background=True)
            job = jobs[text] = await Job.start(text, command, self._launcher, self._temp)
            result = await job.settle(seconds)
            if not job.process.running:
                jobs.pop(text).end()
        return result.noting(*notes)

    @contextlib.asynccontextmanager
    async def host(self, variables: dict[str, str], notes: list[str]) -> AsyncIterator[Streams]:
        """Run the guest for the length of the block. Then `notes` gets what else is worth knowing."""
        assert self._guest
        found: list[str] = []
        try:
            with self._watching() as found:
                async with started(self._launcher, self._command(self._guest.words, variables), self.root) as streams:
                    yield streams
        finally:
            notes += found

    def tidy(self) -> list[str]:
        """Do what follows each command, for a guest that has answered and goes on running. Gives the same notes."""
        with self._watching() as notes:
            return notes

    def obstacle_in(self, output: str) -> str:
        return obstacle_in(output, self._settings, self._view, self._env)

    def end(self, owner: str) -> None:
        if owned := self.owned.pop(owner, None):
            busy = bool(owned.jobs)
            owned.end()
            if self._guard and busy:
                self._guard.take_back()
            if not self._is_busy:
                self._rest()

    def _rest(self) -> None:
        self._files.release()
        if self._guard:
            self._guard.hand_over(self._scratch / _GUARD, busy=False)

    @property
    def _is_busy(self) -> bool:
        return bool(self._running) or any(each.jobs for each in self.owned.values())

    def _make_view(self, workspace: Path, hidden: Sequence[str]) -> View:
        settings, stand_in, kind = self._settings, self._stand_in, self._backend.kind
        programs = self._guest.programs if self._guest else []
        view = self._view = View(settings, self._scratch, self._temp, may_commit=not stand_in, programs=programs)
        closed: list[str | Path] = [*hidden, *self._closed]
        read_only = view.guard(settings.protect, closed, bool(stand_in)) if self._backend.guards_files else []
        if view.repository and view.repository.store / "config" in read_only:
            self._presets = Presets(view.repository, self._temp, self._scratch / "git-presets")
        beside = (path for path in self._closed if view.access(path) is Access.READ)  # Landlock can hide these too.
        view.rules |= dict.fromkeys(beside, Access.HIDE)
        # A copy may be merged back, and its hooks with it.
        guarded = (stand_in.root, [stand_in.root], []) if stand_in else (workspace, view.writable, read_only)
        self._guard = GitGuard(*guarded)
        if self._guest:
            self._guest.admit(view, self._temp)
        if stand_in and kind != "bubblewrap":
            view.redirect(stand_in.root)
            view.rules |= {stand_in.shared[place]: view.access(stand_in.root / place) for place in stand_in.through}
        return view

    def _confinement(self) -> Confinement:
        kind, allow_net = self._backend.kind, self._settings.allow_net
        if kind == "bubblewrap":
            return bubblewrap.confinement(allow_net)
        return landlock.confinement(self._view, landlock.abi(), allow_net) if kind == "landlock" else Confinement()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[list[str]]:
        """Gives a list that, once a command is over, holds what else the model should know."""
        notes: list[str] = []
        if (guard := self._guard) and not self._is_busy:
            guard.trust()
            guard.hand_over(self._scratch / _GUARD, busy=True)
        if self._presets:
            self._presets.refresh()
        self._closed = self._files.closed_dotenv_files()
        held_out = self._held_out if self._backend.guards_files else ()
        self._files.keep_from_git([*self._closed, *(self._workspace / name for name in held_out)])
        self._running += 1
        try:
            yield notes
        finally:
            self._running -= 1
            if owned := self.owned.get(OWNER.get()):
                notes += owned.news()
            if guard and (paths := guard.take_back()):
                names = one_line(", ".join(map(str, paths)), 300)
                notes.append(f"set aside, since git would act on it outside the sandbox: {names}")
            self._files.note_new_files()
            if not self._is_busy:
                self._rest()

    def _script(self, text: str, cleanup: contextlib.ExitStack) -> list[str]:
        if not self._shell:
            raise OSError(NO_SHELL)
        long = len(text) > _MAX_ARGUMENT_CHARACTERS
        return [self._shell, self._share(text, cleanup)] if long else [self._shell, "-c", text]

    def _command(self, words: Sequence[str], variables: dict[str, str], background: bool = False) -> Command:
        backend, allow_net, network = self._backend, self._settings.allow_net, self._network(background)
        proxy = network.proxy if network else None
        if backend.kind == "bubblewrap":
            shares_net = allow_net or network is not None
            lasts = background or self._guest is not None
            caches = self._caches.mounts(
                alone=self._running == 1 and not any(each.jobs for each in self.owned.values())
            )
            options = bubblewrap.arguments(
                self._view, shares_net, self._scratch, self._stand_in, self._closed, lasts, caches
            )
            words = [backend.program, *options, *words]
        elif backend.kind == "seatbelt":
            rules = self._view.rules | dict.fromkeys(self._closed, Access.HIDE)
            options = seatbelt.arguments(rules, allow_net, proxy.port if proxy else None)
            words = [backend.program, *options, *words]
        env = self._env | variables | (proxy.variables if proxy else {})
        return Command(list(words), env, network.namespaces if network else ())

    def _network(self, background: bool) -> Network | None:
        """Until a subtask needs a network that lasts, bubblewrap gives each command a new one, which costs less."""
        backend, domains, owner = self._backend, self._settings.allow_domains, OWNER.get()
        network = self.owned[owner].network if owner in self.owned else None
        if network or self._settings.allow_net:
            return network
        if backend.kind == "bubblewrap" and (background or domains):
            network = Network.in_namespace(backend.program, domains)
        elif backend.kind == "seatbelt" and domains:
            network = Network.on_host(domains)
        if network:
            self.owned.setdefault(owner, Owned()).network = network
        return network

    def _share(self, text: str, cleanup: contextlib.ExitStack) -> str:
        """The path of a new file that holds `text` until `cleanup` ends."""
        fd, path = tempfile.mkstemp(dir=self._scratch)
        cleanup.callback(Path(path).unlink, missing_ok=True)
        with open(fd, "wb") as file:
            file.write(encodable(text).encode())
        return path


def _end_all(owned: dict[str, Owned], guard: GitGuard | None) -> None:
    busy = any(each.jobs for each in owned.values())
    while owned:
        owned.popitem()[1].end()
    if guard and busy:
        guard.take_back()
    if guard:
        guard.check_new_repositories()


def _scratch_folder(workspace: Path) -> "tempfile.TemporaryDirectory[str]":
    # Inside the workspace, commands could change all of it.
    places = [place for place in (tempfile.gettempdir(), "/tmp", "/var/tmp") if os.access(place, os.W_OK)]
    outside = next((place for place in places if not Path(place).resolve().is_relative_to(workspace)), None)
    return tempfile.TemporaryDirectory(prefix="branchwork-", dir=outside, ignore_cleanup_errors=True)
