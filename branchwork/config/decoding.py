"""A file's encoding."""

import codecs
from contextlib import suppress
from typing import BinaryIO, NamedTuple

_SAMPLE = 65_536
_LONGEST_SCAN = 64 * 2**20
# UTF-32 comes before UTF-16, whose mark it starts with.
_UNICODE = ["utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"]
_EAST_ASIAN = ["gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"]
_CANDIDATES = [*_UNICODE, *_EAST_ASIAN, "cp874", "koi8-r", *(f"cp{number}" for number in range(1250, 1257))]


class Encoding(NamedTuple):
    codec: str
    mark: bytes = b""

    @property
    def name(self) -> str:
        """What to give Python's `open` to read the file."""
        if not self.mark:
            return self.codec
        return "utf-8-sig" if self.codec == "utf-8" else self.codec[:6]


def detect(file: BinaryIO) -> Encoding | None:
    """The encoding of a file, or None for a binary one. The file is left where its text starts."""
    encoding = _encoding(file)
    file.seek(len(encoding.mark) if encoding else 0)
    return encoding


def _encoding(file: BinaryIO) -> Encoding | None:
    sample = file.read(_SAMPLE)
    for codec in _UNICODE:
        if sample.startswith(mark := "\ufeff".encode(codec)):
            return Encoding(codec, mark)
    # Valid UTF-8 is not left to a guess: chardet takes a coloured log, or one stray zero byte, for something else.
    if sample.count(0) <= 1 + len(sample) // 100:
        while sample.isascii() and file.tell() < _LONGEST_SCAN and (more := file.read(_SAMPLE)):
            sample = more
        sample += file.readline(_SAMPLE)
        with suppress(UnicodeDecodeError):
            codecs.utf_8_decode(sample, "strict", not file.read(1))
            return Encoding("utf-8")
        # The candidates agree on ASCII, of which much would drown the rest.
        sample = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
    import chardet

    name = chardet.detect(sample, include_encodings=_CANDIDATES, max_bytes=2 * _SAMPLE, compat_names=False)["encoding"]
    return Encoding(name) if name else None
