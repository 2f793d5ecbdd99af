"""How much a model may think and write, as request fields in each format."""

import re
from collections.abc import Callable
from typing import Any

from branchwork.config.settings import Effort
from branchwork.models.discovery import ModelInfo
from branchwork.models.faults import Fault

LARGEST_OUTPUT = 128_000
"""Claude's maximum, which stands in where the endpoint names none."""
USUAL_OUTPUT = 32_000
"""Where another model behind the Messages format begins, since its server may not say why it refuses more."""

_SMALLEST_OUTPUT = 2_048
_BUDGETS = {"minimal": 1_024, "low": 2_048, "medium": 8_192, "high": 16_384, "xhigh": 32_768, "max": 49_152}
_NO_THINKING = ("disabled", "between_tools")
_NAMED_MAXIMUM = re.compile(
    r"max_(?:completion_)?tokens.*?(?:[0-9] > |or equal to |at most |<= |\[1, )\W?([0-9]{3,7})"
    r"|at most ([0-9]{3,7}) comp"
)


class EffortFields:
    def __init__(
        self, name: str, api: str, effort: Effort | None, info: ModelInfo, notify: Callable[[str], None]
    ) -> None:
        self._name, self._effort, self._notify = name, effort, notify
        self._thinking = set(info.thinking)
        self._told_of_thinking = False
        # Messages needs a limit. Elsewhere it is sent only if the server lists one: Groq's own default is low.
        self._maximum = info.max_output or (LARGEST_OUTPUT if api == "messages" else 0)
        self._limit = self._maximum if info.max_output or "claude" in name else min(self._maximum, USUAL_OUTPUT)

    def fields(self, api: str) -> dict[str, Any]:
        """The Responses format translates the fields of Chat Completions."""
        effort = self._effort
        if api != "messages":
            return {"reasoning_effort": effort, "max_completion_tokens": self._limit or None}
        fields: dict[str, Any] = {"max_tokens": self._limit}
        if effort == "none" and (kind := next((kind for kind in _NO_THINKING if kind in self._thinking), None)):
            fields["thinking"] = {"type": kind}
        elif "adaptive" in self._thinking:
            fields["thinking"] = {"type": "adaptive"}
            if effort:
                fields["output_config"] = {"effort": "low" if effort in ("none", "minimal") else effort}
            if effort == "none" and not self._told_of_thinking:
                self._told_of_thinking = True
                self._notify(f"{self._name} cannot stop thinking, so it is asked for low effort.")
        elif "enabled" in self._thinking and effort in _BUDGETS:
            fields["thinking"] = {"type": "enabled", "budget_tokens": min(_BUDGETS[effort], self._limit * 3 // 4)}
        return fields

    def raise_limit(self, used: int) -> None:
        """After a reply was cut at `used` tokens."""
        self._limit = min(max(self._limit, 2 * used), self._maximum)

    def learn_from_rejection(self, fault: Fault, sent: dict[str, Any]) -> bool:
        """Whether the fields that were `sent` are now changed. Those are the ones that the user did not replace."""
        limit = sent.get("max_tokens") or sent.get("max_completion_tokens")
        named = _NAMED_MAXIMUM.search(fault.said) if fault.kind == "rejected" else None
        kind = (sent.get("thinking") or {}).get("type")
        if limit and named and (maximum := int(named[1] or named[2])) < limit:
            self._limit = self._maximum = maximum
        elif limit and "max_tokens" not in sent and fault.kind == "overflow":
            self._limit = 0  # Groq counts the limit against the window, and against the tokens allowed in a minute.
        elif "max_tokens" in sent and "max_tokens" in fault.said and sent["max_tokens"] >= 2 * _SMALLEST_OUTPUT:
            self._limit = min(self._limit, sent["max_tokens"] // 2)
        elif kind in _NO_THINKING and "thinking" in fault.said and fault.kind == "rejected":
            self._thinking.discard(kind)
            if kind == "disabled" and "between_tools" in fault.said:
                self._thinking.add("between_tools")
        else:
            return False
        return True
