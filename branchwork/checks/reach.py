"""All that a check reaches through its scripts, Makefiles and package.json. It reads them, and runs nothing."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from branchwork.checks.scripts import is_recipes, programs_run_by, scripts_run_by
from branchwork.config.disk import open_regular

MOST_BYTES = 2**20
MOST_SCRIPTS = 200

NAMED_AS_A_CHECK = re.compile(r"(^|[/_.-])(checks?|verify|validate|grade|tests?|spec)([/_.-]|$)", re.IGNORECASE)

_SHELL = re.compile(r"#!.*\b(ba|z|da)?sh\b")
_RULE = re.compile(r"^([^\s#=:][^#=:\n]*):(?!:?=)(.*)((?:\n[ \t].*|\n(?=\n))*)", re.MULTILINE)
_VARIABLE = re.compile(r"^(\w+)\s*[:?]?=[ \t]*(.*)", re.MULTILINE)
_OUTPUT_IS_USED = re.compile(r"(?<!\|)\|(?!\|)|(?<!2)>(?!&|\s*/dev/null)|\$\((?!dirname)|`")
_IMPORT = re.compile(r"^[ \t]*(?:from\s+\.*([\w.]*)\s+)?import\s+\(?\s*([\w., ]+)", re.MULTILINE)
_RELATIVE = re.compile(r"""(?:from|import|require)\s*\(?\s*["'](\.[^"']+)""")
_QUOTED_SCRIPT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:sh|py|[cm]?js)\b")
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}


class Reach:
    """`roles` has each file: a `script` is part of the check, while a `helper` or a `module` may well be the work.

    `programs` are the installed ones that run, and `run:NAME` for each script of a package.json.
    """

    def __init__(self, root: Path, commands: Sequence[str], paths: Sequence[str]) -> None:
        self._root, self.said = root, ""
        self.roles: dict[str, str] = {}
        self.programs: set[str] = set()
        self._named: set[str] = set()
        for command in commands:
            self._run(command)
        # A check has too many ways to change folder to follow, so a script counts in each folder that is mentioned.
        known = None
        while known != (known := len(self.said)):
            for path in paths:
                name = posixpath.basename(path)
                wanted = name in self._named or name == "package.json"
                if wanted and all(folder in self.said for folder in path.split("/")[:-1]):
                    self._package(path) if name == "package.json" else self._add(path, "script")

    def _run(self, command: str, parent: str | None = None) -> None:
        """`parent` is the file that has the command."""
        self.said += f"\n{command}"
        self.programs.update(programs_run_by(command, self._root))
        for script in scripts_run_by(command, self._root):
            name = posixpath.basename(script)
            lines = [line for line in command.splitlines() if name in line]
            for path in self._found(parent, script, name) if parent else [script]:
                # One that is run for its exit code alone is a part of the check. One whose output is used is tested.
                is_check = self._is_shell(path) or NAMED_AS_A_CHECK.search(name)
                decides = is_check and not any(map(_OUTPUT_IS_USED.search, lines))
                if parent and not (decides or is_recipes(path)):
                    self._add(path, "helper")
                else:
                    self._named.add(name)
                    self._add(path, "script")

    def _add(self, path: str, role: str) -> None:
        if self.roles.get(path) in (role, "script") or len(self.roles) >= MOST_SCRIPTS:
            return
        self.roles[path] = role
        if role != "script":
            return
        text = self._text(path)
        if is_recipes(path):
            self._run(_recipes(text, self.said), path)
        elif self._is_shell(path):
            self._run(text, path)
        else:
            for role, names in (("module", _imported(text)), ("helper", _QUOTED_SCRIPT.findall(text))):
                for found in self._found(path, *names):
                    self.roles.setdefault(found, role)
        self.said += f"\n{text}"

    def _package(self, path: str) -> None:
        with suppress(ValueError, AttributeError, RecursionError):
            scripts = json.loads(self._text(path)).get("scripts", {}) if self.programs & _PACKAGE_MANAGERS else {}
            words = set(re.findall(r"[\w:.-]+", self.said))
            for name, line in scripts.items():
                if {name, re.sub("^(pre|post)", "", name)} & words and f"run:{name}" not in self.programs:
                    self.programs |= {f"run:{each}{name}" for each in ("pre", "post") if each + name not in scripts}
                    self.programs.add(f"run:{name}")
                    self._run(str(line), path)

    def _found(self, parent: str, *names: str) -> list[str]:
        """From the workspace's top, or from the folder of the file that names them."""
        folders = ("", posixpath.dirname(parent))
        paths = dict.fromkeys(posixpath.normpath(posixpath.join(each, name)) for name in names for each in folders)
        return [path for path in paths if not path.startswith(("/", "../")) and os.path.isfile(self._root / path)]

    def _text(self, path: str) -> str:
        return (read_start(self._root, path) or b"").decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    def _is_shell(self, path: str) -> bool:
        return path.endswith((".sh", ".bash")) or bool(_SHELL.match(self._text(path)))


def _recipes(text: str, said: str) -> str:
    """The commands of the targets that are named, or else of the first, and of all that those need."""
    variables = {"MAKE": "make", **dict(_VARIABLE.findall(text))}
    text = re.sub(r"\$[({](\w+)[)}]", lambda use: variables.get(use[1], "")[:200], text.replace("\\\n", " "))
    rules = [(set(names.split()), needs, lines) for names, needs, lines in _RULE.findall(text) if names[0] != "."]
    wanted, commands = set(re.findall(r"[\w./-]+", said)), list[str]()
    if rules and not any(names & wanted for names, _, _ in rules):
        wanted = set(rules[0][0])
    while due := [rule for rule in rules if rule[0] & wanted]:
        rules = [rule for rule in rules if not rule[0] & wanted]
        for _, needs, lines in due:
            own = [line.strip().lstrip("@+-") for line in (needs.partition(";")[2], *lines.splitlines())]
            commands += own
            wanted.update(needs.split(), *(line.split() for line in own if re.search(r"\b(make|just)\b", line)))
    return "\n".join(commands)


def _imported(text: str) -> Iterator[str]:
    for package, names in _IMPORT.findall(text):
        for name in (package, *(f"{package}.{each}" for each in re.findall(r"[\w.]+", names))):
            if path := name.strip(".").replace(".", "/"):
                yield from (f"{path}.py", f"{path}/__init__.py")
    for path in _RELATIVE.findall(text):
        yield from (path + end for end in ("", ".js", ".ts", "/index.js"))


def read_start(root: Path, path: str) -> bytes | None:
    """The start of a file, then its size when it is longer. A link out of the workspace reads as its target's name."""
    try:
        real = Path(os.path.realpath(root / path))
        if not real.is_relative_to(root):
            return os.fsencode(real)
        with open_regular(real) as file:
            data = file.read(MOST_BYTES)
            return data if len(data) < MOST_BYTES else data + str(file.seek(0, os.SEEK_END)).encode()
    except (OSError, ValueError):
        return None
