"""A run's own settings: what goes into the journal, and how it comes back on resume."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from branchwork.config.layers import Entry, Layer, checked
from branchwork.config.masking import has_mask, masked, masked_command, without_credentials
from branchwork.config.settings import DECLARED, Settings
from branchwork.errors import UsageError

ORIGIN = "the run"
URL_FILE = "_base_url_from"
TRUSTED_URL = "_base_url_was_trusted"
DIGESTS = "_digests"


def to_stored(settings: Settings) -> dict[str, Any]:
    """Defaults are stored too, so that a file written during the run finds no gap to fill."""
    stored = settings.model_dump(mode="json", include={name for name in DECLARED if DECLARED[name].stored == "whole"})
    for name, value in settings:
        match DECLARED[name].stored:
            case "url":
                stored[name] = masked(value)
            case "command":
                stored[name] = value and masked_command(value)
            case "table":
                stored[name] = {key: _masked_item(name, key, item) for key, item in value.items()}
    return stored


def from_stored(stored: Mapping[str, Any], live: Sequence[Layer]) -> Layer:
    """The run's layer. A value that had a secret is taken from a live source that agrees with it in all else."""
    layer = Layer()
    for name, value in stored.items():
        if name.startswith("_") or (name == "model" and value is None):
            continue
        if name not in Settings.model_fields:
            layer.warnings.append(f"the run's setting {name} is unknown to this version, and is ignored")
            continue
        if (kept_as := DECLARED[name].stored) == "never":
            continue
        entries = [source.entries[name] for source in reversed(live) if name in source.entries]
        if kept_as == "url" and has_mask(value):
            value = _restored_url(name, value, entries, layer.warnings)
        elif kept_as == "command" and has_mask(value):
            commands = (entry.value for entry in entries if entry.value)
            value = next((command for command in commands if masked_command(command) == value), value)
        elif kept_as == "table" and isinstance(value, dict):
            value = _restored_items(name, value, entries, layer.warnings)
        try:
            layer.entries[name] = Entry(checked(name, value, f"the run's setting {name}", Path()), ORIGIN)
        except UsageError as error:
            layer.warnings.append(f"{error} (it is ignored)")
    return layer


def digests(settings: Settings) -> dict[str, str]:
    """A fingerprint of each plugin, MCP file and template folder that the agent could rewrite."""
    found = {}
    for value in (value for name, value in settings if DECLARED[name].names_code):
        for item in value if isinstance(value, tuple) else [value]:
            if item and Path(item).is_relative_to(settings.workspace):
                found[str(item)] = _digest(Path(item))
    return found


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if os.path.isdir(path) else [path]:
        if os.path.isfile(file) and os.access(file, os.R_OK) and "__pycache__" not in file.parts:
            with file.open("rb") as content:
                digest.update(os.fsencode(file) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _masked_item(name: str, key: str, item: Any) -> Any:
    return masked({key: item})[key] if name == "extra_body" else masked(item)


def _agrees(live: Any, stored: Any) -> bool:
    """A field that the run did not store has no say."""
    return bool(live | stored == live if isinstance(live, dict) and isinstance(stored, dict) else live == stored)


def _restored_url(name: str, url: Any, entries: list[Entry], warnings: list[str]) -> Any:
    for entry in entries:
        if masked(entry.value) == url:
            return entry.value
    warnings.append(f"the credentials in {name} were not stored, and no source has them now; give the URL again")
    return without_credentials(str(url))


def _restored_items(name: str, items: dict[str, Any], entries: list[Entry], warnings: list[str]) -> dict[str, Any]:
    restored = {}
    for key, item in items.items():
        candidates = [entry.value[key] for entry in entries if key in entry.value]
        matches = [live for live in candidates if _agrees(_masked_item(name, key, live), item)]
        matches = matches if has_mask(item) else [item]
        if matches:
            restored[key] = matches[0]
        elif name == "providers":  # Were it left out, its models' names would point to another endpoint.
            restored[key] = item | {"base_url": without_credentials(item["base_url"]), "headers": {}}
            warnings.append(f"the headers and credentials of providers.{key} were not stored; give them again")
        else:
            warnings.append(
                f"{name}.{key} is left out: its secrets were not stored, and no trusted source has them now; "
                "give it again, with --trust if it is in the workspace"
            )
    return restored
