"""The numbers and bullets that Word puts before paragraphs. A file holds only the rules, so they are counted here."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"

_LEVELS = 9
_LONGEST_CHAIN = 20
_LONGEST_LABEL = 100
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10}
_ROMAN |= {"ix": 9, "v": 5, "iv": 4, "i": 1}


class Lists:
    """`parts` are the document's styles and numbering. Ask for each paragraph's label once, in order."""

    def __init__(self, parts: Iterable[Any]) -> None:
        children = [child for part in parts for child in part]
        self._styles = {each.get(f"{W}styleId"): each for each in children if each.tag == f"{W}style"}
        self._lists = {each.get(f"{W}numId"): each for each in children if each.tag == f"{W}num"}
        schemes = {each.get(f"{W}abstractNumId"): each for each in children if each.tag == f"{W}abstractNum"}
        of_style = {name: each for each in schemes.values() if (name := _value([each], "styleLink"))}
        self._schemes = {key: of_style.get(_value([each], "numStyleLink"), each) for key, each in schemes.items()}
        # Lists with one scheme count on together, unless one says that it starts anew.
        self._counts: dict[Any, dict[int, int]] = {}
        self._begun: set[tuple[Any, int]] = set()

    def label(self, paragraph: Any) -> str:
        """With a space after it, or empty."""
        sources = list(self._with_styles(paragraph))
        own = self._lists.get(_value(sources, "pPr/numPr/numId"))
        scheme = None if own is None else self._schemes.get(_value([own], "abstractNumId"))
        depth = _integer(_value(sources, "pPr/numPr/ilvl"))
        removed = any(paragraph.find(f"{W}pPr/{W}rPr/{W}{mark}") is not None for mark in ("del", "moveFrom"))
        if scheme is None or removed or depth >= _LEVELS:
            return ""
        levels = [_rules(own, scheme, place) for place in range(_LEVELS)]
        counts, rules = self._count(own, scheme, levels, depth), levels[depth]
        if _value(rules, "numFmt") == "bullet":
            return f"{'  ' * depth}• "
        in_digits = _value(rules, "isLgl", bare="1") in ("1", "true", "on")

        def number(match: re.Match[str]) -> str:
            place = int(match[1]) - 1
            form = "decimal" if in_digits else _value(levels[place], "numFmt")
            return _written(counts[place], form) if place in counts else ""

        text = re.sub("%([1-9])", number, _value(rules, "lvlText")[:_LONGEST_LABEL]).strip()
        return text and f"{text} "

    def _with_styles(self, paragraph: Any) -> Iterator[Any]:
        yield paragraph
        name = _value([paragraph], "pPr/pStyle")
        for _ in range(_LONGEST_CHAIN):
            if (style := self._styles.get(name)) is None:
                return
            yield style
            name = _value([style], "basedOn")

    def _count(self, own: Any, scheme: Any, levels: list[list[Any]], depth: int) -> dict[int, int]:
        counts = self._counts.setdefault(scheme, {})
        if (own, depth) not in self._begun and _value(levels[depth], "startOverride"):
            counts.pop(depth, None)
        self._begun.add((own, depth))
        if depth in counts:
            counts[depth] += 1
        for place, rules in enumerate(levels):
            if place <= depth:
                counts.setdefault(place, _integer(_value(rules, "startOverride") or _value(rules, "start")))
            elif depth < _integer(_value(rules, "lvlRestart"), default=place):
                counts.pop(place, None)
        return counts


def _rules(own: Any, scheme: Any, depth: int) -> list[Any]:
    """The elements that describe a level, strongest first."""
    override, level = f"{W}lvlOverride[@{W}ilvl='{depth}']", f"{W}lvl[@{W}ilvl='{depth}']"
    return [*own.findall(override), *(own.findall(f"{override}/{W}lvl") or scheme.findall(level))]


def _value(sources: Iterable[Any], path: str, bare: str = "") -> str:
    """From the first source that has the element. `bare` is what one with no value means."""
    found = (source.find(W + path.replace("/", f"/{W}")) for source in sources)
    return next((str(each.get(f"{W}val", bare)) for each in found if each is not None), "")


def _integer(text: str, default: int = 0) -> int:
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else default


def _written(number: int, form: str) -> str:
    if form == "none":
        return ""
    if not 0 < number < 4_000 or not form.endswith(("Letter", "Roman")):
        return f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter"):
        rounds, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (rounds + 1)
    else:
        text = ""
        for letters, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
