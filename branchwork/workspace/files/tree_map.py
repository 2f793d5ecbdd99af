"""A whole tree of files in a few lines, for a prompt. The project's own source gets most of the room."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from branchwork.data_structure.text import one_line, printable

MOST_MAPPED = 20_000

_SOURCE = re.compile(
    r"\.(py|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|java|kt|scala|swift|rb|php|cs|[ch](pp|xx)?|cc|exs?|erl|hs|ml|clj|lua|dart"
    r"|zig|jl|r|sh|sql)$",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r"(^|/)(\.[^/]+|_*tests?_*|specs?|testdata|fixtures|third_party|vendor|migrations|locales?)/"
    r"|^([^/]+/)?(docs?|examples?|samples?|bench(mark)?s?)/",
    re.IGNORECASE,
)
_ASIDE_WEIGHT = 0.05
_LINE_COST = 20
_MOST_ASIDE = 12


def tree_map(paths: Sequence[str], limit: int) -> str:
    """A line for each folder that there is room for, with its count of files and as many names as fit in `limit`."""
    shown = _folders_to_show(paths, limit // 2)
    counts, names = Counter[str](), defaultdict[str, dict[str, None]](dict)
    for path in sorted(paths, key=lambda path: (not _SOURCE.search(path) and "/" in path, path)):
        folder = next(each for each in reversed(["", *_folders_of(path)]) if each in shown)
        name, slash, _ = path[len(folder) :].partition("/")
        counts[folder] += 1
        names[folder][name + slash] = None
    over = f"the first {len(paths):,}" if len(paths) >= MOST_MAPPED else f"all {len(paths):,}"
    head = f"A map of {over} files, by folder; list_files shows more."
    starts = {each: f"{_plain(each or './')} ({counts[each]}):" for each in sorted(names)}
    named = _names_to_show(names, limit - len(head) - sum(len(each) + len("\n ...") for each in starts.values()))
    lines = (
        " ".join([start, *named[each], *["..."] * (len(named[each]) < len(names[each]))])
        for each, start in starts.items()
    )
    return "\n".join([head, *lines])


def _folders_of(path: str) -> Iterator[str]:
    return (path[: found.end()] for found in re.finditer("/", path))


def _folders_to_show(paths: Sequence[str], room: int) -> set[str]:
    """The folders with the most source come first. One without a line is still named in the line above it."""
    weights, children, has_files = defaultdict[str, float](float), defaultdict[str, set[str]](set), set()
    for path in paths:
        weight, parent = (1 if _SOURCE.search(path) else 0.02) * (_ASIDE_WEIGHT if _ASIDE.search(path) else 1), ""
        for folder in _folders_of(path):
            weights[folder] += weight
            children[parent].add(folder)
            parent = folder
        has_files.add(parent)
    shown, waiting = set(), [(0.0, "")]
    while waiting:
        _, folder = heapq.heappop(waiting)
        leads_on = folder not in has_files and len(children[folder]) == 1  # Such as src/main/java: it needs no line.
        if (cost := 0 if leads_on else len(_plain(folder)) + _LINE_COST) <= room or not folder:
            room -= cost
            shown.add(folder)
            is_a_collection = len(children[folder]) > _MOST_ASIDE and _ASIDE.search(folder)  # Such as translations.
            for child in () if is_a_collection else children[folder]:
                heapq.heappush(waiting, (-weights[child], child))
    return shown


def _names_to_show(names: dict[str, dict[str, None]], room: int) -> dict[str, list[str]]:
    """The folders take turns, and a subfolder goes before a file."""
    turns = []
    for folder, inside in names.items():
        for place, name in enumerate(sorted(inside, key=lambda name: (name[0] in "._", name[-1] != "/")), 1):
            turns.append((place * _wait(folder, name), folder, _plain(name)))
    named = defaultdict[str, list[str]](list)
    for _, folder, name in sorted(turns):
        if (room := room - len(name) - 1) < 0:
            break
        named[folder].append(name)
    return named


def _wait(folder: str, name: str) -> float:
    """How many rounds a name waits for each one before it in its folder."""
    if _ASIDE.search(folder):
        return 8
    return 0.1 if name[-1] == "/" else 0.25 if not folder else 1 if _SOURCE.search(name) else 8


def _plain(name: str) -> str:
    text = one_line(printable(name).replace("\n", "\\n"), 200)
    return f'"{text}"' if " " in text else text
