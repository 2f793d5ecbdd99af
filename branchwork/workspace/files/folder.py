"""The folder that a run works in, and what may be read and written there."""

import difflib
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from branchwork.config import disk
from branchwork.config.ignore import Entry, walk
from branchwork.config.secret_files import is_secret
from branchwork.config.secrets import Secrets
from branchwork.data_structure.branch import BRANCHES
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import ToolError, UsageError
from branchwork.workspace.files import notebooks
from branchwork.workspace.files.documents import LARGEST_FILE, Damaged, claimed_format
from branchwork.workspace.files.names import look, spelled_out
from branchwork.workspace.files.reading import PAGE, holds, open_text, size_in_words

MOST_LISTED = 5_000
_PAST_THE_CUT = 200  # A secret is known only whole, so it is masked before the text is cut.


class Folder:
    """`home` is where journals are kept. `protect` names files and folders that the file tools may not write."""

    def __init__(self, root: Path, home: Path, protect: Sequence[str] = ()) -> None:
        self.root = _real(root)
        if not os.path.isdir(self.root):
            raise UsageError(f"the workspace {root} is not a folder: create it, or choose another with -C")
        if _real("~").is_relative_to(self.root):
            raise UsageError(f"the workspace {self.root} holds your home folder: choose a project's folder with -C")
        is_worktree = _real(home) / BRANCHES in self.root.parents[1:]
        if _real(home).is_relative_to(self.root) or (self.root.is_relative_to(_real(home)) and not is_worktree):
            raise UsageError(
                f"the workspace {self.root} overlaps the journal folder {home}: "
                "choose another with -C, or set BRANCHWORK_HOME to a folder outside it"
            )
        self._protected = [self._to_protect(path) for path in protect]
        self._hidden: Sequence[str] = ()
        self.secrets = Secrets([self.root])

    def guard(self, protected: Iterable[str], hidden: Sequence[str]) -> None:
        """Protect more files, and close the `hidden` paths to tools."""
        self._protected = list(dict.fromkeys([*self._protected, *(self.root / path for path in protected)]))
        self._hidden = hidden

    def _hides(self, path: str) -> bool:
        return any(f"{path}/".casefold().startswith(f"{hidden}/".casefold()) for hidden in self._hidden)

    def _to_protect(self, path: str) -> Path:
        if not path or not os.path.exists(self.root / path):
            raise UsageError(f"--protect {path}: there is no such file or folder in {self.root}")
        real = _real(self.root / path)
        if not real.is_relative_to(self.root):
            raise UsageError(f"--protect {path} is outside the workspace {self.root}: name a path inside it")
        return real

    def resolve(self, path: str | Path) -> Path:
        """The real place of a path that a model gave, which need not exist yet."""
        try:
            real = self._locate(path)
        except (OSError, ValueError) as error:
            raise ToolError(f"{_shown(path)} is not a valid path") from error
        # At a loop of links `realpath` stops resolving, so its answer may still pass through a link.
        if not is_within(real, self.root) or os.path.realpath(real) != str(real):
            raise ToolError(f"{_shown(path)} is outside the workspace: use a relative path, such as notes.txt")
        named = (is_secret(Path(path).name) or is_secret(real.name)) and not os.path.isdir(real)
        if named or _same(real, self.root / ".env"):
            raise ToolError(f"{_shown(path)} may hold secrets and is closed to tools: work without it")
        if self._hidden and self._hides(self.relative(real)):
            raise ToolError(f"{_shown(path)} is held out by the user, and is closed to tools: work without it")
        return real

    def _locate(self, path: str | Path) -> Path:
        return _real(self.root / path)

    def relative(self, real: Path) -> str:
        """A resolved path as `walk` and `listing` take it: the workspace itself is empty."""
        return "/".join(real.relative_to(self.root).parts)

    def root_of(self, relative: str) -> Path:
        """The folder to walk from for this path. Only a copy has another than `root`."""
        return self.root

    def spelling(self, path: str) -> str:
        """The path as the disk spells it, where a name in it is missing and just one there looks the same."""
        found = Path()
        try:
            for part in Path(path).parts:
                if not os.path.lexists(self.root / found / part):
                    alike = [name for name in os.listdir(self.resolve(found)) if look(name) == look(part)]
                    part = alike[0] if len(alike) == 1 else part
                found /= part
        except FileNotFoundError:  # The rest is still to be made.
            found = found.joinpath(*Path(path).parts[len(found.parts) :])
        except (ToolError, OSError):
            return path
        return path if found == Path(path) else str(found)

    def writable(self, path: str) -> Path:
        """As `resolve`, but protected paths and git's own files are refused too."""
        real = self.resolve(path)
        if any(part.lower().rstrip(". ") == ".git" for part in real.relative_to(self.root).parts):
            raise ToolError(f"{_shown(path)} belongs to git and cannot be written")
        # The path as given counts too: a link in a protected folder may lead to a file outside that folder.
        given = Path(os.path.normpath(self.root / path))
        places = {real, *real.parents, *given.parents}
        if any(_same(place, protected) for protected in self._protected for place in places):
            raise ToolError(f"{_shown(path)} is protected and must stay as it is: change other files instead")
        return real

    def clear_drafts(self, path: str) -> None:
        """Remove what an interrupted write of this file left beside it."""
        with suppress(ToolError, OSError):
            if (parent := self.writable(path).parent).is_relative_to(self.root):
                for draft in list(parent.glob(f".branchwork-{'[0-9a-f]' * 12}.tmp")):
                    disk.remove(draft)

    def files(self, limit: int) -> list[str]:
        """Up to `limit` relative paths of files that are not ignored, shallow first."""
        entries = (
            entry for entry in islice(walk(self.root), max(MOST_LISTED, 2 * limit)) if not self._hides(entry.path)
        )
        return list(islice((entry.path for entry in entries if entry.kind in ("file", "link")), limit))

    def files_in(self, folder: str, kinds: Collection[str], limit: int = MOST_LISTED) -> list[str]:
        """The files of these kinds under a folder, even an ignored one. Those closed to tools are left out."""
        root = self.root_of(folder)
        paths = (entry.path for entry in islice(walk(root, folder), limit) if entry.kind in kinds)
        open_to_tools = (path for path in paths if not (self._hides(path) or is_secret(Path(path).name)))
        return [path for path in open_to_tools if Path(path).name != ".git" and os.path.isfile(root / path)]

    def listing(self, limit: int, folder: str = "") -> str:
        """Up to `limit` files with their sizes, one a line, shallow first. It is empty when there is nothing."""
        entries = list(islice(walk(self.root_of(folder), folder), MOST_LISTED))
        entries = [entry for entry in entries if not self._hides(entry.path)]
        parents = {entry.path.rpartition("/")[0] for entry in entries}
        # A folder gets a line only when no path under it would name it.
        shown = [entry for entry in entries if entry.kind != "ignored" and entry.path not in parents]
        prefix = f"{folder}/" if folder else ""
        lines, room = [], PAGE
        for path, kind in (shown := _spread(shown, prefix, limit))[:limit]:
            line = printable(path).replace("\n", "\\n") + ("/" if kind == "folder" else "")
            if kind == "file":
                with suppress(OSError):
                    line += f" ({size_in_words(os.lstat(self.root_of(folder) / path).st_size)})"
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
        if rest := shown[len(lines) :]:
            tops = {_top(path, prefix) for path, _ in rest} - {""}
            where = f" (see {_shown(' '.join(sorted(tops)))})" if tops else ""
            lines.append(f"... and {'over ' if len(entries) == MOST_LISTED else ''}{len(rest)} more{where}")
        return "\n".join(lines)

    def preview(self, path: str, chars: int) -> str | None:
        """The start of a text file or document, with a last line of `...` when there is more."""
        try:
            with open_text(self.resolve(self.spelling(path)), chars + _PAST_THE_CUT) as text:
                start = text.stream.read(chars + _PAST_THE_CUT)
        except (ToolError, OSError):
            return None
        self.secrets.refresh(unless_within=1)
        is_whole, start = len(start) <= chars, self.secrets.hide(start)
        if is_whole:
            return start.removesuffix("\n")
        return (start[: chars + 1].rpartition("\n")[0] or start[:chars]) + "\n..."

    def check_file(self, path: str, contains: str | None = None) -> tuple[bool, str]:
        """Whether a file exists, is not blank and holds the text, with the evidence."""
        try:
            with self.explaining(path):
                return self._check(self.resolve(path), _shown(path), contains)
        except ToolError as error:
            return False, str(error)

    def _check(self, real: Path, name: str, contains: str | None) -> tuple[bool, str]:
        with disk.open_regular(real) as file:
            if (first := file.read(8)) and (claimed := claimed_format(real.name, first)):
                return False, f"{name} is not a {claimed} file, but only named so: make it with a library for {claimed}"
        try:
            with open_text(real, PAGE) as text:
                start = text.stream.read(PAGE)
        except ToolError as error:
            if contains or isinstance(error, Damaged):
                raise
            # A picture, a scan or a document whose library is missing is still there.
            return True, f"{name} exists ({size_in_words(real.stat().st_size)}; not readable as text)"
        if len(start) < PAGE and not start.strip():
            return False, f"{name} is empty"
        is_notebook = notebooks.is_named(real.name)
        if is_notebook and text.encoding and text.size <= LARGEST_FILE:
            return False, f"{name} is not a valid notebook"
        if not contains:
            return True, f"{name} exists ({size_in_words(text.size)})"
        for as_shown in (True, False) if is_notebook or real.suffix.lower() in (".xlsx", ".xlsm") else (True,):
            with open_text(real, as_shown=as_shown) as text:
                if holds(text, contains):
                    return True, f"{name} contains {contains[:100]!r}"
        start = self.secrets.hide(start)
        there = "starts with" if len(start) > 200 else "holds only"
        return False, f"{name} does not contain {contains[:100]!r}; it {there} {start[:200]!r}"

    @contextmanager
    def explaining(self, path: str) -> Iterator[None]:
        """Turn the system's errors about `path` into ones that a model can act on."""
        try:
            yield
        except FileNotFoundError as error:
            names = self.files(1_000)
            near = [name for name in names if Path(name).name.lower() == Path(path).name.lower()]
            near = list(map(spelled_out, near or difflib.get_close_matches(path[:200], names)))
            hint = f"similar: {', '.join(near[:3])}" if near else f"there is: {', '.join(names[:8]) or 'no file yet'}"
            raise ToolError(f"{_shown(path)} does not exist; {one_line(printable(hint), 300)}") from error
        except IsADirectoryError as error:
            raise ToolError(f"{_shown(path)} is a folder, not a file: list_files shows what it holds") from error
        except OSError as error:
            raise ToolError(f"{_shown(path)} cannot be used: {error.strerror or error}") from error


def _spread(entries: list[Entry], prefix: str, limit: int) -> list[Entry]:
    """The first `limit` are taken from each top folder in turn, so that documents cannot crowd out the source."""
    taken, turns = Counter[str](), {}
    for entry in entries:
        taken[top := _top(entry.path, prefix)] += 1
        turns[entry] = (entry.path.startswith(".", len(prefix)), taken[top])
    chosen = set(sorted(entries, key=turns.__getitem__)[:limit])
    return sorted(entries, key=lambda entry: entry not in chosen)


def _top(path: str, prefix: str) -> str:
    return path[: path.find("/", len(prefix)) + 1]


def is_within(path: Path, folder: Path) -> bool:
    """As `is_relative_to`, which takes many times as long."""
    return os.path.normcase(f"{path}{os.sep}").startswith(os.path.normcase(os.path.join(folder, "")))


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _same(one: Path, other: Path) -> bool:
    """Also true of hard links, and of names that differ in case where the file system does not mind."""
    try:
        return one == other or one.samefile(other)
    except OSError:
        return False


def _shown(path: str | Path) -> str:
    return one_line(printable(str(path)), 200) or "."
