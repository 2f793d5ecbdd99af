"""The one retry policy for an endpoint, and its errors in plain words."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

import httpx2

from branchwork.config.settings import Settings
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import Declined, ProviderError, Refused, UsageError
from branchwork.models.address import Address
from branchwork.models.backoff import USUAL_RETRIES, Backoff, out_of_retries
from branchwork.models.base import Outage
from branchwork.models.client import Client, Credentials, Timeouts
from branchwork.models.faults import Fault

LOCAL_PATIENCE = 4
"""How many idle timeouts a local server has for its first byte: it may load the model, and read the prompt on a CPU."""

_LONG_WAIT = 1_800
_BUSY = (429, 502, 503, 504, 529)
_PROBES = 4
_PROBES_IF_BUSY = 30  # A server that sheds load may take short requests long before it takes others.
_PROBE_AFTER_SECONDS = 120

T = TypeVar("T")


class Endpoint:
    def __init__(
        self,
        address: Address,
        credentials: Credentials,
        settings: Settings,
        backoff: Backoff,
        notify: Callable[[str], None],
    ) -> None:
        self.address, self._credentials = address, replace(credentials, key=(key := credentials.key.strip()))
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"The API key holds a character that no key has. Copy it into {credentials.source} again.")
        self._settings, self._backoff, self._notify = settings, backoff, notify
        self._has_served = False
        try:
            self.client = Client(address, self._credentials)
        except (httpx2.InvalidURL, ValueError, OSError, ImportError) as error:
            raise UsageError(
                f"Cannot use {address.url}: {self.quote(error)}. Check the URL, and any proxy or certificate settings."
            ) from None

    async def with_retries(
        self,
        attempt: Callable[[Timeouts], Awaitable[T]],
        streams: bool,
        longest_wait: float,
        probe: Callable[[], Awaitable[bool]] | None = None,
        on_wait: Callable[[str], None] | None = None,
    ) -> T:
        """Retry what may pass. Raises Fault where another request may do better, and otherwise ProviderError.

        `probe` tells whether the endpoint answers a short request. While it does, there is no outage to wait out.
        """
        failures: Counter[str] = Counter()
        most, began, waited, answered = self._settings.max_retries, time.monotonic(), 0.0, 0
        while True:
            await self._backoff.wait()
            try:
                outcome = await attempt(self._timeouts(streams, failures["silent"]))
                self._has_served = True
                return outcome
            except Fault as error:
                fault = error
            if fault.kind in ("overflow", "filtered", "rejected"):
                raise fault
            asked = fault.retry_after or fault.resets_in or 0
            failures[fault.kind] += 1
            passes = most is None and self._is_outage(fault)
            # With a fallback, the two models take turns for as long as both are down.
            patient = passes and not self._settings.fallback_model
            waited = max(waited, time.monotonic() - began)
            gives_up = (
                fault.kind in ("key", "credit", "spend_limit", "blocked")
                or out_of_retries(failures.total(), most, patient)
                or (
                    fault.kind in ("timeout", "silent") and not patient and failures["timeout"] + failures["silent"] > 1
                )
                or (failures["unreachable"] > 1 and not self.client.has_answered)
                or asked + (waited if patient or asked > _LONG_WAIT else 0) > longest_wait
            )
            needed = self._probes_needed(fault)
            due = gives_up or failures.total() + _PROBES > USUAL_RETRIES + 1 or waited > _PROBE_AFTER_SECONDS
            answered = answered + 1 if probe and needed and due and await probe() else 0
            if answered >= needed > 0:
                raise self.declined(fault)
            if gives_up and (not answered or needed > _PROBES):  # The fault may have passed just before the probe.
                problem = self.explain(fault)
                if isinstance(problem, Outage):
                    problem.passes = passes
                raise problem
            if asked > _LONG_WAIT:  # It uses up the time for waiting, and no retry.
                failures[fault.kind] -= 1
            delay = self._backoff.hold(failures.total(), fault.retry_after, fault.resets_in)
            if delay >= 2:
                left = f", and for up to {_span(longest_wait - waited)}" if patient and waited < longest_wait else ""
                at = time.strftime(" (at %H:%M)", time.localtime(time.time() + delay)) if delay > 120 else ""
                notice = f"{self.address.url} failed ({self._detail(fault)}). Trying again in {_span(delay)}{at}{left}."
                for tell in filter(None, (self._notify, on_wait)):
                    tell(notice)
            waited += delay

    def _probes_needed(self, fault: Fault) -> int:
        """How many answered in a row show that the request itself is at fault, or 0 if none would."""
        if fault.is_a_limit:  # A short request passes under a limit on tokens.
            return 0
        if fault.kind == "key":  # A firewall answers 403 to a text that it takes for an attack.
            return 2 if fault.status == 403 else 0
        if self._settings.max_retries is not None or self._settings.fallback_model:
            return 0
        if fault.kind not in ("transient", "silent"):
            return 2 if fault.kind == "timeout" else 0
        return _PROBES_IF_BUSY if fault.is_busy else _PROBES

    def _is_outage(self, fault: Fault) -> bool:
        """As against a wrong address, a reply that takes too long to write, or one that the server cannot parse."""
        if fault.kind not in ("transient", "unreachable", "silent") or fault.status == 400:
            return False
        return self._has_served or fault.status in _BUSY

    def _timeouts(self, streams: bool, silences: int) -> Timeouts:
        whole, idle = self._settings.request_timeout, self._settings.idle_timeout
        if not streams:  # Nothing comes until the reply is whole.
            return Timeouts(whole)
        # A model may have been thinking in silence, so the second try gets longer.
        return Timeouts(whole, idle * (LOCAL_PATIENCE if self.address.local else 1) * 2 ** min(silences, 1), idle)

    def explain(self, fault: Fault) -> ProviderError:
        url, detail = self.address.url, self._detail(fault)
        match fault.kind:
            case "unreachable":
                return Outage(f"Cannot connect to {url} ({detail})", "Start the server, or correct --base-url")
            case "timeout" | "silent":
                setting = "request_timeout" if fault.kind == "timeout" else "idle_timeout"
                return Outage(f"{url} gave {detail}", f"Check the server, or raise the {setting} setting")
            case "key":
                problem = "refused the API key" if self._credentials.key else "needs an API key"
                return ProviderError(f"{url} {problem} ({detail}). Set {self._credentials.source} to a valid one.")
            case "credit":
                return Outage(f"The account at {url} has no credit ({detail})", "Add some, then resume")
            case "spend_limit":
                cause = f"The account at {url} has reached its spend limit ({detail})"
                return Outage(cause, "Raise the limit or wait for it to reset, then resume")
            case "blocked":  # OpenAI asks that a person look before the work goes on, so no other model takes over.
                advice = "Review what the run has done before you resume"
                return ProviderError(f"{url} stopped the conversation under its safety policy ({detail}). {advice}.")
            case "filtered":
                return ProviderError(f"{url} refuses even a short request under its policy ({detail}).")
            case "transient":
                wait = fault.retry_after or fault.resets_in
                when = f"in {_span(wait)}" if wait else "when it works again"
                return Outage(f"{url} keeps failing ({detail})", f"Resume {when}")
        advice = "Check the model's settings"
        if fault.status in (404, 405) or 300 <= fault.status < 400:
            advice = "Check --model, and --base-url, which usually ends in /v1"
        return Refused(f"{url} rejected the request ({detail}). {advice}.")

    def declined(self, fault: Fault) -> Declined:
        advice = " A higher request_timeout may help." if fault.kind == "timeout" else ""
        return Declined(f"{self.address.url} answers other requests, but not this one ({self._detail(fault)}).{advice}")

    def quote(self, said: object) -> str:
        """An endpoint's words as one safe line. Some repeat the key that they were sent."""
        text = printable(str(said))
        query = (value for name, value in self.address.query.items() if name != "api-version")
        for secret in (self._credentials.key, *self._credentials.headers.values(), *query):
            if len(secret) > 3:
                text = text.replace(secret, "[key]")
        return one_line(text, 300).rstrip(".")

    def _detail(self, fault: Fault) -> str:
        return f"HTTP {fault.status}: {self.quote(fault)}" if fault.status else self.quote(fault)


def _span(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds <= 3_600 else f"{seconds / 3_600:.1f} hours"
