"""Telling from a failed command's output that the sandbox was in its way, and which flag would let it through."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from branchwork.config.settings import Settings
from branchwork.workspace.sandbox.view import Access, View

_NO_NETWORK = re.compile(
    r"could(?:n't| not) resolve host|temporary failure in name resolution|network is unreachable|\bEAI_AGAIN\b"
    r"|\bENETUNREACH\b|UnknownHostException|failed to lookup address|dial tcp: lookup",
    re.IGNORECASE,
)
_NO_FILE = re.compile(r"no such file|not found|\bENOENT\b|permission denied|\bEACCES\b|can(?:no|')t open", re.I)
_PATH = re.compile(r"""(?<![\w.:/-])/[^\s'"`:,;()\[\]]+""")
_NAME = r"\b((?-i:[A-Z][A-Z0-9_]{2,}))\b"
_NO_VARIABLE = re.compile(
    rf"KeyError\W+{_NAME}|{_NAME}\W+(?:is |was )?(?:unbound variable|(?:parameter )?not set)"
    rf"|{_NAME}\W+environment variable|environment variable(?: not found)?\W+{_NAME}",
    re.IGNORECASE,
)
# A test's name, its source and what it expected may hold any words. Nor does a warning or a skip make a check fail.
_NO_CAUSE = re.compile(
    r"^\W*(?:E\s+)?(?:assert|raise\b|throw\b|expect|received\b|\d+ \||ok\b|not ok\b|Subtest:|PASS)|^\s*[✓✔√✕✖×●]"
    r"|\bAssertionError\b|\bside_effect\b|\bskip(?:ped|ping)?\b|\bwarn(?:ing)?\b(?!: Retrying)",
    re.IGNORECASE,
)


def obstacle_in(output: str, settings: Settings, view: View, variables: Collection[str]) -> str:
    """Or "" if nothing points to the sandbox. A file or a variable counts only if the user's own shell has it."""
    for line in (each for each in output.splitlines() if not _NO_CAUSE.search(each)):
        if not (settings.allow_net or settings.allow_domains) and _NO_NETWORK.search(line):
            return "it needs the network; pass --allow-domain HOST or --allow-net"
        for word in _PATH.findall(line) if _NO_FILE.search(line) else ():
            path = Path(os.path.realpath(word))
            if os.path.exists(path) and view.access(path) is Access.HIDE and view.may_open(path):
                return f"it cannot read {word}; pass --allow-read {word}"
        for name in map("".join, _NO_VARIABLE.findall(line)):
            if name in os.environ and name not in variables:
                return f"it does not get the variable {name}; pass --pass-env {name}"
    return ""
