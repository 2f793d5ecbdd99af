"""The start of the files that a text names, for a prompt."""

import re
from collections.abc import Sequence

from branchwork.workspace.files.folder import Folder

PREVIEWED_FILES = 4

_FILE_NAME = re.compile(r"(?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z]\w{0,7}\b")
# In text without spaces, such as Chinese, a name runs into the words around it.
_ASCII_FILE_NAME = re.compile(_FILE_NAME.pattern, re.ASCII)


def file_names(texts: Sequence[str]) -> list[str]:
    """The words in these texts that look like the names of files."""
    patterns = (_FILE_NAME, _ASCII_FILE_NAME)
    words = [word[:300] for text in texts[:50] for word in text[:5_000].split()]
    return list(dict.fromkeys(name for word in words for pattern in patterns for name in pattern.findall(word)))


def previews(folder: Folder, texts: Sequence[str], budget: int = 1_500, whole: bool = False, rows: int = 0) -> str:
    """`budget` is in characters, and `rows` is how many of them a data file may take."""
    shown: list[str] = []
    for name in file_names(texts)[:30]:
        if len(shown) < PREVIEWED_FILES and budget > 100:
            # A few rows show a table's form, but code has to be read whole.
            limit = (
                budget if name.endswith((".py", ".js", ".sh", ".md")) else min(budget, rows or max(240, budget // 6))
            )
            limit = budget // 2 if whole else limit
            if text := folder.preview(name, limit):
                shown.append(f"{name} holds:\n{text.rstrip()}")
                budget -= len(text)
    return "\n\n".join(shown)


def short_files(folder: Folder, names: Sequence[str], budget: int) -> str:
    """Those that fit whole in `budget` characters together, such as a file of rules."""
    shown = []
    for name in names:
        if (whole := folder.preview(name, budget)) and not whole.endswith("\n..."):
            shown.append(f"{name} holds:\n{whole.rstrip()}")
            budget -= len(whole)
    return "\n\n".join(shown)
