"""Offering the provider whose key is set, in place of the embedded model. A terminal asks once, and remembers."""

from dataclasses import replace
from pathlib import Path

from branchwork.cli import output
from branchwork.cli.options import Shared
from branchwork.config.providers import KNOWN, default_name, with_keys, working_agent
from branchwork.config.sources import Loaded


def load_with_offer(shared: Shared) -> Loaded:
    """The answer is kept outside the settings, since a program must not start spending because of it."""
    loaded = shared.load()
    settings = loaded.settings
    embedded = not settings.model and default_name(settings) == "local" and not working_agent(settings)
    if output.is_attended() and embedded and not settings.temporal:
        for name in with_keys(settings):
            if _accepted(name, settings.home / f"use-{name}"):
                return replace(shared, flags={**shared.flags, "model": name}).load()
    return loaded


def _accepted(name: str, file: Path) -> bool:
    if file.exists():
        return file.read_bytes() == b"yes"
    known = KNOWN[name]
    accepted = output.yes_or_no(
        f"{known.api_key_env} is set. Use {name}:{known.model}, at your cost, not the embedded model?"
    )
    if accepted is not None:
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        file.write_bytes(b"yes" if accepted else b"no")
        output.note(f"That is remembered. --model overrides it, and deleting {file} asks again.")
    return bool(accepted)
