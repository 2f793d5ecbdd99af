"""Which files of a workspace count: one walk that knows `.gitignore`, and what can be built again."""

import os
import re
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal, NamedTuple

from branchwork.config.disk import open_regular
from branchwork.config.secret_files import is_secret

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

HISTORY = (".git", ".hg", ".svn")
_GENERATED = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".venv", "node_modules"}
ENVIRONMENT_PARENTS = ("lib", "lib64", "Lib", "include", "Include", "share", "etc")
_ENVIRONMENTS_OWN = re.compile(
    rf"(.+?)/(?:pyvenv\.cfg|CACHEDIR\.TAG|\.lock|bin|Scripts|(?:{'|'.join(ENVIRONMENT_PARENTS)})/"
    r"(?:(?:python|pypy)[\d.]+t?|site|site-packages|man|jupyter))"
)
_SORTED_AT_ONCE = 10_000
_LARGEST_GITIGNORE = 100_000
_MOST_WILDCARDS = 6  # A pattern with more is not followed.
DEEPEST = 64
_ANY_NAME = "\0"  # No file has it, so only a pattern such as `jobs/*` matches it.

# Each .gitignore that applies, innermost first, with the folder it is in ("" or "src/").
Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]


class Entry(NamedTuple):
    """`path` is relative to the root, with forward slashes. What is `ignored` was not looked into."""

    path: str
    kind: Literal["file", "link", "folder", "special", "ignored"]


def is_rebuildable(name: str, contents: Container[str] = ()) -> bool:
    """Whether a folder of this name, with these names in it, is a cache or holds installed packages.

    Sources may lie beside a `pyvenv.cfg`, whatever tag the environment's maker put there.
    """
    return name in _GENERATED or ("CACHEDIR.TAG" in contents and "pyvenv.cfg" not in contents)


def is_environments_own(root: Path, path: str) -> bool:
    """Whether this is one of the files and folders that make up a virtual environment below the root."""
    found = _ENVIRONMENTS_OWN.fullmatch(path)
    return found is not None and os.path.exists(root / found[1] / "pyvenv.cfg")


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment with nothing else in it."""

    def is_own(path: Path) -> bool:
        if path.name in ENVIRONMENT_PARENTS and path.is_dir() and not path.is_symlink():
            return all(map(is_own, path.iterdir()))
        relative = path.relative_to(folder.parent).as_posix()
        return path.name in (".gitignore", "lib64") or is_environments_own(folder.parent, relative)

    with suppress(OSError):
        return (folder / "pyvenv.cfg").exists() and (folder.name == ".venv" or all(map(is_own, folder.iterdir())))
    return False


def walk(root: Path, start: str = "") -> Iterator[Entry]:
    """Everything under `root / start`, shallow first, following no link.

    Secrets, `.git`, caches and what `.gitignore` names come as `ignored`. A folder that cannot be read comes a
    second time, as `ignored`. A `start` that is ignored, or all of whose content is, is walked, since it was asked for
    by name.
    """
    pending = deque([_descend(root, start)])
    first = pending[0][0]
    while pending:
        prefix, rules = pending.popleft()
        rules = with_gitignore(root, prefix, rules)
        if start and prefix == first and is_ignored(prefix + _ANY_NAME, rules):
            rules = ()
        try:
            for item in _scan(root / prefix):
                entry = _classify(root, item, prefix + item.name, rules)
                if entry.kind == "folder":
                    pending.append((entry.path + "/", rules))
                yield entry
        except OSError:
            yield Entry(prefix.rstrip("/"), "ignored")


def ignoring(root: Path) -> Callable[[str], bool]:
    """Gives whether a `.gitignore` names a file."""

    @cache
    def rules_in(prefix: str) -> Rules:
        return with_gitignore(root, prefix, rules_in(_prefix_of(prefix[:-1])) if prefix else ())

    return lambda path: is_ignored(path, rules_in(_prefix_of(path)))


def _prefix_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _descend(root: Path, start: str) -> tuple[str, Rules]:
    prefix = ""
    rules: Rules = ()
    for part in PurePosixPath(start).parts:
        rules = with_gitignore(root, prefix, rules)
        prefix += part + "/"
        if is_ignored(prefix, rules):
            rules = ()
    return prefix, rules


def _scan(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Sorted a batch at a time, so that a reader who stops early does not pay for a folder of millions."""
    with os.scandir(folder) as items:
        while batch := sorted(islice(items, _SORTED_AT_ONCE), key=lambda item: item.name):
            yield from batch


def _classify(root: Path, item: os.DirEntry[str], path: str, rules: Rules) -> Entry:
    if item.name.lower() == ".git" or (is_secret(item.name) and not item.is_dir(follow_symlinks=False)):
        return Entry(path, "ignored")
    if item.is_dir(follow_symlinks=False):
        generated = (
            item.name in (*_GENERATED, *HISTORY) or is_environments_own(root, path) or is_environment(root / path)
        )
        left_out = generated or path.count("/") >= DEEPEST or is_ignored(path + "/", rules)
        return Entry(path, "ignored" if left_out else "folder")
    if is_ignored(path, rules):
        return Entry(path, "ignored")
    if item.is_symlink():
        return Entry(path, "link")
    return Entry(path, "file" if item.is_file() else "special")


def is_ignored(path: str, rules: Rules) -> bool:
    for prefix, spec in rules:
        verdict = spec.check_file(path[len(prefix) :]).include
        if verdict is not None:
            return verdict
    return False


def with_gitignore(root: Path, prefix: str, rules: Rules) -> Rules:
    path = root / prefix / ".gitignore"
    with suppress(OSError):
        if path.is_file():
            with open_regular(path) as file:
                return ((prefix, _parse(file.read(_LARGEST_GITIGNORE))), *rules)
    return rules


@lru_cache(maxsize=64)
def _parse(data: bytes) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def usable(line: str) -> bool:
        # Each wildcard multiplies the time that a failing match takes.
        if len(re.findall(r"\*+", line)) > _MOST_WILDCARDS:
            return False
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return False  # git, too, passes over a pattern that it cannot read
        return True

    return GitIgnoreSpec.from_lines(filter(usable, data.decode("utf-8-sig", "surrogateescape").splitlines()))
