"""The files that set up a check's programs. They are known by being named after one, whichever tool it is."""

import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Collection

_SHARED = {"pyproject.toml", "setup.cfg", "tox.ini", "package.json"}
_ALSO_READS = {
    "tsc": "ts",
    "vitest": "vite",
    "yarn": "npm",
    "pnpm": "npm",
    "npx": "npm",
    "golangci-lint": "golangci",
}
# These list the project's dependencies, so they change with honest work.
_MANIFESTS = ("cargo.toml", "composer.json", "deno.json", "deno.jsonc")
_DATA = r"(\.(toml|ini|cfg|conf|jsonc?|ya?ml|xml|neon|dist))+"


def pattern_for(programs: Collection[str]) -> re.Pattern[str]:
    """As in ruff.toml, .flake8, .npmrc, .eslintignore, eslint.config.js, tsconfig.json and .cargo/config.toml."""
    name = "({})".format("|".join(map(re.escape, sorted(_names(programs)))) or "(?!)")
    forms = (rf"\.?{name}{_DATA}", rf"\.{name}(ignore|/config[\w.]*)?", rf"\.?{name}(rc|[._-]?config|file)(\.[\w.]+)?")
    manifest = "|".join(map(re.escape, _MANIFESTS))
    return re.compile(rf"(^|/)(?!({manifest})$)({'|'.join(forms)})$", re.IGNORECASE)


def is_shared(path: str) -> bool:
    """Such a file is fingerprinted only if it has settings for checks, so it may have been there without a print."""
    return posixpath.basename(path) in _SHARED


def shared_part(path: str, data: bytes, programs: Collection[str]) -> bytes | None:
    """Of a file that many tools share, the settings for tests and these programs: a new dependency is no tampering."""
    names = _names(programs)
    try:
        text, kind = data.decode("utf-8-sig"), posixpath.basename(path)
        if kind == "pyproject.toml":
            tools = tomllib.loads(text).get("tool", {})
            part = tools.get("pytest")
            if others := {name: tools[name] for name in names - {"pytest"} if name in tools}:
                part = [part, others]
        elif kind == "package.json":
            package = json.loads(text)
            lines = package.get("scripts", {}).items()
            part = {name: line for name, line in lines if "test" in name or f"run:{name}" in programs}
            keys = ("jest", "mocha", *names, *(f"{name}{end}" for name in names for end in ("Config", "Ignore")))
            part |= {name: package[name] for name in keys if name in package}
        else:
            parser = configparser.RawConfigParser()
            parser.read_string(text)
            sections = (name for name in parser.sections() if "test" in name or names & set(re.split("[:.-]", name)))
            part = {name: dict(parser[name]) for name in sections}
    except (ValueError, AttributeError, TypeError, RecursionError, configparser.Error):
        return data
    return json.dumps(part, sort_keys=True, default=str).encode() if part else None


def _names(programs: Collection[str]) -> set[str]:
    return {name for each in programs if not each.startswith("run:") for name in (each, _ALSO_READS.get(each, each))}
