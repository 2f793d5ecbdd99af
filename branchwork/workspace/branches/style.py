"""Writing a commit's message as the repository's own are written."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from branchwork.data_structure.text import printable
from branchwork.workspace.branches.git import Git

WIDTH = 72

_LOOKED_AT = 30
_CONVENTIONAL = re.compile(r"(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)]*\))?!?: ")
_AREA = re.compile(r"[\w./-]+(\([^)]*\))?!?: ")
_KINDS = {
    "revert": r"revert|undo",
    "fix": r"fix|repair|mend|correct|resolve",
    "docs": r"document|docs?",
    "test": r"tests?",
    "refactor": r"refactor|rename|move|extract|simplify",
    "perf": r"speed|optimi[sz]e",
}
_TEST = re.compile(r"(^|[/_.])(tests?|specs?)[/_.]")


@dataclass(frozen=True)
class Style:
    """What most of the latest commits have in common."""

    conventional: bool = False
    by_area: bool = False
    lower_case: bool = False
    full_stop: bool = False
    signed_off: bool = False

    @classmethod
    def of(cls, git: Git, commit: str) -> "Style":
        messages = git.listed("log", "--no-merges", f"-{_LOOKED_AT}", "--format=%B", commit, "--")
        subjects = [message.strip().partition("\n")[0] for message in messages]

        def most(holds: Iterable[object]) -> bool:
            return 2 * sum(map(bool, holds)) > len(messages)

        return cls(
            conventional=most(map(_CONVENTIONAL.match, subjects)),
            by_area=most(map(_AREA.match, subjects)),
            lower_case=most(_without_prefix(subject)[:1].islower() for subject in subjects),
            full_stop=most(subject.endswith(".") for subject in subjects),
            signed_off=most("\nSigned-off-by: " in message for message in messages),
        )

    def subject(self, title: str, paths: Sequence[str]) -> str:
        """`paths` are the files that the commit changes."""
        title = " ".join(printable(title).split()).rstrip(".") or "Update"
        prefix = ""
        if self.by_area and (own := (_CONVENTIONAL if self.conventional else _AREA).match(title)):
            prefix, title = own[0], title[own.end() :]
        elif self.by_area:
            prefix = f"{_kind(title, paths) if self.conventional else _area(paths)}: "
        if re.match(r"[^\W\d_][a-z]*(\s|$)", title):  # A name such as README or parseDate stays as it is.
            title = (title[0].lower() if self.lower_case else title[0].upper()) + title[1:]
        whole = prefix + title
        if len(whole) >= WIDTH:
            return whole[: WIDTH - 1].rsplit(" ", 1 if " " in title[: WIDTH // 2] else 0)[0] + "…"
        return whole + "." * self.full_stop


def wrapped(text: str, first: str = "") -> str:
    """A paragraph, or with `first` an item of a list. git takes a line that starts with --- for the message's end."""
    words = " ".join(printable(text).split())
    lines = textwrap.wrap(
        words, WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )
    return "\n".join(f" {line}" if line.startswith(("#", "---")) else line for line in lines)


def _without_prefix(subject: str) -> str:
    return subject[found.end() :] if (found := _AREA.match(subject)) else subject


def _kind(title: str, paths: Sequence[str]) -> str:
    if said := next((kind for kind, verbs in _KINDS.items() if re.match(rf"({verbs})\b", title, re.IGNORECASE)), None):
        return said
    if all(path.endswith((".md", ".rst")) or path.startswith("docs/") for path in paths):
        return "docs"
    return "test" if all(map(_TEST.search, paths)) else "feat"


def _area(paths: Sequence[str]) -> str:
    files = [PurePosixPath(path) for path in [path for path in paths if not _TEST.search(path)] or paths]
    areas = Counter(file.parent.name if file.parent.name not in ("", "src", "lib") else file.stem for file in files)
    return re.sub(r"[^\w.-]", "-", areas.most_common(1)[0][0])[:30]
