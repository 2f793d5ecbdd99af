"""What a file in the workspace may set without trust, and which files a person has trusted."""

import hashlib
import os
from pathlib import Path
from typing import Any

import platformdirs

from branchwork.config.settings import DECLARED
from branchwork.errors import UsageError


def allowed(name: str, value: Any, in_force: Any) -> bool:
    """Whether an untrusted file may give this value. `in_force` is the value without that file."""
    rule = DECLARED[name]
    if rule.untrusted in ("set", "add") or value == in_force:
        return True
    if name == "allow_domains" and in_force:
        return bool(value) and set(value) <= set(in_force)  # With none named, `allow_net` would open every host.
    if rule.untrusted == "lower":
        limit = rule.unset_means if in_force is None else in_force
        return limit is None or (value is not None and value <= limit)
    return (name == "sandbox" and in_force == "none") or (rule.strictest is not None and value == rule.strictest)


def config_folder() -> Path:
    return platformdirs.user_config_path("branchwork", appauthor=False)


def answer_file(path: Path) -> Path:
    """Where the answer about a file is kept. No setting can move it, and no sandbox lets a command write there."""
    return config_folder() / "trusted" / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def remembered(path: Path, fingerprint: str) -> bool | None:
    """Whether a person trusted the file as it now is, or None if nobody has been asked."""
    try:
        return {f"yes {fingerprint}": True, f"no {fingerprint}": False}.get(answer_file(path).read_text("latin-1"))
    except OSError:
        return None


def remember(path: Path, fingerprint: str, trusted: bool) -> None:
    file = answer_file(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        file.write_text(f"{'yes' if trusted else 'no'} {fingerprint}", "latin-1")
    except OSError as error:
        raise UsageError(f"{file} cannot be written ({error.strerror}); mend that, or pass --trust") from None
