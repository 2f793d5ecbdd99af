"""Figures that come from nowhere, and sums that do not add up. A small judge lets them pass."""

import operator
import re
from collections.abc import Iterable

_NUMBER = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?", re.ASCII)
_DIGITS = re.compile(r"\d+(?:\.\d+)?", re.ASCII)
_LIST_MARK = re.compile(r"^\s*\d+[.)]\s", re.MULTILINE)
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "×": operator.mul, "/": operator.truediv}
# A figure, with up to three words of its unit. One letter may be a variable, as in 2x.
_AMOUNT = r"\$?([0-9][0-9,]{0,20}(?:\.[0-9]{1,10})?)(?: (?!of\b)[A-Za-z][A-Za-z/]{1,20}){0,3}"
_SUM = re.compile(rf"(?:^|[:=])[ \t]{{0,9}}({_AMOUNT} ([-+*×/]) {_AMOUNT} = {_AMOUNT})\.?$", re.MULTILINE)


def wrong_sum(claim: str) -> str:
    """The first plain `a + b = c` that is false, even if rounded. Anything less plain is let pass."""
    for whole, left, sign, right, said in _SUM.findall(claim):
        if _value(right) and abs(_OPERATIONS[sign](_value(left), _value(right)) - _value(said)) >= _last_place(said):
            return str(whole)
    return ""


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
