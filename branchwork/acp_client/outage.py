"""Telling an agent's provider being down or used up from the agent's own failure, and how long it will last."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import acp
from acp import schema

from branchwork.data_structure.text import encodable, one_line, printable
from branchwork.models.faults import classify

_OVERLOADED = acp.RequestError.overloaded().code
_STATUS = re.compile(r"\b(4[0-2]\d|5[0-2]\d)\b")
_PASSING = re.compile(
    r"overloaded|rate.?limit|high demand|timed? ?out|unavailable|malformed|server.error"
    r"|connect|econn|enotfound|network|socket|fetch failed",
    re.I,
)
_USED_UP = re.compile(r"usage.limit|hit your (?:\w+ )?limit|daily quota|(?:hour|weekly|session) limit reached", re.I)
_NEEDS_A_PERSON = re.compile(r"(?:sign|log) ?in again|could not be refreshed|billing details|upgrade to plus", re.I)
_CLOCKS_DIFFER = 2.0
_LONGEST_GUESS = 1_800.0


class Outage(Exception):
    """The agent's model gave no answer. If that `passes`, `seconds` is how soon, where the agent has said so.

    A subscription that is `used_up` comes back within hours, even if nobody says when.
    """

    is_full = False
    """The conversation has outgrown the model's window, which only a new one mends."""
    may_be_its_own = False
    """Whether the provider might answer another conversation."""

    def __init__(self, said: str, passes: bool = True, seconds: float | None = None, used_up: bool = False) -> None:
        super().__init__(printable(one_line(encodable(said), 500)))
        self.passes, self.seconds, self.used_up = passes, seconds, used_up

    def wait_after(self, failures: int) -> float | None:
        """The seconds until the next try, or None if the usual few retries apply."""
        return min(2.0 * 4 ** (failures - 1), _LONGEST_GUESS) if self.used_up and not self.seconds else self.seconds


def from_error(error: acp.RequestError, pools: Iterable[schema.QuotaPool]) -> Outage:
    said = f"{error} {error.data or ''}"
    meters = (meter for pool in pools for meter in pool.meters)
    resets = [meter.resets_at for meter in meters if meter.status == "exceeded" and meter.resets_at]
    with suppress(TypeError, KeyError, ValueError):
        resets = [datetime.fromisoformat((error.data or {})["resetsAt"])]
    if resets and (seconds := max(each.timestamp() for each in resets) - time.time()) > 0:
        return Outage(said, seconds=seconds + _CLOCKS_DIFFER)
    if resets or error.code == _OVERLOADED:
        return Outage(said)
    status = _STATUS.search(f"{error.code if error.code > 0 else ''} {said}")
    return _classified(said, int(status[1]) if status else 500 if _PASSING.search(said) else 400)


def from_message(said: str) -> Outage:
    """For an agent that ends its turn as usual, with its provider's error for its last message."""
    status = _STATUS.search(said)
    # Codex passes the body of a 400 on as it is, and words every other error itself.
    lasts = said.startswith("{") or _NEEDS_A_PERSON.search(said)
    return _classified(said, int(status[1]) if status else 400 if lasts else 500)


def _classified(said: str, status: int) -> Outage:
    fault = classify(status, said)
    used_up = fault.kind not in ("credit", "spend_limit") and "spend" not in fault.said and bool(_USED_UP.search(said))
    outage = Outage(said, used_up or fault.kind == "transient", fault.resets_in, used_up)
    outage.is_full = fault.kind == "overflow" or "ran out of room" in fault.said
    is_busy = used_up or fault.is_a_limit or fault.is_busy
    outage.may_be_its_own = fault.kind in ("rejected", "filtered", "transient") and not is_busy
    return outage
