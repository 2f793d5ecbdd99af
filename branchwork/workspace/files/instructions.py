"""The files in which a project instructs agents: AGENTS.md or CLAUDE.md in any folder, and Agent Skills."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import yaml

from branchwork.config.ignore import walk
from branchwork.data_structure.inputs import Instructions, Skill, scope_of
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError
from branchwork.workspace.files.folder import Folder
from branchwork.workspace.sandbox.git import find_repository

_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_SKILLS = (".agents/skills", ".claude/skills")
_MOST_ENTRIES = 20_000
_MOST_FILES = 100
_MOST_IMPORTS = 20
_LONGEST = 64_000
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |\S)+)")


def read_instructions(folder: Folder, home: Path) -> tuple[Instructions, list[str]]:
    """What could be read, and warnings about the rest. `home` is where journals are kept."""
    reader = _Reader(folder, home)
    found = (path for place in reversed(_SKILLS) for path in sorted(folder.root.glob(f"{place}/*/SKILL.md")))
    by_name = {path.parent.name: folder.relative(path) for path in found}
    files = {path: text for path in reader.few(list(reader.chosen())) if (text := reader.with_imports(path))}
    skills = {path: text for path in reader.few(list(by_name.values())) if (text := reader.text(path, path))}
    described = {path: Skill(description=_description(text), text=text) for path, text in skills.items()}
    return Instructions(files=files, skills=described), list(dict.fromkeys(reader.warnings))


class _Reader:
    """Paths are relative to the workspace, so one above it starts with `../`."""

    def __init__(self, folder: Folder, home: Path) -> None:
        self.warnings: list[str] = []
        self._folder = self._repository = folder
        self._standing: set[str] = set()
        if repository := find_repository(folder.root):
            with suppress(UsageError):  # It holds the journals, so it stays closed.
                self._repository = Folder(repository.top, home)
        self._height = len(folder.root.relative_to(repository.top).parts) if repository else 0

    def chosen(self) -> Iterator[str]:
        """One file for each folder, outermost first: AGENTS.md, unless a CLAUDE.md imports it and so says more."""
        root = self._folder.root
        above = ([f"{'../' * steps}{name}" for name in _NAMES] for steps in range(self._height, 0, -1))
        groups = [[path for path in paths if os.path.lexists(root / path)] for paths in above]
        inside: dict[str, list[str]] = {}
        # A file that .gitignore names is among the entries too, and many people keep their own notes out of git.
        for entry in islice(walk(root), _MOST_ENTRIES):
            if entry.path.rpartition("/")[2] in _NAMES:
                inside.setdefault(scope_of(entry.path), []).append(entry.path)
        for paths in filter(None, [*groups, *(inside[scope] for scope in sorted(inside, key=bool))]):
            first, *others = sorted(paths, key=lambda path: (path.count("/"), path))
            yield next((path for path in others if first in self._imports(path, self._start(path, path) or "")), first)

    def few(self, paths: list[str]) -> list[str]:
        if len(paths) > _MOST_FILES:
            left = paths[_MOST_FILES]
            self.warnings.append(f"{left} and later ones are left out: at most {_MOST_FILES} such files are read")
        return paths[:_MOST_FILES]

    def with_imports(self, path: str) -> str:
        """Each imported file follows once, unless every prompt has it already."""
        if path in self._standing:
            return ""
        waiting, seen, parts = [(path, path)], {path, *self._standing}, []
        for each, importer in islice(waiting, _MOST_IMPORTS + 1):
            if text := self.text(each, importer):
                parts.append(text if each == path else f"{importer} imports {each}:\n{text}")
                waiting += ((new, each) for new in dict.fromkeys(self._imports(each, text)) if new not in seen)
                seen.update(new for new, _ in waiting)
        if not scope_of(path):
            self._standing.update(each for each, _ in waiting[: _MOST_IMPORTS + 1])
        whole = "\n\n".join(parts)
        if len(waiting) > _MOST_IMPORTS + 1 or (parts[1:] and len(whole) > _LONGEST):
            self.warnings.append(f"{path} is read with at most {_MOST_IMPORTS} imports, up to {_LONGEST:,} characters")
        return whole[:_LONGEST] if parts[1:] else whole

    def text(self, path: str, importer: str) -> str:
        text = self._start(path, importer)
        if text is None:
            self.warnings.append(f"{path} is left out: it is not a text file that tools may read in the workspace")
        elif text.endswith("\n...") and (self._folder.root / path).stat().st_size > _LONGEST:
            self.warnings.append(f"only the first {_LONGEST:,} characters of {path} are read")
        return (text or "").strip()

    def _start(self, path: str, importer: str) -> str | None:
        """A run can write the workspace's files, so only one above it can bring in what is outside."""
        place = os.path.normpath(self._folder.root / path)
        outside = importer.startswith("../") and self._is_outside(importer) and self._is_outside(path)
        return (self._repository if outside else self._folder).preview(place, _LONGEST)

    def _is_outside(self, path: str) -> bool:
        return not Path(os.path.realpath(self._folder.root / path)).is_relative_to(self._folder.root)

    def _imports(self, path: str, text: str) -> Iterator[str]:
        """`@name` is also how people and packages are written, so it counts only if there is such a file."""
        root = self._folder.root
        for word in _IMPORT.findall(_CODE.sub(" ", text)):
            with suppress(ValueError):  # No path can be so written, or it is on another drive.
                place = (root / path).parent / os.path.expanduser(word.replace("\\ ", " ").rstrip(".,;:!?)"))
                if os.path.isfile(os.path.normpath(place)):
                    yield Path(os.path.relpath(place, root)).as_posix()


def _description(text: str) -> str:
    """From the front matter. Where that is not valid YAML, as with a bare colon in a sentence, it is shown as it is."""
    front = text.removeprefix("---").partition("\n---")[0][:4_000]
    try:
        fields = yaml.load(front, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        fields = None
    description = fields.get("description") if isinstance(fields, dict) else None
    return one_line(description if isinstance(description, str) else front, 1_024)
