"""Keeping `git switch` and `git submodule update --init` at work where the repository's `config` is read-only.

Each writes to it only what git does not know already, so git is told that in a file of the sandbox's own.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from branchwork.config import disk
from branchwork.workspace.sandbox.git import Entry, Repository, config_text, read_config

_LARGEST = 1_000_000
_ADVICE = (
    "the repository's git config is read-only here. Give a setting with `git -c NAME=VALUE` or `git config --global`. "
    "If this command both brought in a submodule and set it up, run it again"
)


class Presets:
    """`home` is that of the commands, none of which has run yet. They cannot write to `file`."""

    def __init__(self, repository: Repository, home: Path, file: Path) -> None:
        self._repository, self._file = repository, file
        self._sources: tuple[bytes, bytes] | None = None
        # Other repositories, such as those that a test makes, behave as they do anywhere.
        store = re.sub(r"[\\*?\[]", r"\\\g<0>", str(repository.store))
        with (home / ".gitconfig").open("ab") as settings:
            places = (store, f"{store}/worktrees/")
            settings.write(config_text((f"includeIf.gitdir:{place}.path", str(file)) for place in places))

    def refresh(self) -> None:
        """Before each command, since the last one may have switched to a branch with other submodules."""
        modules = _content(self._repository.top / ".gitmodules")
        sources = modules, modules and _content(self._repository.store / "config")
        if sources != self._sources:
            with disk.replacing(self._file) as file:
                file.write(config_text([("branch.autosetupmerge", "false"), *self._submodules(*sources)]))
            self._sources = sources

    def advice(self, output: str) -> list[str]:
        return [_ADVICE] if re.search(r"could not (write|lock) config file", output) else []

    def _submodules(self, modules: bytes, config: bytes) -> Iterator[Entry]:
        """What `git submodule init` would write."""
        if not modules:
            return
        top = self._repository.top
        own = read_config(top, config) or []
        remotes = [url for key, url in own if re.fullmatch(r"remote\..+\.url", key)]
        origin = dict(own).get("remote.origin.url") or next(iter(remotes), str(top))
        for key, value in read_config(top, modules) or ():
            if found := re.fullmatch(r"(submodule\..+)\.url", key):
                yield from ((key, _resolved(value, origin)), (f"{found[1]}.active", "true"))
            elif re.fullmatch(r"submodule\..+\.update=(checkout|rebase|merge|none)", f"{key}={value}"):
                yield key, value


def _resolved(url: str, origin: str) -> str:
    """One that starts with `../` or `./` is relative to the repository's own."""
    if not url.startswith(("./", "../")):
        return url
    base, parts = f"{origin.rstrip('/')}/", url.split("/")
    while parts and parts[0] in (".", ".."):
        if parts.pop(0) == "..":
            base = re.sub(r"[^/:]+/$", "", base)
    return base + "/".join(parts)


def _content(path: Path) -> bytes:
    """A link is not followed, since it may lead to what commands must not read."""
    with suppress(OSError), disk.open_regular(path) as file:
        return file.read(_LARGEST)
    return b""
