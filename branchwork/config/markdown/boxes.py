"""Ticking and unticking the boxes of a file that a person may be editing. No other byte of it changes."""

import errno
import json
import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path

from branchwork.config.disk import open_regular, replacing
from branchwork.config.markdown.outline import Node, Outline
from branchwork.config.text_file import MAX_BYTES, normalize
from branchwork.data_structure.task_list import BoxName, TaskList

_TRIES = 5


class _Edited(OSError):
    """Someone saved the file after it was read."""


def list_file(task_list: TaskList, workspace: str, on_branch: bool) -> Path:
    """The one that is ticked."""
    if task_list.in_workspace and (task_list.committed or not on_branch):
        return Path(os.path.normpath(Path(workspace, task_list.in_workspace)))
    return Path(task_list.file)


def read(path: Path) -> bytes:
    """Raises OSError."""
    with open_regular(path) as file:
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise OSError(errno.EFBIG, "it is too large")
        return data


def outline_of(data: bytes) -> Outline:
    return Outline(normalize(data.decode(_encoding(data), "replace")))


def set_boxes(path: Path, names: Collection[BoxName], ticked: bool) -> list[BoxName]:
    """Gives those that the file no longer has. Raises OSError."""

    def marks(outline: Outline) -> dict[Node, str]:
        return {box: "x" if ticked else " " for box in map(outline.find, names) if box and box.ticked != ticked}

    found = _rewrite(path, marks)
    return [name for name in names if not found.find(name)]


def put_back(path: Path, before: bytes, verified: Mapping[BoxName, bool]) -> list[str]:
    """Give each box the mark that it had `before`, also if it was reworded. Gives the words of those that changed.

    One that is now as `verified` says is left so.
    """
    earlier, undone = outline_of(before), dict[Node, str]()
    was_open = {name.words: box for box, name in earlier.names.items() if not box.ticked}

    def marks(now: Outline) -> dict[Node, str]:
        undone.clear()
        same = {now.find(name): box for box, name in earlier.names.items()}
        rightly = {now.find(name): ticked for name, ticked in verified.items()}
        kept = Counter(name.words for name in now.names.values())
        gone = [words for words in was_open if words and not kept[words]]
        for box, name in now.names.items():
            if not (old := same.get(box)) and box.ticked:
                alike = [words for words in gone if words in name.words] or get_close_matches(name.words, gone, 1)
                old = was_open[alike[0]] if alike else None
            if not old or (old.mark or "").strip() == (box.mark or "").strip():
                continue
            if old.ticked == box.ticked or rightly.get(box) != box.ticked:
                undone[box] = old.mark or " "
        return undone

    _rewrite(path, marks)
    return [box.words for box in undone]


def lost(before: bytes, now: bytes, names: Iterable[BoxName]) -> list[BoxName]:
    earlier, later = outline_of(before), outline_of(now)
    return [name for name in names if earlier.find(name) and not later.find(name)]


def with_marks(text: str, marks: Mapping[Node, str]) -> str:
    """`text` may have any line ends, and a byte-order mark."""
    body = text.lstrip("\ufeff")
    parts = re.split(r"(\r\n|\r|\n)", body)
    for box, mark in marks.items():
        line = parts[2 * box.line]
        parts[2 * box.line] = line[: box.column] + mark + line[box.column + len(box.mark or "") :]
    return text[: len(text) - len(body)] + "".join(parts)


def _rewrite(path: Path, choose: Callable[[Outline], Mapping[Node, str]]) -> Outline:
    for _ in range(_TRIES):
        encoding = _encoding(data := read(path))
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            raise OSError(errno.EILSEQ, f"it is no longer {encoding.upper()} text") from None
        if not (marks := choose(outline := Outline(normalize(text)))):
            return outline
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
        try:
            with replacing(path, stat.S_IMODE(path.stat().st_mode)) as file:
                file.write(with_marks(text, marks).encode(encoding))
                file.flush()
                os.fsync(file.fileno())  # The slow part comes before the last look.
                if read(path) != data:
                    raise _Edited
            return outline
        except _Edited:
            continue
    raise OSError(errno.EBUSY, "it keeps changing")


def _encoding(data: bytes) -> str:
    """One that keeps the byte-order mark as a character, so that the text is written back as it was."""
    encoding = json.detect_encoding(data).removesuffix("-sig")
    return f"{encoding}-{'le' if data[0] == 0xFF else 'be'}" if encoding in ("utf-16", "utf-32") else encoding
