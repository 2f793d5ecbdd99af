"""Making text of any size and origin fit to store, send and show."""

import re
import unicodedata
from collections.abc import Iterable

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# Fillers and variation selectors, which Python counts as printable.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")

# Letters that Unicode does not take apart into a plain one and a mark.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"})


def encodable(text: str) -> str:
    """Join surrogate pairs and replace lone ones, which UTF-8 cannot carry."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows all of a text and obeys none of it."""
    return _CONTROL.sub(_spelled, encodable(text).replace("\r\n", "\n"))


def visible(text: str) -> str:
    """For commands and diffs: also spell out what has no shape or looks like a space, since a shell reads it."""
    # A backslash before a carriage return does not join two lines, though it seems to.
    text = printable(text.replace("\\\r", "\\\\x0d"))
    return _NOT_ASCII.sub(lambda found: found[0] if _has_shape(found[0]) else _spelled(found), text)


def command_line(command: str, limit: int | None = None) -> str:
    """A command on one line. Its line ends are marked, since what follows one is no longer part of a comment."""
    line = visible(command).strip().replace("\n", " ⏎ ")
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def without_escapes(text: str) -> str:
    """For what a program printed: drop its colours and titles. Never for a command, which could hide in one."""
    return _CONTROL.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", encodable(text).replace("\r\n", "\n")))


def _has_shape(character: str) -> bool:
    return character.isprintable() and not _BLANK.match(character)


def _spelled(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def clip(text: str, limit: int, hint: str = "") -> str:
    """Keep the head and tail of a text over `limit` characters, and say how much is missing between them."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters cut{hint} ...]\n{text[len(text) - half :]}"


def fair_share(sizes: Iterable[int], budget: int) -> int:
    """The length to cut texts of these sizes to, so that they fit together. A short one leaves more to the rest."""
    ordered, share = sorted(sizes), budget
    for count, size in enumerate(ordered):
        share = budget // (len(ordered) - count)
        budget -= min(size, share)
    return share


def one_line(text: str, limit: int) -> str:
    """The start of a text on a single line of at most `limit` characters. Spaces within a line may be its point."""
    line = re.sub(r"[^\S ]", " ", " ".join(filter(None, map(str.strip, text[: limit * 8].splitlines()))))
    return line if len(line) <= limit and not text[limit * 8 :].strip() else line[: limit - 1] + "…"


def searchable(text: str) -> str:
    """Without case or accents, so that "zurich" finds "Zürich"."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_LETTERS)
    return "".join(each for each in parts if not unicodedata.combining(each))


def estimate_tokens(text: str) -> int:
    """A cautious token count with no tokenizer: three bytes a token, which also gives one for a CJK character."""
    size = len(text) if text.isascii() else len(text.encode("utf-8", "replace"))
    return size // 3 + 1
