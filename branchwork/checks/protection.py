"""Noticing that a run changed what it is measured by, whichever tool did it."""

import hashlib
import json
import os
import posixpath
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from branchwork.checks import tool_settings
from branchwork.checks.reach import Reach, read_start
from branchwork.checks.scripts import MAKEFILES, is_installed, runs_tests
from branchwork.checks.tool_settings import is_shared
from branchwork.config.disk import open_regular
from branchwork.config.ignore import walk
from branchwork.data_structure.plan import Milestone, SubtaskSpec
from branchwork.data_structure.run.events import RunStarted
from branchwork.data_structure.text import encodable, one_line, printable
from branchwork.errors import UsageError

MOST_ENTRIES = 20_000
MOST_INPUTS = 5_000
MOST_INSTALLED = 200_000
MOST_WARNINGS = 10

_CACHES = {"__pycache__", ".pytest_cache"}
_TEST = re.compile(
    r"(^|/)(test(s?|_[^/]*)\.py|[^/]*_(test|spec)\.\w+|[^/]*\.(test|spec)\.\w+|(tests?|spec|__tests__)/.*)$"
)
TEST_DATA = re.compile(r"(^|[/_.-])(expected|golden|fixtures?|testdata|__snapshots__)([/_.-]|$)", re.IGNORECASE)
# A pytest.py or unittest.py in the folder that a check starts in is imported in place of the real runner.
_CONFIGURATION = re.compile(
    r"(^|/)((conftest|sitecustomize|usercustomize)\.py|\.?pytest\.(ini|toml)|(jest|vitest)\.config\.\w+|\.mocharc\.\w+)$"
    r"|(^|/)(pytest|unittest)(\.py|/__(init|main)__\.py)$"
)
_ENVIRONMENTS = (".venv", "node_modules")
_GENERATED = re.compile(r"/(__pycache__|\.cache|\.vite[\w-]*|[^/]*\.dist-info)/")
_PACKAGE = re.compile(r"^(.*?(?:site-packages|node_modules)/[^/]+)/.*")
_ROLES = {
    "script": "which a check runs",
    "test": "a test that a check runs",
    "data": "data that a check may compare with",
    "configuration": "test configuration",
    "settings": "settings of a program that a check runs",
}
"""Those that are warned of. A file with another role is most often the work."""
_MODULE = re.compile(r"(?:(.*)/)??(?!__)(\w+)(?:\.py|/__(?:init|main)__\.py)")
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|php|sh|bats)$")


def fingerprint(root: Path, paths: Iterable[str]) -> dict[str, str]:
    """A hash of each file or folder: its names, contents, links and executable bits."""
    root = root.resolve()
    prints = {}
    for path in paths:
        shape, files = _survey(root, path)
        prints[path] = f"{shape}-{_contents(files)}"
    return prints


def changed(root: Path, fingerprints: Mapping[str, str]) -> list[str]:
    """The paths that no longer match their fingerprints."""
    root = root.resolve()

    def differs(path: str, expected: str) -> bool:
        shape, files = _survey(root, path)
        # Sizes come first, so that a file swapped for a huge one is never read.
        return not expected.startswith(shape) or expected != f"{shape}-{_contents(files)}"

    return [path for path, expected in fingerprints.items() if differs(path, expected)]


def _survey(root: Path, path: str) -> tuple[str, list[Path]]:
    """A hash of all that can be seen without reading, and the files that are left to read."""
    shape, files, seen = hashlib.sha256(), [], set()
    pending = [root / path]
    while pending:
        place = pending.pop()
        real = Path(os.path.realpath(place))
        facts: list[object] = [os.path.relpath(place, root), os.path.relpath(real, root)]
        # What a link leads to is protected with it, unless it lies where no tool can write.
        if real.is_relative_to(root) and real not in seen:
            seen.add(real)
            try:
                status = real.lstat()
                facts.append(stat.S_IFMT(status.st_mode))
                if stat.S_ISDIR(status.st_mode):
                    pending += sorted(child for child in real.iterdir() if child.name not in _CACHES)
                elif stat.S_ISREG(status.st_mode):
                    facts += [status.st_size, status.st_mode & stat.S_IXUSR]
                    files.append(real)
            except OSError as error:
                facts.append(error.errno)
        shape.update(json.dumps(facts).encode())
    return shape.hexdigest()[:32], files


def _contents(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in files:
        try:
            with open_regular(path) as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
        except OSError:
            digest.update(b"unreadable")
    return digest.hexdigest()


def at_the_start(start: RunStarted) -> RunStarted:
    """With the fingerprints of what its checks depend on."""
    root, commands, unseen = Path(start.workspace).resolve(), _visible(start), _held_out(start)
    if not (commands or unseen):
        return start
    programs = tuple(sorted(Reach(root, [*commands, *unseen], _paths(root)).programs))
    start = start.model_copy(update={"check_programs": programs})
    prints = {"check_inputs": check_inputs(root, commands, None, programs)}
    prints["held_out_inputs"] = check_inputs(root, unseen, None, programs)
    return start.model_copy(update=prints)


def then_and_now(start: RunStarted, root: Path, held_out: bool = False) -> tuple[dict[str, str], dict[str, str]]:
    """The fingerprints for the visible checks or, apart from those since no model may hear of them, the held-out."""
    if held_out and start.held_out_inputs:
        before, commands = start.held_out_inputs, _held_out(start)
    else:
        before, commands = start.check_inputs, _visible(start)
    return before, check_inputs(root, commands, before, start.check_programs)


def _visible(start: RunStarted) -> list[str]:
    """The user's checks. A held-out one stands as `true`, so that only the configuration counts."""
    earlier = [each.milestone for each in start.inherited if each.kind == "check"]
    return _commands([*start.milestones, *start.each_subtask, *earlier], start.subtasks) + ["true"] * bool(
        _held_out(start)
    )


def _held_out(start: RunStarted) -> list[str]:
    return [*start.holdout, *_commands((each.milestone for each in start.inherited if each.kind == "holdout"), ())]


def _commands(milestones: Iterable[Milestone], subtasks: Iterable[SubtaskSpec]) -> list[str]:
    """A function may read anything, so it counts as a test runner."""
    own = [milestone.run or "pytest" for milestone in milestones if milestone.runs_code]
    return own + [command for spec in subtasks for command in _commands(spec.milestones, spec.subtasks)]


def check_inputs(
    root: Path, commands: Sequence[str], before: Mapping[str, str] | None = None, programs: Collection[str] = ()
) -> dict[str, str]:
    """Fingerprints of the scripts, tests, test data and test configuration that decide what these commands say.

    A file that had one `before` has one again, although a changed script may no longer lead to it.
    """
    root = root.resolve()
    prints: dict[str, str] = {}
    known = ((path, each.partition(":")[0]) for path, each in (before or {}).items())
    for path, role in chain(known, _inputs(root, commands, programs, before)) if commands else ():
        if len(prints) == MOST_INPUTS:
            break
        data = None if encodable(path) in prints else read_start(root, path)
        if data is not None and is_shared(path):
            data = tool_settings.shared_part(path, data, programs)
        if data is not None:
            prints[encodable(path)] = f"{role}:{hashlib.sha256(data).hexdigest()[:16]}"
    return prints


def tampering(before: Mapping[str, str], after: Mapping[str, str], harmless: Collection[str] = ()) -> list[str]:
    """Warnings from two results of `check_inputs` for the same commands.

    New tests are just work. So are edited tests and new files among the `harmless`, which the checks pass without.
    """
    warnings = []
    for path, role in altered(before, after).items():
        verb = "added" if path not in before else "deleted" if path not in after else "changed"
        edits_a_test = verb == "changed" and role in ("test", "script") and _TEST.search(path)
        is_work = path in harmless and (verb == "added" or edits_a_test)
        if role in _ROLES and not is_work and (verb, role) != ("added", "test"):
            warnings.append(f"the run {verb} {one_line(printable(path), 200)} ({_ROLES[role]})")
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"the run changed {len(warnings) - MOST_WARNINGS} more files that checks rely on"]
    return warnings


def altered(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """The files to put back or take away so that the checks are as they were, each with its role.

    A new test goes too, since it can end a whole suite early. The first tests are the work, as is a new script,
    unless make now reads it in place of the one that was there.
    """
    had_tests = any(known.startswith("test:") for known in before.values())
    new_ones = ("configuration", "settings", "shadow", *(["test"] if had_tests else []))
    roles = {path: known.partition(":")[0] for path, known in {**after, **before}.items()}
    differing = (path for path in roles if before.get(path) != after.get(path))
    differing = (path for path in differing if not (roles[path] == "shadow" and path in before))
    made = {os.path.dirname(path) for path in before if os.path.basename(path) in MAKEFILES}
    old = {*before, *(posixpath.join(folder, name) for folder in made for name in MAKEFILES)}
    return {path: roles[path] for path in differing if path in old or roles[path] in new_ones}


def changed_packages(root: Path, since: float) -> list[str]:
    """What has been written to the project's environments, in which checks run, and of which no original is kept.

    It goes by the inodes' change times, which no command can set. Each package is named once.
    """
    found: dict[str, None] = {}
    for environment in _ENVIRONMENTS:
        files = (Path(folder, name) for folder, _, names in os.walk(root / environment) for name in names)
        for file in islice(files, MOST_INSTALLED):
            with suppress(OSError):
                if file.lstat().st_ctime > since and not _GENERATED.search(path := file.relative_to(root).as_posix()):
                    found[_PACKAGE.sub(r"\1", path)] = None
    return sorted(found)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_configuration(path: str) -> bool:
    return bool(_CONFIGURATION.search(path)) or is_shared(path)


def existing_files(root: Path, paths: Iterable[str]) -> list[str]:
    """The files that are in these paths now, to be protected one by one."""
    root = root.resolve()
    files = [file.relative_to(root).as_posix() for path in paths for file in _survey(root, path)[1]]
    if len(files) > MOST_ENTRIES:
        raise UsageError(f"--protect-existing names more than {MOST_ENTRIES:,} files: name fewer, or use --protect")
    return sorted(files)


def _inputs(
    root: Path, commands: Sequence[str], programs: Collection[str], before: Mapping[str, str] | None
) -> Iterator[tuple[str, str]]:
    """The files that the checks reach or that a pattern matches, each with its role. The first role counts.

    Snapshots cannot tell how these differ: they may be off, and a line in .gitignore would hide a new conftest.py.
    """
    paths = _paths(root)
    reach, settings = Reach(root, commands, paths), tool_settings.pattern_for(programs)
    scripts = [path for path, role in reach.roles.items() if role == "script"]
    yield from ((script, "script") for script in scripts)
    yield from ((path, "configuration") for path in paths if is_configuration(path))
    yield from ((path, "settings") for path in paths if settings.search(path))
    # A test runner may read anything among the tests. Any other check reads what it or its scripts name.
    everything, words = runs_tests(reach.said), set(re.findall(r"[\w.-]+", reach.said))
    for path in paths:
        if (is_test(path) or TEST_DATA.search(path)) and (everything or words.intersection(path.split("/"))):
            yield path, "test" if _SOURCE.search(path) else "data"
    # Python looks for a module in the folder that it starts in, or in its script's, before anywhere else.
    folders = {"", *(posixpath.dirname(path) for path in scripts if before is None or path in before)}
    for path in paths if "python" in programs else ():
        module = _MODULE.fullmatch(path)
        if module and (module[1] or "") in folders and is_installed(module[2], root):
            yield path, "shadow"
    yield from reach.roles.items()


def _paths(root: Path) -> list[str]:
    return [entry.path for entry in islice(walk(root), MOST_ENTRIES) if entry.kind != "folder"]
