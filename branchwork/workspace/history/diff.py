"""The difference between two snapshots, file by file or as a unified diff of bounded size, with no secret in it."""

import io
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

from branchwork.config.decoding import detect
from branchwork.config.secret_files import is_secret
from branchwork.config.secrets import Secrets, secrets_at
from branchwork.data_structure.text import encodable
from branchwork.workspace.history.state import Kept, State, compare
from branchwork.workspace.history.store import PIECE, Store

LARGEST_FILE = 2**20
LONGEST_FILE_DIFF = 50_000
LONGEST_DIFF = 500_000
MOST_SECONDS = 20

_AT_ONCE, _BYTES_AT_ONCE = 200, 4 * 2**20
_FILE = re.compile(r"^diff --git .*/(\d+)\"?\n(?:[^@].*\n)*", re.MULTILINE)
# Git adds the start of a line from above, which could be half of a secret.
_HUNK = re.compile(r"^(@@ .*? @@).*", re.MULTILINE)


@dataclass(frozen=True)
class FileDiff:
    """`added` and `removed` count all lines, also where `text` is not `whole`, and `lines` has the place of each in the
    new file. None are counted in a binary file or one over 8 MB.
    """

    path: str
    kind: Literal["created", "changed", "deleted"]
    added: int
    removed: int
    text: str
    lines: Sequence[int] = ()
    whole: bool = True


def unified(diffs: Iterable[FileDiff], count: int) -> str:
    parts: list[str] = []
    size, deadline = 0, time.monotonic() + MOST_SECONDS
    for each in diffs:
        size += len(each.text)
        if size > LONGEST_DIFF or time.monotonic() > deadline:
            parts.append(f"[... {count - len(parts)} more files differ ...]\n")
            break
        parts.append(each.text)
    return "".join(parts)


def file_diffs(root: Path, store: Store, old: State, new: State, paths: Sequence[str]) -> Iterator[FileDiff]:
    """For these paths, each of which differs. They are compared a batch at a time, as they are asked for."""
    if not paths:
        return
    secrets = _secrets_of(root, store, old, new)
    for batch in _batches(paths, old, new):
        decoded = {path: _decoded(store, path, old, new) for path in batch}
        for path, hunks in zip(batch, _hunks(store, list(decoded.values())), strict=True):
            name, versions = encodable(path).replace("\n", "\\n"), (old.files.get(path), new.files.get(path))
            if path in old.skipped or path in new.skipped:
                text = f"File {name} differs, and was not kept\n"
            else:
                text = _shown(name, *versions, secrets.hide(hunks) if decoded[path] else None)
            if not (whole := len(text) <= LONGEST_FILE_DIFF):
                text = text[:LONGEST_FILE_DIFF].rpartition("\n")[0] + f"\n[... the rest of {name} is cut ...]\n"
            made, gone = (path not in each.files and path not in each.skipped for each in (old, new))
            kind: Literal["created", "changed", "deleted"] = "created" if made else "deleted" if gone else "changed"
            added, removed = hunks.count("\n+"), hunks.count("\n-")
            yield FileDiff(encodable(path), kind, added, removed, text, tuple(_places(hunks)), whole)


def _places(hunks: str) -> Iterator[int]:
    number = 1
    for line in hunks.split("\n"):
        if line.startswith("@@ "):
            number = max(1, int(line.split()[2].partition(",")[0]))
        elif line.startswith(("+", "-")):
            yield number
        number += line.startswith(("+", " "))


def texts(
    root: Path, store: Store, old: State, new: State, paths: Sequence[str]
) -> Iterator[tuple[str, str | None, str]]:
    """The text files among these, with what each held (None if it is new) and holds. Large ones are left out."""
    secrets = _secrets_of(root, store, old, new)
    for path in paths:
        if not _is_secret(path) and (both := _decoded(store, path, old, new, LARGEST_FILE)):
            yield path, secrets.hide(both[0]) if path in old.files else None, secrets.hide(both[1])


def _batches(paths: Sequence[str], *states: State) -> Iterator[list[str]]:
    batch, size = [], 0
    for path in paths:
        batch.append(path)
        size += sum(state.files[path].size for state in states if path in state.files)
        if len(batch) == _AT_ONCE or size > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch


def _decoded(store: Store, path: str, old: State, new: State, largest: int = PIECE) -> tuple[str, str] | None:
    """Git would take a file in UTF-16 for binary, and show other encodings as they are."""
    versions = old.files.get(path), new.files.get(path)
    if path in old.skipped or path in new.skipped or any(kept and kept.size > largest for kept in versions):
        return None
    before, after = (_text(store.read(kept.blob) if kept else b"") for kept in versions)
    return None if before is None or after is None else (before, after)


def _hunks(store: Store, pairs: Sequence[tuple[str, str] | None]) -> list[str]:
    """What git makes of each pair of texts."""
    if not any(pairs):
        return [""] * len(pairs)
    with store.git.scratch() as folder:
        for side, name in enumerate("ab"):
            (folder / name).mkdir()
            for number, pair in enumerate(pairs):
                (folder / name / str(number)).write_bytes(encodable(pair[side]).encode() if pair else b"")
        words = "diff", "--no-index", "--no-renames", "--text", f"{folder.name}/a", f"{folder.name}/b"
        _, *parts = _FILE.split(store.git.run(*words, allowed=(0, 1)).decode(errors="replace"))
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    return [_HUNK.sub(r"\1", found.get(str(number), "")) for number in range(len(pairs))]


def _secrets_of(root: Path, store: Store, old: State, new: State) -> Secrets:
    """Also those of a file that has since been changed, or moved to a name that says nothing of secrets."""
    secrets = secrets_at(root)
    for path in chain(*compare(old, new)):
        name = secrets.name_to_learn(root / path) or ""
        for kept in (state.files[path] for state in (old, new) if name and path in state.files):
            secrets.learn(name, store.read(kept.blob) if kept.size <= LARGEST_FILE else b"")
    return secrets


def _is_secret(path: str) -> bool:
    return is_secret(path.rpartition("/")[2])


def _shown(name: str, old: Kept | None, new: Kept | None, hunks: str | None) -> str:
    head = f"diff --git a/{name} b/{name}\n"
    if old and new:
        head += f"old mode {old.mode:o}\nnew mode {new.mode:o}\n" if old.mode != new.mode else ""
        if old.blob == new.blob:
            return head
    elif only := old or new:
        head += f"{'new' if new else 'deleted'} file mode {only.mode:o}\n"
    if _is_secret(name):
        return f"{head}File {name} differs, and is not shown since it may hold secrets\n"
    if any(kept and kept.size > LARGEST_FILE for kept in (old, new)):
        return f"{head}File {name} differs and is too long to compare\n"
    if hunks is None:
        return f"{head}Binary file {name} differs\n"
    if not hunks:
        return f"{head}File {name} differs only in its encoding\n" if old and new else head
    return f"{head}--- {f'a/{name}' if old else '/dev/null'}\n+++ {f'b/{name}' if new else '/dev/null'}\n{hunks}"


def _text(data: bytes) -> str | None:
    encoding = detect(io.BytesIO(data))
    return data.decode(encoding.codec, "replace") if encoding else None
