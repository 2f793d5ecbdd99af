"""Which changes are shown. What git ignores is kept for undo, but is out of sight unless the work is about it."""

import os
import re
import subprocess
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from branchwork.config.ignore import ignoring
from branchwork.data_structure.text import encodable, one_line
from branchwork.workspace.history.state import above
from branchwork.workspace.sandbox.git import find_repository, git_dir_of, git_program

_NAMED = 8
_SECONDS = 60
_WORD = re.compile(r"[\w.*@+~/-]+")
_QUOTED = re.compile(r"[`'\"]([^`'\"\n]{1,200})[`'\"]|(\S+) (?:folder|directory)\b")


def out_of_sight(root: Path, paths: Collection[str], texts: Sequence[str]) -> set[str]:
    """The files that git ignores, of those that none of the `texts` names."""
    if not (ignored := _ignored(root, paths) if paths else set()):
        return ignored
    text = "\n".join(texts).replace(f"{root.as_posix()}/", "")
    # In text without spaces, such as Chinese, a name runs into the words around it.
    words = {word.rstrip(".") for word in (*_WORD.findall(text), *re.findall(_WORD.pattern, text, re.ASCII))}
    # "Make the build pass" does not name build/.
    marked = {word for word in words if "/" in word} | {"".join(found) for found in _QUOTED.findall(text)}
    folders = tuple(f"/{_plain(word)}/" for word in marked if _plain(word))
    files = {_plain(word) for word in words | marked if "." in word or word in marked}
    patterns = [word for word in files if 0 < word.count("*") <= 3 and re.search(r"\*.*\.\w|\w/.*\*", word)]

    def is_named(path: str) -> bool:
        if path in words or path in files or path.rpartition("/")[2] in files or (" " in path and path in text):
            return True
        return any(each in f"/{path}" for each in folders) or any(fnmatchcase(path, each) for each in patterns)

    return {path for path in ignored if not is_named(path)}


def summary(root: Path, paths: Collection[str]) -> str:
    """One line for all of them, which names each ignored folder once."""
    folders = {f"{folder}/" for path in paths for folder in above(path)}
    ignored = _ignored(root, folders) if folders else folders

    def top(path: str) -> str:
        return min((f"{folder}/" for folder in above(path) if f"{folder}/" in ignored), default=path)

    counts = sorted(Counter(map(top, paths)).items(), key=lambda each: (each[0].endswith("/"), each[0]))
    named = [
        one_line(encodable(name), 80) + (f" ({count:,} file{'s' * (count > 1)})" if name.endswith("/") else "")
        for name, count in counts[:_NAMED]
    ]
    more = f" and {sum(count for _, count in counts[_NAMED:]):,} more files" if len(counts) > _NAMED else ""
    return f"[Also changed, and ignored by git: {', '.join(named)}{more}]\n" if paths else ""


def _plain(word: str) -> str:
    return word.removeprefix("./").strip("/")


def _ignored(root: Path, paths: Collection[str]) -> set[str]:
    """In a repository git is asked, which also knows the user's own lists. It never ignores a file that it tracks."""
    repository = find_repository(root)
    if not repository:
        return set(filter(ignoring(root), paths))
    own = [f"./{path}" for path in paths]  # A name such as `:x` is no pattern.
    found = ask_git(root, repository.top, ["check-ignore", "--no-index", "--stdin"], [".", *own])
    # A workspace that lies in an ignored folder is no part of that repository.
    if found is None or ("." in found and root != repository.top):
        ignored = set(filter(ignoring(root), paths))
    else:
        ignored = {path[2:] for path in found - {"."}}
    return ignored and ignored - (ask_git(root, repository.top, ["ls-files"]) or set())


def ask_git(root: Path, top: Path, words: Sequence[str], paths: Iterable[str] = ()) -> set[str] | None:
    """Neither command runs a hook or a filter."""
    places = [f"--git-dir={git_dir_of(top)}", f"--work-tree={top}"]
    wanted = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "USERPROFILE", "SYSTEMROOT")
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [git_program(root) or os.devnull, "-c", "core.fsmonitor=", *places, *words, "-z"],
            cwd=root,
            env={"GIT_ALLOW_PROTOCOL": "", **{name: os.environ[name] for name in wanted if name in os.environ}},
            input=os.fsencode("".join(f"{path}\0" for path in paths)),
            capture_output=True,
            timeout=_SECONDS,
        )
        if done.returncode in (0, 1):
            return set(filter(None, os.fsdecode(done.stdout).split("\0")))
    return None
