"""The scripts that a check names. It knows the usual forms, and runs nothing."""

import glob
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from itertools import dropwhile, groupby, pairwise
from pathlib import Path

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")

_RUNNER = re.compile(
    r"\b(pytest|py\.test|unittest|nose2|tox|nox|jest|vitest|mocha|rspec|phpunit|bats)\b"
    r"|\b(npm|pnpm|yarn|bun|deno|go|cargo|make|mvn|gradlew?|manage\.py) +(run +)?test\b|\bnode +--test\b"
)
_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|(ba|z|da)?sh|node|deno|bun|tsx|ruby|perl|php|Rscript|lua|source|\.")
# What may stand before the program: keywords, wrappers with their options and durations, and variables.
_PREFIX = re.compile(
    r"if|then|else|do|!|\{|env|exec|time|timeout|nice|uv|poetry|pipenv|npx|run|-.*|[\d.]+[smh]?|\w+=.*"
)
_BASICS = re.compile(r"test|true|false|echo|cat|diff|cmp|sort|head|find|set|cd|exit|make|just|docker|git|[ef]?grep")
_SUMMARY = re.compile(
    r"\d+ (passed|skipped|xfailed|xpassed|deselected|(tests? )?collected)|\[100%\]|^Ran \d+ test", re.MULTILINE
)
_UNFINISHED = re.compile(r"\A[.sxX]*\Z|test session starts| \.\.\. \Z")
_MAY_BE_SILENT = re.compile(
    r"[|<>#]|\$\(|\b(if|case|exit)\b|!|\s(-h|-V|--(help|version|co|collect-only|fixtures|markers))(\s|$)|no:terminal"
)
_NO_FILE = re.compile(r"-.*|run|<")
_TAKE_A_VALUE = {"-W", "-X", "-o", "-euo", "-eo"}


def runs_tests(text: str) -> bool:
    return bool(_RUNNER.search(text))


def was_cut_short(command: str, output: str) -> bool:
    """Whether it runs Python's tests, and their runner stopped before its summary."""
    runs = any(_program(words) in ("pytest", "unittest") for words in _simple_commands(command))
    return (
        runs and not _MAY_BE_SILENT.search(command) and bool(_UNFINISHED.search(output)) and not _SUMMARY.search(output)
    )


def is_recipes(path: str) -> bool:
    return path.endswith(".mk") or os.path.basename(path).lower() in ("gnumakefile", "makefile", "justfile")


def is_installed(module: str, root: Path) -> bool:
    """Whether Python has a module of this name, so that a file of the workspace with that name takes its place."""
    places = [
        Path(sysconfig.get_path("purelib")),
        *(root / each for each in glob.glob(".venv/lib/*/site-packages", root_dir=root)),
    ]
    return module in sys.stdlib_module_names or any(
        os.path.exists(place / name) for place in places for name in (f"{module}.py", f"{module}/__init__.py")
    )


def programs_run_by(command: str, root: Path) -> Iterator[str]:
    """Those that may have settings. The project's own are left out, since their settings are the work."""
    for words in _simple_commands(command):
        first = next(dropwhile(_PREFIX.fullmatch, words), "")
        name = _program(words)
        yield from ["python"] if re.match(r"python|pypy|pytest", os.path.basename(first)) else ()
        yield from ["coverage"] if any(word.startswith("--cov") for word in words) else ()
        own = ("/" in first and "bin/" not in first) or any(os.path.isdir(root / each / name) for each in ("", "src"))
        own = own or (os.path.exists(root / f"{name}.py") and not is_installed(name, root))
        if re.fullmatch(r"[a-zA-Z][\w-]+", name) and not (
            own or _BASICS.fullmatch(name) or _INTERPRETER.fullmatch(name)
        ):
            yield name


def _program(words: list[str]) -> str:
    """For `python -m NAME`, that name."""
    words = list(dropwhile(_PREFIX.fullmatch, words)) or [""]
    program = os.path.basename(words[0])
    first = next(((o, w) for o, w in pairwise(words) if not w.startswith("-") and o not in _TAKE_A_VALUE), ("", ""))
    return first[1] if first[0] == "-m" and _INTERPRETER.fullmatch(program) else program


def scripts_run_by(command: str, root: Path) -> list[str]:
    """Paths relative to `root`, which need not exist.

    What a check only looks at, as in `grep total app.py`, is the work: it must be neither put back nor hidden.
    """
    paths = (Path(os.path.normpath(script)) for script in _named(command, root))
    return [path.relative_to(root).as_posix() for path in paths if path.is_relative_to(root)]


def _named(command: str, folder: Path) -> Iterator[Path]:
    for words in _simple_commands(command):
        words = list(dropwhile(_PREFIX.fullmatch, words)) or [""]
        program = os.path.basename(words[0])
        # Each word that may be a file or a command, with the option before it.
        named = [(before, word) for before, word in pairwise(words) if not _NO_FILE.fullmatch(word)]
        option, first = next(((o, w) for o, w in named if o not in _TAKE_A_VALUE), ("", ""))
        if program == "cd":
            folder /= first
        elif program == "make":
            yield from (folder / file for file in [word for before, word in named if before == "-f"] or MAKEFILES)
        elif program == "just":
            yield from (folder / file for file in ("justfile", "Justfile"))
        elif runs_tests(first if option == "-m" and _INTERPRETER.fullmatch(program) else program):
            files = (word.partition("::")[0] for _, word in named)
            yield from (folder / file for file in files if file.endswith((".py", ".js", ".ts")))
        elif not _INTERPRETER.fullmatch(program):
            yield from [folder / words[0]] if "/" in words[0] or program.endswith(".py") else ()
        elif re.fullmatch(r"-\w*c", option):
            yield from _named(first, folder) if program.endswith("sh") else ()
        elif option == "-m":
            ends = () if is_installed(first.partition(".")[0], folder) else (".py", "/__main__.py")
            yield from (folder / (first.replace(".", "/") + end) for end in ends)
        elif first:
            yield folder / first


def _simple_commands(command: str) -> Iterator[list[str]]:
    command = (
        re.sub(r"(?m)(^|[ \t])#[^\n\"]*$", "", command) if "\n" in command else command
    )  # shlex would join the lines.
    lexer = shlex.shlex(command.replace("\\\n", " "), posix=True, punctuation_chars="();|&<>\n")
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    try:
        words = list(lexer)
    except ValueError:
        words = re.findall(r"\S+|\n", command)
    for is_separator, group in groupby(words, key=lambda word: bool(re.fullmatch(r"[();|&\n]+", word))):
        if not is_separator:
            yield list(group)
    # A substitution in double quotes, as in test "$(python3 count.py)" = 3, was a single word above.
    for word in words:
        for inner in re.findall(r"\$\(([^()]+)\)", word):
            yield from _simple_commands(inner)
