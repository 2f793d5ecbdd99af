"""Telling what an endpoint's error means, whatever its shape."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from branchwork.errors import BranchworkError
from branchwork.models.backoff import resets_in, retry_after

Kind = Literal[
    "transient",
    "unreachable",
    "timeout",
    "silent",
    "key",
    "credit",
    "spend_limit",
    "overflow",
    "filtered",
    "blocked",
    "rejected",
]

# The word "quota" alone is also used for limits that pass in a minute.
_CREDIT = re.compile(r"insufficient[_ ](?:quota|balance|credits?|funds)|credit[_ ]balance[_ ](?:is too low|exhausted)")
_SPEND_LIMIT = re.compile(
    r"spend_limit_(?:reached|exceeded)|organization_usage_limit_exceeded|billing_hard_limit"
    r"|your specified (?:workspace )?api usage limits"
)
_KEY = re.compile(
    r"(?:invalid|incorrect)[_ ](?:x-)?api[_ -]key|api[_ ]key[_ ](?:not valid|invalid)|authentication_error"
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum (?:context|prompt) length|exceed_context_size|input token count"
    r"|(?:prompt|input) is too long|exceeds? (?:the )?(?:available |model's |maximum )*context|maximum model length"
    r"|reduce the length of the messages|context (?:length|window|size) (?:has been |is )?exceeded"
    r"|context (?:the )?overflows|greater than the context length|cannot truncate prompt"
)
_WINDOW = re.compile(
    r"(?:n_ctx|maximum (?:context|prompt|model) length|available context size|tokens allowed|tokens >|length of only)"
    r"\D{0,12}(\d[\d,]{2,10})"
)
_FILTERED = re.compile(
    r"content_filter|content[_ ](?:management )?policy|responsibleaipolicy|(?:cyber|bio)_policy|policy_violation"
    r"|invalid_prompt|usage polic|input was flagged"
)
_NEVER_WORKS = re.compile(
    r"requires --jinja|does not support tools|unsupported param|prefill is incompatible|image input"
    r"|stream(?:ing)? (?:is )?not (?:supported|implemented)|not support stream"
    r"|invalid_(?:base64_)?image|image_(?:file_)?too_|image_parse_error|unsupported_image|empty_image|to load image"
)
_LIMIT = re.compile(r"rate.?limit|too many (?:requests|tokens)|throttl|quota|resource.?exhausted|per min")
_BUSY = re.compile(r"overloaded|high demand|unavailable|capacity")
_ECHOES = ("input", "failed_generation", "flagged_input")
_MOST_CHARACTERS = 20_000


class Fault(BranchworkError):
    """A failed request. `said` is all the text of the error in lower case, for matching and never for showing."""

    def __init__(self, kind: Kind, message: str, *, status: int = 0, said: str = "") -> None:
        super().__init__(message)
        self.kind, self.status, self.said = kind, status, said
        self.retry_after: float | None = None
        """The seconds that a header asks for."""
        self.resets_in: float | None = None
        """The seconds that the body names."""

    @property
    def is_a_limit(self) -> bool:
        """On the rate of requests or tokens. One that comes in a stream, or through a gateway, has any status."""
        return self.status in (402, 429) or bool(_LIMIT.search(self.said))

    @property
    def is_busy(self) -> bool:
        return bool(self.status in (503, 529) or _BUSY.search(self.said) or self.retry_after or self.resets_in)

    @property
    def window(self) -> int | None:
        """The context window that the error names."""
        match = _WINDOW.search(self.said)
        return (int(match[1].replace(",", "")) or None) if match else None


def classify(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """The fault behind an error body: decoded JSON of any shape, or plain text."""
    pairs = _leaves(body, "")
    said = " ".join(f"n_ctx {text}" if key == "n_ctx" else text for key, text in pairs)[:_MOST_CHARACTERS].lower()
    messages = [text for key, text in pairs if key in ("message", "msg", "detail", "error", "raw", "")]
    message = " ".join(messages or [text for _, text in pairs]).strip()
    if message.startswith("<"):
        message, said = "a web page came back instead of JSON", ""
    if status < 300:  # Some gateways put the real status inside a 200.
        codes = (text for key, text in pairs if key in ("code", "status") and re.fullmatch(r"[45][0-9][0-9]", text))
        status = int(next(codes, 400 if "invalid_request_error" in said else status))
    fields, asked = dict(pairs), retry_after(headers or {})
    kind = _kind(status, said, asks_to_retry=asked is not None or "Retry-After" in fields)
    if kind in ("filtered", "blocked", "spend_limit") and (code := fields.get("error_code") or fields.get("code")):
        message = message if code.isdigit() else f"{code}: {message}"
    fault = Fault(kind, message or "the reply was empty", status=status, said=said)
    fault.retry_after, fault.resets_in = asked, resets_in(fields, said)
    return fault


def _kind(status: int, said: str, asks_to_retry: bool) -> Kind:
    if "misalignment_policy_violation" in said:
        return "blocked"
    if _SPEND_LIMIT.search(said):
        return "spend_limit"
    if status == 402 and (asks_to_retry or "in_flight_budget" in said):  # OpenRouter holds credit for open requests.
        return "transient"
    if status == 402 or _CREDIT.search(said):
        return "credit"
    if status == 429:  # One that is larger than a whole minute's limit never passes.
        return "overflow" if "request too large" in said else "transient"
    if status == 413 or _OVERFLOW.search(said):
        return "overflow"
    if _FILTERED.search(said):
        return "filtered"
    if status in (401, 403) or _KEY.search(said):
        return "key"
    if status == 501 or _NEVER_WORKS.search(said):
        return "rejected"
    # With tool_use_failed, the server could not parse one sample of the model's.
    if status < 300 or status >= 500 or status in (408, 409, 425) or "tool_use_failed" in said:
        return "transient"
    return "rejected"


def _leaves(value: Any, key: str) -> list[tuple[str, str]]:
    """Each scalar with its key. Echoes of the request are left out: they name every field, and may say anything."""
    if isinstance(value, dict):
        return [pair for name, item in value.items() if name not in _ECHOES for pair in _leaves(item, name)]
    if isinstance(value, list):
        return [pair for item in value for pair in _leaves(item, key)]
    return [] if value is None else [(key, str(value))]
