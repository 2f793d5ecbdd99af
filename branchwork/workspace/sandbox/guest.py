"""A program that lives in the sandbox and talks over its standard streams, such as a coding agent."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from branchwork.config.secret_files import is_secret
from branchwork.config.secrets import LARGEST_FILE, Secrets
from branchwork.workspace.sandbox.launcher import Command, Launcher
from branchwork.workspace.sandbox.software import links_on_the_way
from branchwork.workspace.sandbox.view import Access, View


@dataclass(frozen=True)
class Guest:
    """What such a program needs beyond a command's rights. Like a command, it gets an empty home folder.

    `folders` maps places in that home to real folders, which it may change, except for the `fixed` paths in them.
    `copies` maps places to files that it gets a copy of.
    """

    words: tuple[str, ...]
    folders: Mapping[str, Path] = field(default_factory=dict)
    fixed: tuple[Path, ...] = ()
    copies: Mapping[str, Path] = field(default_factory=dict)

    @property
    def programs(self) -> list[Path]:
        """The files that its command names."""
        named = (word.partition("=")[2] if word.startswith("-") else word for word in self.words)
        return [Path(word) for word in named if os.path.isabs(word) and os.path.isfile(word)]

    def admit(self, view: View, home: Path) -> None:
        """Open its folders in the view, and furnish its home. This is done before anything runs."""
        for place, folder in self.folders.items():
            view.rules[Path(os.path.realpath(folder))] = Access.WRITE
            (home / place).parent.mkdir(parents=True, exist_ok=True)
            (home / place).symlink_to(os.path.realpath(folder))
        # Dotfiles are often links. But the program can make links too, so one that leads to another name opens nothing.
        fixed = [path for path in self.fixed if path.exists() and path.resolve().name == path.name]
        view.rules |= {path.resolve(): Access.READ for path in fixed}
        links = (link for path in (*self.folders.values(), *fixed) for link in links_on_the_way(path))
        view.links |= {link: os.readlink(link) for link in links if view.access(link) is Access.HIDE}
        for place, file in self.copies.items():
            with suppress(FileNotFoundError):
                shutil.copy(file, home / place)


def secret_files(secrets: Secrets) -> Iterator[Path]:
    """Not those that only might hold a secret, such as a certificate, or an `.npmrc` with no token."""
    secrets.refresh()
    for path in secrets.files:
        with suppress(OSError), path.open(errors="replace") as file:
            text = file.read(LARGEST_FILE)
            if text.strip() and ((is_secret(path.name) and path.suffix != ".pem") or secrets.are_in(text)):
                yield path


@dataclass(frozen=True)
class Streams:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    exit_code: Callable[[], int | None]


@asynccontextmanager
async def started(launcher: Launcher, command: Command, cwd: Path) -> AsyncIterator[Streams]:
    """Leaving ends the command and all that it started. Raises OSError."""
    async with AsyncExitStack() as stack:
        if sys.platform == "win32":
            pipe = asyncio.subprocess.PIPE
            child = await asyncio.create_subprocess_exec(
                *command.argv, cwd=cwd, env=command.env, stdin=pipe, stdout=pipe, stderr=pipe
            )
            stack.enter_context(suppress(ProcessLookupError))
            stack.callback(child.kill)
            yield Streams(child.stdin, child.stdout, child.stderr, lambda: child.returncode)
            return
        ours, theirs = [], []
        for _ in range(3):
            near, far = socket.socketpair()
            theirs.append(stack.enter_context(far))
            ours.append(await asyncio.open_connection(sock=near))
            stack.callback(ours[-1][1].transport.abort)
        stdin, stdout, stderr = (far.fileno() for far in theirs)
        process = await launcher.start(command, stderr, (stdin, stdout))
        stack.callback(process.end)
        for far in theirs:
            far.close()
        yield Streams(ours[0][1], ours[1][0], ours[2][0], lambda: None if process.running else process.exit_code)
