"""Which mirrors the user's package managers use. A cache is filed by its source, so a command must name the same one.

Each file is written anew from the few entries that say so. Nothing else is copied, and no address with credentials.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

# No user, no query, and no part of the path that is long enough to be a token.
_PLAIN_URL = re.compile(r"(?:sparse\+)?https?://[\w.:-]+(?:/(?!(?=[\w-]*\d)[\w-]{16})[\w.-]*)*")
_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "NPM_CONFIG_REGISTRY")
_NAME = re.compile(r"[\w*,:!. -]+")
_NPM_REGISTRY = re.compile(r"""^\s*((?:@[\w.-]+:)?registry)\s*=\s*["']?([^\s"']+)""", re.MULTILINE)


def without_credentials() -> Iterator[tuple[str, str]]:
    """Each file's place in a command's home, and its text."""
    home = Path(os.path.expanduser("~"))
    for place, lines in ((".cargo/config.toml", _cargo), (".npmrc", _npm), (".m2/settings.xml", _maven)):
        with suppress(OSError, ValueError, AttributeError, TypeError, ElementTree.ParseError):
            if text := "".join(f"{line}\n" for line in lines(home)):
                yield place, text


def variables() -> dict[str, str]:
    """Those of the user's that name a mirror."""
    named = ((name, value) for name, value in os.environ.items() if name.upper() in _VARIABLES)
    return {name: value for name, value in named if _PLAIN_URL.fullmatch(value)}


def _cargo(home: Path) -> Iterator[str]:
    folder = Path(os.environ.get("CARGO_HOME") or home / ".cargo")
    file = folder / "config" if os.path.isfile(folder / "config") else folder / "config.toml"
    config = tomllib.loads(file.read_text("utf-8-sig"))
    found = {
        (table, name): (key, entry[key])
        for table, key in (("source", "registry"), ("registries", "index"))
        for name, entry in config.get(table, {}).items()
        if _PLAIN_URL.fullmatch(entry.get(key, ""))
    }
    if (mirror := config.get("source", {}).get("crates-io", {}).get("replace-with")) in {name for _, name in found}:
        found["source", "crates-io"] = ("replace-with", mirror)
    for (table, name), (key, value) in found.items():
        yield f"[{table}.{json.dumps(name)}]\n{key} = {json.dumps(value)}"


def _npm(home: Path) -> Iterator[str]:
    for key, url in _NPM_REGISTRY.findall((home / ".npmrc").read_text("utf-8-sig")):
        if _PLAIN_URL.fullmatch(url):
            yield f"{key}={url}"


def _maven(home: Path) -> Iterator[str]:
    mirrors = []
    for mirror in ElementTree.parse(home / ".m2/settings.xml").iterfind("{*}mirrors/{*}mirror"):
        name, of, url = (mirror.findtext(f"{{*}}{key}", "").strip() for key in ("id", "mirrorOf", "url"))
        if _NAME.fullmatch(name + of) and _PLAIN_URL.fullmatch(url):
            mirrors.append(f"<mirror><id>{name}</id><mirrorOf>{of}</mirrorOf><url>{escape(url)}</url></mirror>")
    if mirrors:
        yield from ("<settings><mirrors>", *mirrors, "</mirrors></settings>")
