"""Offering to trust a workspace's settings. A terminal asks once, and again when the file changes."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from branchwork.cli import output
from branchwork.config import trust
from branchwork.config.masking import MASK, masked
from branchwork.config.sources import Untrusted, untrusted_files
from branchwork.data_structure.text import visible
from branchwork.errors import UsageError


def offer_trust(flags: Mapping[str, Any]) -> None:
    files: list[Untrusted] = []
    with suppress(UsageError):  # The command reports it, if it matters there.
        files = untrusted_files(flags)
    for file in files:
        if not file.withheld or trust.remembered(file.path, file.fingerprint) is not None:
            continue
        output.note(f"{file.path} sets what only a trusted file may:")
        for name, value in file.withheld.items():
            shown = json.dumps(masked(value), ensure_ascii=False, default=str).replace(MASK, "[hidden]")
            output.note(f"  {name} = {visible(shown)}")
        risk = "A trusted file can start programs, and choose where your prompts and keys go."
        if (trusted := output.yes_or_no(f"{risk} Trust it?")) is not None:
            trust.remember(file.path, file.fingerprint, trusted)
            output.note(f"That holds until the file changes. Deleting {trust.answer_file(file.path)} asks again.")
