"""Figures that come from nowhere."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?", re.ASCII)
_DIGITS = re.compile(r"\d+(?:\.\d+)?", re.ASCII)
_LIST_MARK = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)


def _last_place(number: str) -> float:
    return 10.0 ** -len(number.partition(".")[2])


def ungrounded(claim: str, sources: Iterable[str]) -> list[str]:
    """The numbers in a claim that are in none of the sources, not even rounded or as a percentage."""
    # In a source, 12,345 may be one number or two cells of a table.
    known = {_value(each) for text in sources for pattern in (_NUMBER, _DIGITS) for each in pattern.findall(text)}

    def is_known(number: str) -> bool:
        scales = (1, 100) if f"{number}%" in claim else (1,)
        return any(abs(each * scale - _value(number)) <= _last_place(number) / 2 for each in known for scale in scales)

    return [number for number in dict.fromkeys(_NUMBER.findall(_LIST_MARK.sub("", claim))) if not is_known(number)]


def _value(number: str) -> float:
    return float(number.replace(",", ""))
