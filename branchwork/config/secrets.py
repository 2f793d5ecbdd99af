"""The secrets that a run knows of: masking them in a text, and putting them back in a file that is rewritten."""

import json
import os
import re
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from pydantic import SecretStr

from branchwork.config import secret_shapes
from branchwork.config.decoding import detect
from branchwork.config.disk import open_regular
from branchwork.config.secret_files import (
    EXAMPLES,
    Value,
    is_random,
    values_in,
)
from branchwork.config.secret_search import SecretSearch
from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError, UsageError

HIDDEN = "[API key]"
MOST_SPELLINGS = 100_000
LARGEST_FILE = 2**20

_MASK = re.compile(r"\[API key\]|\[secret [\w.:-]+\]")
# Text is often cut, so a long part of a secret is masked too. Any such part holds a whole block.
_BLOCK = 10
_PART = 2 * _BLOCK
_CALLS_REMEMBERED = 50
_ANCHOR = 6
_FEW_ANCHORS = 500  # Up to here, a search for each is quicker than cutting the text into pieces.
_SETTLED_NS = 3 * 10**9  # A file system's clock may tick as seldom as every two seconds.


class _Needle(NamedTuple):
    """One spelling of a secret. With `in_parts`, a long part of it counts as well."""

    text: str
    mask: str
    in_parts: bool = False
    before: str = ""
    after: str = ""


class Secrets:
    """The API `keys`, and the values in the files under `roots` that hold secrets. None is ever forgotten."""

    def __init__(self, roots: Iterable[Path] = (), keys: Iterable[SecretStr | None] = ()) -> None:
        self._searches = [SecretSearch(root) for root in roots]
        self._needles: set[_Needle] = set()
        self._by_anchor: dict[str, list[_Needle]] = {}
        self._not_secret: set[str] = set()
        self._linked: dict[Path, str] = {}
        self._read: dict[str, int] = {}
        self._shown: set[str] = set()
        self._written: deque[str] = deque(maxlen=_CALLS_REMEMBERED)
        self._lock = threading.RLock()
        self._looked: float | None = None
        self.files: list[Path] = []
        """Those that held secrets at the last `refresh`."""
        self.add_keys(keys)

    def add_keys(self, keys: Iterable[SecretStr | None]) -> None:
        texts = (key.get_secret_value().strip() for key in keys if key)
        self._add(needle for text in texts if _is_real(text) for needle in _spellings(text, HIDDEN, in_parts=True))

    def learn(self, path: str, data: bytes, example: str = "") -> None:
        """Take in the secrets of a file at this path."""
        encoding = detect(file := BytesIO(data[:LARGEST_FILE]))
        values = values_in(path, file.read().decode(encoding.codec, "replace"), example) if encoding else []
        written = "\n".join(list(self._written)) if values else ""
        unknown = (value for value in values if value.before + value.text not in written)
        self._add(needle for value in unknown for needle in _needles_for(value))

    def name_to_learn(self, path: Path) -> str | None:
        """For `learn`, if an earlier version of this file may hold secrets. A link may have given it that name."""
        if any(search.concerns(path) for search in self._searches):
            return path.as_posix()
        return self._linked.get(path)

    def model_wrote(self, text: str) -> None:
        """A value that a model makes up, such as a password for tests, is no secret from it when it lands in a file."""
        self._written.append(text)
        self._not_secret.update(each.text for each in secret_shapes.shaped_secrets(text))

    def notice(self, text: str) -> None:
        """Take in the secrets that their shape gives away, in what a file or a program says."""
        with self._lock:
            for value in secret_shapes.shaped_secrets(text):
                if value.text not in self._not_secret and not _MASK.fullmatch(self.hide_known(value.text)):
                    self._add([_Needle(value.text, f"[secret {value.name}]", in_parts=True)])

    def refresh(self, unless_within: float = 0) -> None:
        """Take in the files that are new or changed, unless that was done within so many seconds."""
        with self._lock:
            if self._looked is not None and time.monotonic() - self._looked < unless_within:
                return
            settled = time.time_ns() - _SETTLED_NS
            found = [each for search in self._searches for each in search.files(settled)]
            self.files = [each.path for each in found if not each.is_settings]
            for path, _ in found:
                with suppress(OSError):
                    if self._read.get(str(path)) != (changed := path.stat().st_ctime_ns):
                        self.learn(path.as_posix(), _start_of(path), _examples_beside(path))
                        self._linked[Path(os.path.realpath(path))] = path.as_posix()
                        self._read[str(path)] = changed if changed < settled else 0
            self._looked = time.monotonic()

    def hide(self, text: str) -> str:
        """For what a file or a program says."""
        self.notice(text)
        return self.hide_known(text)

    def hide_known(self, text: str) -> str:
        """For any text. A person or a model may have written a token in it on purpose."""
        parts, done = [], 0
        for start, end, mask in self._spans(text):
            parts += [text[done:start], mask]
            self._shown.add(mask)
            done = end
        return "".join([*parts, text[done:]])

    def are_in(self, text: str) -> bool:
        return any(True for needle in self._candidates(text) for _ in _find(needle, text))

    def were_shown(self, text: str) -> None:
        """Take the masks in `text` for ours. An earlier process made them."""
        self._shown.update({needle.mask for needle in self._needles}.intersection(_MASK.findall(text)))
        self._shown.update(mask[0] for mask in secret_shapes.MASK.finditer(text))
        self._not_secret.update(each.text for each in secret_shapes.shaped_secrets(text.replace("\\n", "\n")))

    def refuse_masks(self, text: str) -> None:
        """For text that a program is to get, where we cannot tell what a mask would take the place of."""
        if mask := next((mask for mask in _MASK.findall(text) if mask in self._shown), None):
            raise ToolError(
                f"nothing was run: {mask} is only how a secret is shown to you, and would be used in place of the real "
                "value. Have the program read the value where it is, or change the file with edit_file, which keeps it"
            )

    def restore(self, new: str, file: str, replaced: str | None = None) -> str:
        """`new` with each mask turned back into what it stands for in `file`, the text that it is to go into.

        `replaced` is the part of the file that `new` takes the place of, if not all. Raises ToolError if in doubt.
        """
        self.notice(file)
        if not _MASK.search(new):
            return new
        places = list(self._places(file))
        going = [mask for mask, *_ in (places if replaced is None else self._places(replaced))]

        def original(match: re.Match[str]) -> str:
            mask, before = match[0], _line_before(new, match.start())
            meant = [(text, line) for each, text, line in places if each == mask]
            texts = {text for text, _ in meant}
            if texts == {mask} or not (texts or mask in self._shown):
                return mask
            # One mask may stand for several secrets, and one more of it may be no more than a mention.
            if len(texts) > 1 or new.count(mask) > going.count(mask):
                texts = {text for text, line in meant if line == before or (before and line.endswith(before))}
            if len(texts) != 1:
                raise ToolError(
                    f"nothing changed: {mask} in {one_line(f'{before} {mask}', 120)!r} is only how a secret is shown "
                    "to you, and would be written in place of the real value. Leave a secret on the line where it "
                    "is, move it with a command such as mv or sed, or have the code read it from the environment"
                )
            return texts.pop()

        return _MASK.sub(original, new)

    def _places(self, text: str) -> Iterator[tuple[str, str, str]]:
        """Each mask that a reader sees in `text`, what is really there, and what they see before it on its line."""
        literal = [(found.start(), found.end(), found[0]) for found in _MASK.finditer(text)]
        for start, end, mask in (*self._spans(text), *literal):
            yield mask, text[start:end], self.hide_known(_line_before(text, start))

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        spans: list[tuple[int, int, str]] = []
        found = [(start, end, needle.mask) for needle in self._candidates(text) for start, end in _find(needle, text)]
        for start, end, mask in sorted(found, key=lambda span: (span[0], -span[1], span[2])):
            if spans and start < spans[-1][1]:
                spans[-1] = spans[-1][0], max(end, spans[-1][1]), spans[-1][2]
            else:
                spans.append((start, end, mask))
        return spans

    def _add(self, needles: Iterable[_Needle]) -> None:
        with self._lock:
            for needle in needles:
                if needle not in self._needles and len(self._needles) < MOST_SPELLINGS:
                    self._needles.add(needle)
                    for anchor in _anchors(needle):
                        self._by_anchor.setdefault(anchor, []).append(needle)

    def _candidates(self, text: str) -> set[_Needle]:
        """Those that may be in the text. A repository can hold thousands of keys for its tests."""
        with self._lock:
            if len(self._by_anchor) <= _FEW_ANCHORS:
                anchors: Iterable[str] = (anchor for anchor in self._by_anchor if anchor in text)
            else:
                anchors = chain([""], (text[start : start + _ANCHOR] for start in range(len(text))))
            return {
                needle
                for anchor in set(filter(self._by_anchor.__contains__, anchors))
                for needle in self._by_anchor[anchor]
            }


def secrets_at(workspace: Path) -> Secrets:
    """For showing a workspace's files outside a run. The keys are those that a run there would find."""
    from branchwork.config.sources import load_settings

    secrets = Secrets([workspace])
    secrets.refresh()
    with suppress(UsageError):
        secrets.add_keys(load_settings({"workspace": workspace}).settings.secrets)
    return secrets


def _examples_beside(path: Path) -> str:
    forms = (f"{path.name}.{{}}", ".env.{}", f"{path.stem}.{{}}{path.suffix}")
    examples = (path.with_name(form.replace("{}", word)) for form in forms for word in EXAMPLES)
    return b"\n".join(map(_start_of, examples)).decode("latin-1")


def _start_of(path: Path) -> bytes:
    with suppress(OSError), open_regular(Path(os.path.realpath(path))) as file:
        return file.read(LARGEST_FILE)
    return b""


def _is_real(key: str) -> bool:
    """Local servers are given words such as `ollama` or `not-needed`, which a goal or a file may well need."""
    return len(key) >= 16 or (len(key) >= 8 and (key.startswith("sk-") or any(map(str.isdigit, key))))


def _needles_for(value: Value) -> Iterator[_Needle]:
    mask = "[secret {}]".format(re.sub(r"[^\w.:-]", "_", value.name)[:60])
    if value.before:
        yield _Needle(value.text, mask, before=value.before, after=value.after)
    elif ":" in value.name:  # One of a key's many lines, which are encoded already.
        yield _Needle(value.text, mask, in_parts=is_random(value.text))
    else:
        yield from _spellings(value.text, mask, in_parts=is_random(value.text))


def _spellings(text: str, mask: str, in_parts: bool) -> Iterator[_Needle]:
    """As it is, and as programs print it: in JSON, in a URL, and in base64 at each of its three alignments."""
    data = text.encode(errors="replace")
    for spelling in (text, json.dumps(text)[1:-1], quote(data, safe="")):
        yield _Needle(spelling, mask, in_parts and spelling == text)
    for skipped in range(3):
        whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
        yield from [_Needle(b64encode(whole).decode(), mask, in_parts)] if len(whole) >= 9 else []


def _anchors(needle: _Needle) -> list[str]:
    """A text that holds the needle holds one of these."""
    whole = needle.before + needle.text + needle.after
    starts = range(0, len(whole) - _BLOCK + 1, _BLOCK) if needle.in_parts and len(whole) > _PART else [0]
    return [whole[start : start + _ANCHOR] if len(whole) >= _ANCHOR else "" for start in starts]


def _find(needle: _Needle, text: str) -> Iterator[tuple[int, int]]:
    secret, _, in_parts, before, after = needle
    if not in_parts or len(secret) <= _PART:
        start = text.find(whole := before + secret + after)
        while start >= 0:
            end = start + len(whole)
            if after or not before or not text[end : end + 1].isalnum():
                yield start + len(before), end - len(after)
            start = text.find(whole, end)
        return
    for offset in range(0, len(secret) - _BLOCK + 1, _BLOCK):
        at = text.find(block := secret[offset : offset + _BLOCK])
        while at >= 0:
            start = at - _shared(secret[:offset][::-1], text[max(0, at - offset) : at][::-1])
            end = at + _shared(secret[offset:], text[at : at + len(secret)])
            yield from [(start, end)] if end - start >= _PART else []
            at = text.find(block, end)


def _shared(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _line_before(text: str, place: int) -> str:
    return text[text.rfind("\n", 0, place) + 1 : place].strip()
