"""A source of settings as a layer of checked values, and the layers of flags and of a YAML file."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from branchwork.config.document import Document, advice, suggestion
from branchwork.config.settings import DECLARED, Settings, flag
from branchwork.config.text_file import read_text
from branchwork.config.values import absolute
from branchwork.data_structure.text import printable
from branchwork.errors import UsageError

_FILE_NAME = re.compile(r"\.?branchwork\.(ya?ml|json|toml)(\.txt)?", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A checked value, and where it came from."""

    value: Any
    origin: str


@dataclass
class Layer:
    """`azure` holds the entries that apply only to an Azure endpoint. Any of `variables` may be a provider's key."""

    entries: dict[str, Entry] = field(default_factory=dict)
    azure: dict[str, Entry] = field(default_factory=dict)
    azure_host: str | None = None
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    warnings: list[str] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """Settings that were meant to be given and could not be read, each with its fault."""
    path: Path | None = None
    text: str = field(default="", repr=False)


def from_flags(flags: Mapping[str, Any]) -> Layer:
    layer = Layer()
    for name, value in flags.items():
        if name not in Settings.model_fields:
            close = suggestion(name, Settings.model_fields)
            fix = f"did you mean {close} ({flag(close)})?" if close else "remove it"
            raise UsageError(f"unknown setting {name} ({flag(name)}); {fix}")
        if value is not None and not (isinstance(value, tuple | list | dict) and not value):
            layer.entries[name] = Entry(checked(name, value, flag(name), Path()), "flag")
    return layer


def from_folder(folder: Path) -> Layer:
    """The folder's branchwork.yaml. Were one under a name like it passed over, its guards would be too."""
    try:
        paths = [folder / name for name in sorted(os.listdir(folder)) if _FILE_NAME.fullmatch(name)]
    except OSError:
        return Layer()
    paths = [path for path in paths if os.path.isfile(path) and _holds_settings(path)]
    if paths[1:]:
        raise UsageError(f"{paths[0]} and {paths[1].name} both hold settings; merge them into branchwork.yaml")
    if paths and ".toml" in paths[0].name.lower():
        raise UsageError(f"{paths[0]}: TOML is not read; write its settings in branchwork.yaml")
    return _from_file(paths[0]) if paths else Layer()


def _holds_settings(path: Path) -> bool:
    """A branchwork.json may as well be a plan, a result or a list of MCP servers."""
    if ".json" not in path.name.lower():
        return True
    with path.open("rb") as file:
        first_key = re.match(rb'[^"]*"(\w+)"', file.read(1_000))
    return bool(first_key and first_key[1].decode() in Settings.model_fields)


def _from_file(path: Path) -> Layer:
    document = Document(content := read_text(path), Settings, str(path))
    given = list(document.data)
    document.data.setdefault("home", ".")
    settings = document.validate(Settings)
    layer = Layer(path=path, text=content)
    for name in given:
        if document.data[name] != "":
            value = _settled(name, getattr(settings, name), f"{document.where((name,))}: '{name}'", path.parent)
            layer.entries[name] = Entry(value, str(path))
    return layer


def checked(name: str, value: Any, where: str, folder: Path) -> Any:
    """One setting's value, validated, with its paths made absolute from `folder`."""
    kind = Settings.model_fields[name].annotation
    if get_origin(kind) is tuple and isinstance(value, str | os.PathLike | list | tuple):
        items = value if isinstance(value, list | tuple) else [value]
        value = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    if isinstance(value, str) and Literal in map(get_origin, (kind, *get_args(kind))):
        value = value.lower()
    try:
        settings = Settings.model_validate({"home": ".", name: value})
    except ValidationError as error:
        raise UsageError(f"{where} {advice(error.errors()[0])}") from None
    return _settled(name, getattr(settings, name), where, folder)


def _settled(name: str, value: Any, where: str, folder: Path) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{where} is not a finite number; write one such as 600")
    settle = DECLARED[name].settle or _with_absolute_paths
    try:
        return None if value is None else settle(value, folder)
    except ValueError as error:
        raise UsageError(printable(f"{where} {error}")) from None


def _with_absolute_paths(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_with_absolute_paths(item, folder) for item in value)
    return absolute(value, folder) if isinstance(value, Path) else value
