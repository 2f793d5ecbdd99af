"""Where an agent's program runs: in the sandbox, with the network, the workspace, and its own folders and keys."""

import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

from branchwork.acp_client.habits import CLAUDE
from branchwork.acp_client.program import Program
from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import ProviderError, UsageError
from branchwork.workspace.sandbox.guest import Guest, Streams
from branchwork.workspace.sandbox.session import Session
from branchwork.workspace.sandbox.software import interpreter_of
from branchwork.workspace.workspace import Workspace

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CLAUDE_KEY = "ANTHROPIC_API_KEY"


class Lodging:
    """One conversation's place. `folder` is where the agent finds the workspace, and `temp` is its own to write to.

    `closed` names the files hidden from it, and `advice` is what else it must know to work here.
    """

    def __init__(self, program: Program, settings: Settings, workspace: Workspace, session: Session) -> None:
        self.program, self.folder, self.temp = program, session.root, session.temp
        self._notes: list[str] = []
        self.closed = _closed_files(settings, workspace) if workspace.sandbox.backend.guards_files else ""
        self._session, self._backend = session, workspace.sandbox.backend
        habits, confined = program.habits, self._backend.confines
        # Where no mount closes a protected file, we have to hear of each edit.
        unguarded = bool(settings.protect or settings.protect_existing) and not self._backend.guards_files
        asks = settings.approve or unguarded or self._backend.kind == "unavailable"
        self.mode = habits.asking_mode if asks else habits.sandboxed_mode if confined else habits.unconfined_mode
        self.advice = habits.asking_advice if asks and confined else ""
        self._variables = {
            **{name: value for name, value in os.environ.items() if self._gets(name, settings)},
            **habits.variables,
            **(habits.asking_variables if asks else {}),
            "PWD": str(self.folder),
        }

    @asynccontextmanager
    async def running(self, variables: Mapping[str, str]) -> AsyncIterator[Streams]:
        async with self._session.host({**self._variables, **variables}, self._notes) as streams:
            yield streams

    def end_turn(self) -> None:
        self._notes += self._session.tidy()

    def news(self) -> list[str]:
        """What the sandbox has had to tell since the last call."""
        news, self._notes[:] = list(self._notes), []
        return news

    def is_scratch(self, path: Path) -> bool:
        """Whether it lies in a temporary folder that only this agent sees. The workspace itself may be under /tmp."""
        private = self._backend.kind == "bubblewrap" and path.is_relative_to("/tmp")
        return path.is_relative_to(self.temp) or (private and path.parts[:3] != self.folder.parts[:3])

    def _gets(self, name: str, settings: Settings) -> bool:
        """Beyond what every command gets. Its provider sees whatever it sees, so it gets no other program's keys."""
        if name in settings.pass_env:
            return True
        if name.startswith("BRANCHWORK_") or (name == _CLAUDE_KEY and self._has_subscription()):
            return False
        return not self._backend.confines or name.startswith(self.program.habits.prefixes) or name.upper() in _PROXIES

    def _has_subscription(self) -> bool:
        """Claude would bill a key that was exported for other programs, though the user has logged in."""
        if self.program.habits is not CLAUDE or os.environ.get("ANTHROPIC_BASE_URL"):
            return False
        own = CLAUDE.folders[0].path
        signs = {own / ".credentials.json": b'"claudeAiOauth"'}
        signs |= {folder / ".claude.json": b'"oauthAccount"' for folder in (own, Path.home())}
        logged_in = any(path.is_file() and sign in path.read_bytes() for path, sign in signs.items())
        return logged_in or bool(os.environ.get("CLAUDE_CODE_OAUTH_TOKEN"))


@contextmanager
def lodge(program: Program, settings: Settings, workspace: Workspace) -> Iterator[Lodging]:
    sandbox = workspace.sandbox
    try:
        session = sandbox.for_guest(_guest(program, settings) if sandbox.confines else Guest(program.arguments))
    except OSError as error:
        raise ProviderError(f"{program.name} cannot be started: {error}") from error
    with closing(session):
        yield Lodging(program, settings, workspace, session)


def _guest(program: Program, settings: Settings) -> Guest:
    habits, home = program.habits, Path.home()
    folders = {each.place: each.path for each in habits.folders}
    for folder in _added_folders(settings):
        folders[str(folder.relative_to(home)) if folder.is_relative_to(home) else f".more/{len(folders)}"] = folder
    for folder in folders.values():
        folder.mkdir(0o700, parents=True, exist_ok=True)
    fixed = tuple(habits.folders[0].path / name for name in habits.settings)
    for path in fixed[:1]:  # Only what exists can be made read-only.
        with suppress(FileExistsError), path.open("x") as file:
            file.write(habits.blank)
    # On a command's PATH, the project's own node or python would come first.
    words = (*interpreter_of(Path(program.arguments[0])), *program.arguments)
    return Guest(words, folders, fixed, {name: home / name for name in habits.copies})


def _added_folders(settings: Settings) -> list[Path]:
    return [Path(os.path.abspath(settings.workspace / each.expanduser())) for each in settings.agent_folders]


def _closed_files(settings: Settings, workspace: Workspace) -> str:
    """The secret files that an agent is not to read, in words."""
    names = (os.path.relpath(path, settings.workspace.resolve()) for path in workspace.sandbox.closed_to_guests)
    return printable(one_line(", ".join(names), 500))


def check_lodging(program: Program, settings: Settings, workspace: Workspace) -> None:
    """Raises UsageError if the agent could reach what it must not."""
    sandbox = workspace.sandbox
    if sandbox.kind != "none" and (names := _closed_files(settings, workspace)) and not sandbox.backend.guards_files:
        raise UsageError(
            f"the sandbox here cannot hide {names} from {program.name}, whose provider would get their secrets. "
            "Use bubblewrap, move them out of the workspace, or name each that it may read with --allow-read"
        )
    for folder in _added_folders(settings):
        held = (workspace.folder.root, settings.home.resolve(), Path.home().resolve())
        real = folder.resolve()
        if any(each.is_relative_to(real) for each in held) or any(map(real.is_relative_to, held[:2])):
            fault = "holds your home folder, or overlaps the workspace or the journal"
            raise UsageError(f"--agent-folder {folder} {fault}: name a folder that is {program.name}'s own")
