"""How long to wait after a failure: what the endpoint asks for, and one back-off for all the calls to it."""

import asyncio
import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from branchwork.errors import ProviderError

FIRST_DELAY = 0.5
LONGEST_DELAY = 60.0
LONGEST_RETRY_AFTER = 24 * 3_600.0
USUAL_RETRIES = 6

_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400}
_AMOUNT = (
    r"([0-9]{1,9}(?:\.[0-9]+)?) ?(ms|mil|[smhd])(?:liseconds?|ec(?:ond)?s?|in(?:ute)?s?|(?:ou)?rs?|ays?)?(?![a-z])"
)
_CUE = r"(?:again|retry|resets?|wait|available|regain access)"
_IN_A_WHILE = re.compile(rf"{_CUE}(?: in| after| for|:)?(?: about| approximately)? ~?((?:{_AMOUNT}(?:,? and |,? )?)+)")
_AT_A_TIME = re.compile(
    _CUE + r"(?: at| on| after|:)? ([0-9]{4}-[0-9-]{5})(?:t| at | )([0-9]{2}:[0-9]{2}(?::[0-9]{2})?)(?:\.[0-9]+)?"
    r" ?\(?(z\b|utc|gmt)?(?:([+-])([0-9]{1,2}):?([0-9]{2})?)?"
)


class Backoff:
    def __init__(self, interrupted: asyncio.Event) -> None:
        self._interrupted = interrupted
        self._until = 0.0

    def hold(self, failures: int, retry_after: float | None, resets_in: float | None) -> float:
        """Hold every call back after one has failed `failures` times running. Returns the delay."""
        growing = min(FIRST_DELAY * 2.5 ** min(failures - 1, 100), LONGEST_DELAY) * random.uniform(0.8, 1.0)
        if retry_after is None:
            # Others wait for the same reset, so one that is 20 ms off must not use up the retries at once.
            delay = max(growing, resets_in or 0)
        else:  # An endpoint that always says "at once" is not asked at that rate all night.
            delay = retry_after if failures <= USUAL_RETRIES else max(growing, retry_after)
        self._until = max(self._until, time.monotonic() + delay)
        return delay

    async def wait(self) -> None:
        while (left := self._until - time.monotonic()) > 0:
            if self._interrupted.is_set():
                raise ProviderError("Stopped while waiting to try the model endpoint again.")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._interrupted.wait(), left)


def out_of_retries(failures: int, max_retries: int | None, outage: bool) -> bool:
    """The rule for endpoints and agents alike: with no number from the user, only time ends an outage's wait."""
    if max_retries is None:
        return not outage and failures > USUAL_RETRIES
    return failures > max_retries


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks for: as milliseconds, as seconds or as a date."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * scale) < 10**9:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def resets_in(fields: Mapping[str, str], said: str) -> float | None:
    """The seconds until a limit resets, from an error's body: its fields, or its words in lower case."""
    now = time.time()
    forms = [(name, 1.0, 0.0) for name in ("retryDelay", "resets_in_seconds", "retry_after", "Retry-After")]
    for name, per_second, start in (*forms, ("resets_at", 1, now), ("X-RateLimit-Reset", 1e3, now)):
        if number := re.fullmatch(r"([0-9]{1,14}(?:\.[0-9]+)?)s?", fields.get(name, "")):
            return max(0.0, float(number[1]) / per_second - start) or None
    if span := _IN_A_WHILE.search(said):
        return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_AMOUNT, span[1])) or None
    if not (moment := _AT_A_TIME.search(said)):
        return None
    day, clock, zone, sign, hours, minutes = moment.groups()
    try:
        seconds = datetime.fromisoformat(f"{day}T{clock}").replace(tzinfo=UTC).timestamp() - now
    except ValueError:
        return None
    if sign:
        seconds -= int(f"{sign}1") * (int(hours) * 3_600 + int(minutes or 0) * 60)
    elif not zone and -12 * 3_600 < seconds < LONGEST_RETRY_AFTER and abs(seconds) > LONGEST_DELAY:
        seconds %= 3_600  # The server's zone is not known, so each hour's turn of that minute is tried.
    return max(0.0, seconds) or None
