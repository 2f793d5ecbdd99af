"""The user's package caches, as commands get them: whole enough to work offline, and with no way to change them.

Only the folders that hold packages are opened, never the ones above them, where the tools keep their tokens.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from branchwork.workspace.sandbox import bubblewrap, package_sources
from branchwork.workspace.sandbox.view import Access, View

_has_overlays = cache(bubblewrap.has_overlays)


@dataclass(frozen=True)
class Cache:
    """`real` is the user's folder, and `place` is where its tool looks under a command's home.

    With no overlay, a tool that has a way to use a cache that it cannot write is told so by `read_only`. Another gets
    folders of its own down to `depth`, with links below, since it writes near the top. With neither, it gets nothing.
    """

    real: Path
    place: str
    depth: int = 0
    read_only: dict[str, str] = field(default_factory=dict)


def find_caches() -> Iterator[Cache]:
    home, mac = Path(os.path.expanduser("~")), sys.platform == "darwin"

    def folder(default: Path, *names: str) -> Path:
        given = (os.path.expanduser(os.environ.get(name, "").split(os.pathsep)[0]) for name in names)
        return Path(os.path.realpath(next(filter(os.path.isabs, given), default)))

    caches = folder(home / ("Library/Caches" if mac else ".cache"), "XDG_CACHE_HOME")
    data = folder(home / ("Library" if mac else ".local/share"), "XDG_DATA_HOME")
    cargo, gradle = folder(home / ".cargo", "CARGO_HOME"), folder(home / ".gradle", "GRADLE_USER_HOME")
    npm = folder(home / ".npm", "npm_config_cache", "NPM_CONFIG_CACHE")
    pnpm = folder(folder(data / "pnpm", "PNPM_HOME") / "store", "npm_config_store_dir", "pnpm_config_store_dir")
    go = folder(folder(home / "go", "GOPATH") / "pkg/mod", "GOMODCACHE")
    own_caches, own_data = ("Library/Caches", "Library") if mac else (".cache", ".local/share")
    yield Cache(cargo / "registry", ".cargo/registry", depth=3)
    yield Cache(cargo / "git", ".cargo/git", depth=3)
    yield Cache(npm / "_cacache", ".npm/_cacache", depth=2)
    yield Cache(pnpm, f"{own_data}/pnpm/store", depth=3)
    yield Cache(caches / "pnpm", f"{own_caches}/pnpm", depth=1)
    yield Cache(go, "go/pkg/mod", read_only={"GOPROXY": (go / "cache/download").as_uri(), "GOSUMDB": "off"})
    yield Cache(home / ".m2/repository", ".m2/repository", depth=1)
    yield Cache(home / ".m2/wrapper", ".m2/wrapper", depth=1)
    shared = {"GRADLE_RO_DEP_CACHE": str(gradle / "caches")}
    yield Cache(gradle / "caches/modules-2", ".gradle/caches/modules-2", read_only=shared)
    yield Cache(gradle / "wrapper/dists", ".gradle/wrapper/dists", depth=3)
    yield Cache(folder(folder(home / ".cache", "XDG_CACHE_HOME") / "uv", "UV_CACHE_DIR"), ".cache/uv")
    yield Cache(folder(caches / "pip", "PIP_CACHE_DIR"), f"{own_caches}/pip", depth=1)


class PackageCaches:
    """For one session, and made before any of its commands runs. `view` is None if they are not confined.

    `bwrap` is the program, if that confines them. Commands then write to overlays, which last as long as the session.
    """

    def __init__(self, scratch: Path, home: Path, view: View | None, bwrap: str | None, online: bool) -> None:
        self._layers, self._home = scratch / "caches", home
        self._overlays: list[tuple[Path, Path]] = []
        self._work: list[str] = []
        self.variables = package_sources.variables()
        for each in find_caches():
            real = Path(os.path.realpath(each.real))
            if not os.path.isdir(real) or (view and not view.may_open(real)):
                continue
            with suppress(OSError):  # A command without a cache is better than no command.
                if bwrap and _has_overlays(bwrap, scratch.parent, real):
                    self._layer(real, each.place)
                elif online and (view or each.read_only):  # It could not add what it fetches.
                    continue
                elif each.read_only:
                    self.variables |= each.read_only
                elif each.depth:
                    _link_below(real, self._way_to(each.place), each.depth)
                else:
                    continue
                if view:
                    view.rules[real] = Access.READ
        if os.path.isdir(home / ".m2"):  # Java finds its home folder without HOME.
            self.variables["MAVEN_OPTS"] = f"-Duser.home={home}"
        if os.path.isdir(home / ".gradle") or "GRADLE_RO_DEP_CACHE" in self.variables:
            self.variables["GRADLE_USER_HOME"] = str(home / ".gradle")
        for place, text in package_sources.without_credentials():
            with suppress(OSError), self._way_to(place).open("x", encoding="utf-8") as file:
                file.write(text)

    def mounts(self, alone: bool) -> list[str]:
        """bwrap's options for one command. Each needs work folders of its own, which go once no other command runs."""
        while alone and self._work:
            work = self._work.pop()
            for folder in (f"{work}/work", work):
                with suppress(OSError):
                    os.rmdir(folder)
        options = []
        for real, upper in self._overlays:
            self._work.append(work := tempfile.mkdtemp(dir=self._layers))
            options += ["--overlay-src", str(real), "--overlay", str(upper), work, str(real)]
        return options if all(os.path.isdir(real) for real, _ in self._overlays) else []

    def _layer(self, real: Path, place: str) -> None:
        """The mount is at the real path: in the home folder, a command could put a link in its way."""
        self._layers.mkdir(exist_ok=True)
        self._way_to(place).symlink_to(real)
        self._overlays.append((real, Path(tempfile.mkdtemp(dir=self._layers))))

    def _way_to(self, place: str) -> Path:
        path = self._home / place
        if not path.resolve().is_relative_to(self._home):  # A coding agent's home has links to its real folders.
            raise FileExistsError(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def _link_below(real: Path, own: Path, depth: int) -> None:
    own.mkdir()
    for entry in real.iterdir():
        if entry.name == "tmp" or entry.name.endswith((".lck", ".lock")):
            continue
        if depth > 1 and entry.is_dir():
            _link_below(entry, own / entry.name, depth - 1)
        else:
            (own / entry.name).symlink_to(entry)
