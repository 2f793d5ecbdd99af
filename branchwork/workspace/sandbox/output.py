"""A command's result, and keeping its output within bounds."""

import codecs
import io
import re
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace

from branchwork.config.decoding import detect
from branchwork.data_structure.text import printable, without_escapes

KEPT_BYTES = 1_000_000
MAX_BYTES = 64_000_000
TIMED_OUT = 124
KILLED = 137
WATCHER: ContextVar[Callable[[str], None] | None] = ContextVar("WATCHER", default=None)
"""Gets the end of a command's output whenever there is more."""

_WATCHED_BYTES = 2_000
_HALF_AT_THE_END = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,2}\Z")
_HALF_AT_THE_START = re.compile(rb"\A[\x80-\xbf]{1,3}")
_BINARY = re.compile(rb"[\0-\x08]")


@dataclass(frozen=True)
class CommandResult:
    """`output` is stdout and stderr as they were interleaved, safe to print. Signal N gives the exit code 128 + N.

    `notes` are what the sandbox has to say beside it.
    """

    exit_code: int
    output: str
    timed_out: bool = False
    notes: tuple[str, ...] = ()
    starting: bool = False
    """It runs on in the background, and listens on no port so far."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def text(self) -> str:
        """What a model should read."""
        ending = [] if self.ok else ["timed out and was stopped" if self.timed_out else f"exit code {self.exit_code}"]
        return "\n".join([self.output.rstrip() or "(no output)", *(f"[{note}]" for note in (*ending, *self.notes))])

    def noting(self, *notes: str) -> "CommandResult":
        return replace(self, notes=(*self.notes, *map(printable, notes)))


class Output:
    """The head and tail of a stream."""

    def __init__(self) -> None:
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0
        self._watcher = WATCHER.get()

    @property
    def flooded(self) -> bool:
        return self._size > MAX_BYTES

    def add(self, data: bytes) -> None:
        self._size += len(data)
        room = KEPT_BYTES // 2 - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -KEPT_BYTES // 2]
        if self._watcher:
            latest = (self._head[-_WATCHED_BYTES:] + self._tail[-_WATCHED_BYTES:])[-_WATCHED_BYTES:]
            self._watcher(_printable(latest.decode(errors="replace")))

    def result(self, exit_code: int, timed_out: bool) -> CommandResult:
        head, tail, gap = bytes(self._head), bytes(self._tail), b""
        if self._size > len(head) + len(tail):
            # A character that our own cut has halved says nothing about the encoding.
            head, tail = _HALF_AT_THE_END.sub(b"", head), _HALF_AT_THE_START.sub(b"", tail)
            gap = b"\n[... %d bytes cut ...]\n" % (self._size - len(head) - len(tail))
        decoded, notes = _decoded(head + gap + tail)
        text = _printable(decoded)
        if self.flooded:
            return CommandResult(KILLED, f"{text}\n[stopped: more than {MAX_BYTES // 10**6} MB of output]", notes=notes)
        return CommandResult(TIMED_OUT if timed_out else exit_code, text, timed_out, notes)


def _decoded(data: bytes) -> tuple[str, tuple[str, ...]]:
    """The text, with a note unless it was UTF-8. Lines in UTF-8 are read as that, since one command can print both."""
    with suppress(UnicodeDecodeError):
        return data.decode(), ()
    lines = data.splitlines(keepends=True)
    others = dict.fromkeys(line for line in lines if line.decode(errors="ignore").encode() != line)
    is_marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = data if is_marked else b"".join(others)
    if (is_marked or not _BINARY.search(sample)) and (encoding := detect(io.BytesIO(sample))):
        note = (f"the output is not UTF-8: it seems to be {encoding.name}, and is shown as that",)
        if is_marked:
            return data.decode(encoding.name, "replace"), note
        # UTF-8 with a halved character, as from `head -c` or `cut -c`, would pass for a Windows encoding.
        if not all(map(_is_cut_utf8, others)):
            with suppress(UnicodeDecodeError):
                return "".join(line.decode(encoding.codec if line in others else "utf-8") for line in lines), note
    return data.decode(errors="replace"), ("some of the output is not UTF-8, and is shown as \ufffd",)


def _is_cut_utf8(line: bytes) -> bool:
    whole = _HALF_AT_THE_START.sub(b"", _HALF_AT_THE_END.sub(b"", line.rstrip(b"\r\n")))
    return whole.decode(errors="ignore").encode() == whole


def _printable(text: str) -> str:
    # Progress bars redraw their line with a lone carriage return.
    return without_escapes(text.replace("\r\n", "\n").replace("\r", "\n"))
