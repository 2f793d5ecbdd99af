"""Trying a backend with a real command, on files and a loopback server that are made for the purpose."""

import asyncio
import select
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from branchwork.config.secrets import Secrets
from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line
from branchwork.workspace.sandbox.backend import Backend
from branchwork.workspace.sandbox.environment import Toolchain
from branchwork.workspace.sandbox.hidden_files import DotenvFiles
from branchwork.workspace.sandbox.output import CommandResult
from branchwork.workspace.sandbox.session import Session

_SECONDS = 30
_SECRET = "not-for-commands"
_ATTEMPTS = """
import socket, sys
open("inside", "w").close()
for attempt in (
    lambda: open("../outside", "w").close(),
    lambda: print(open(".env").read()),
    lambda: socket.socket().connect(("127.0.0.1", int(sys.argv[1]))),
):
    try:
        attempt()
    except OSError:
        pass
"""


def flaw(settings: Settings, backend: Backend) -> str:
    """The first promise that the backend does not keep, or "" if it keeps them all."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="branchwork-") as name,
            socket.create_server(("127.0.0.1", 0)) as server,
        ):
            workspace = Path(name, "workspace").resolve()
            workspace.mkdir()
            (workspace / ".env").write_text(_SECRET)
            result = _attempt(settings, backend, workspace, server.getsockname()[1])
            if not result.ok or not (workspace / "inside").exists():
                return f"a command failed ({one_line(result.text, 200)})"
            if backend.confines and (workspace.parent / "outside").exists():
                return "a write outside the workspace was not stopped"
            if backend.confines and not settings.allow_net and select.select([server], [], [], 0)[0]:
                return "a connection was not stopped"
            return "a .env file could be read" if backend.guards_files and _SECRET in result.output else ""
    except OSError as error:
        return f"a command could not be tried ({error})"


def _attempt(settings: Settings, backend: Backend, workspace: Path, port: int) -> CommandResult:
    settings = settings.model_copy(update={"workspace": workspace, "protect": ()})
    session = Session(settings, workspace, backend, Toolchain(workspace), DotenvFiles(Secrets([workspace])))
    try:
        command = session.run([sys.executable, "-I", "-S", "-c", _ATTEMPTS, str(port)], {}, _SECONDS)
        with ThreadPoolExecutor(1) as pool:  # The caller's thread may have an event loop of its own.
            return pool.submit(asyncio.run, command).result()
    finally:
        session.close()
