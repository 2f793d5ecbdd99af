"""The files that a goal names: those to be made, and the programs that are there."""

import re
from collections.abc import Collection
from itertools import chain
from pathlib import PurePath

from branchwork.errors import ToolError
from branchwork.profiles.small.wording import sentences
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.files.previews import file_names

_TESTS = re.compile(r"(?<![a-z])(tests?|check|verify|conftest)(?![a-z])")
_SEARCHED = 2_000
_FROM_THE_ROOT = re.compile(r"(?<!\S)/\S+")
_ITEM = re.compile(r"(?:\d{1,2}\.|[-*]) ")
# Unlike "example.org" or "os.path", a word with one of these endings is nearly always a file.
_SURELY_A_FILE = (".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".log", ".py", ".html", ".yaml", ".toml", ".ini")


def to_make(folder: Folder, text: str, made: Collection[str] = ()) -> list[str]:
    """The files that it names and that were not there to begin with. `made` are those that the run has created."""
    text = _FROM_THE_ROOT.sub("", text)  # Such as /robots.txt, which is no file of the workspace.
    said = [file_names([sentence]) for sentence in sentences(text)]
    named = [name for name in dict.fromkeys(chain(*said)) if name.endswith(_SURELY_A_FILE) and _may_write(folder, name)]
    if not (new := [name for name in named if name.isascii() and not folder.resolve(name).exists()]):
        return [name for name in named if name in made]
    # A goal may leave out an input's folder, and in Chinese the end of an input's name can pass for a name.
    there = [*folder.files(_SEARCHED), *(name for name in named if folder.resolve(name).exists())]

    def stands_for(name: str, path: str) -> bool:
        """One sentence with both raw/a.csv and a.csv means two files."""
        return _ends_in(path, name) and not (path.endswith(f"/{name}") and any({name, path} <= {*s} for s in said))

    new = [name for name in new if not any(stands_for(name, path) for path in there)]
    return [name for name in named if name in new or name in made]


def _ends_in(path: str, name: str) -> bool:
    before = path.removesuffix(name)[-1:]
    return path.endswith(name) and (before == "/" or not before.isascii())


def programs(folder: Folder, text: str) -> list[str]:
    """The Python files that it names and that may be changed, which tests and checks never are."""
    names = [name for name in file_names([text])[:30] if name.endswith(".py") and _may_write(folder, name)]
    return [name for name in names if folder.resolve(name).is_file() and not _TESTS.search(PurePath(name).stem)]


def shares(goal: str, files: Collection[str]) -> dict[tuple[str, ...], str]:
    """The goal's own sentences about each file. One is about the files that it first names, or else the last ones."""
    left, opening = set(files), []
    groups: dict[tuple[str, ...], list[str]] = {}
    for sentence in sentences(goal):
        if first_named := tuple(name for name in file_names([sentence]) if name in left):
            left -= set(first_named)
            groups[first_named] = [sentence]
        elif groups:
            next(reversed(groups.values())).append(sentence)
        else:
            opening.append(sentence)
    # The opening of a list holds for every item. Any other describes the inputs, and would mislead a part that works
    # on another's output.
    inputs, told = set(file_names(opening)), {}
    for place, (names, own) in enumerate(groups.items()):
        read, item = set(file_names(own)) - set(names), _ITEM.match(own[0])
        own[0] = own[0][item.end() if item else 0 :]
        told[names] = " ".join([*(opening if item or not place or read & inputs else []), *own])
    return told


def _may_write(folder: Folder, name: str) -> bool:
    try:
        return folder.writable(name).is_relative_to(folder.root)
    except (ToolError, OSError):
        return False
