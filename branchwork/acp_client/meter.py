"""The tokens and dollars that an ACP agent has used in a turn."""

from contextlib import suppress

from acp import schema
from acp.connection import StreamDirection, StreamEvent
from pydantic import ValidationError

from branchwork.data_structure.messages import Usage
from branchwork.data_structure.text import estimate_tokens


class Meter:
    """Agents give a running total in `usage_update`, or a count in the reply to each prompt.

    With neither, it is estimated: the model is taken to read the whole conversation again after each tool call.
    """

    def __init__(self, counts_last_call: bool) -> None:
        self._counts_last_call = counts_last_call
        self._total: schema.CumulativeUsage | None = None
        self._turns: list[schema.Usage] = []
        self._cost: float | None = None
        self._size, self._written = 0, 0
        self._requests: list[int] = []
        self._settled = Usage()
        """The part of the running totals that earlier turns were charged."""

    def observe(self, event: StreamEvent) -> None:
        """The SDK's type for a prompt's reply has no `usage`, so that is read from the wire."""
        result = event.message.get("result")
        if event.direction is StreamDirection.INCOMING and isinstance(result, dict) and "stopReason" in result:
            with suppress(ValidationError):
                self._turns.append(schema.Usage.model_validate(result.get("usage")))

    def update(self, update: schema.UsageUpdate) -> None:
        self._total = update.cumulative_usage or self._total
        if update.cost and update.cost.currency == "USD" and update.cost.amount >= 0:
            self._cost = update.cost.amount

    def reads(self, text: str) -> None:
        """A prompt or a tool's output, which makes the agent call its model."""
        self._size += estimate_tokens(text)
        self._requests.append(self._size)

    def writes(self, text: str) -> None:
        tokens = estimate_tokens(text)
        self._size, self._written = self._size + tokens, self._written + tokens

    def settle(self) -> Usage:
        """What the turn has used. The next one is counted from here."""
        usage = self.usage
        self._settled += usage
        self._total, self._cost, self._turns, self._requests, self._written = None, None, [], [], 0
        return usage

    @property
    def usage(self) -> Usage:
        before = self._settled if self._total else Usage()
        cost = None if self._cost is None else max(0.0, self._cost - (self._settled.cost or 0.0))
        counts = [self._total] if self._total else self._turns
        total = sum(each.total_tokens for each in counts)
        # Agents differ on whether their input count includes the cache, but the total does.
        written = sum(each.output_tokens or 0 for each in counts)
        read = max(sum(each.input_tokens or 0 for each in counts), total - written)
        cached = min(read, sum(each.cached_read_tokens or 0 for each in counts))
        partial = self._counts_last_call and not self._total and len(self._requests) > len(self._turns)
        if total and not partial:
            read, written = max(0, read - before.prompt_tokens), max(0, written - before.completion_tokens)
            cached = min(read, max(0, cached - before.cached_tokens))
            return Usage(calls=1, prompt_tokens=read, completion_tokens=written, cached_tokens=cached, cost=cost)
        # What the last call read beyond what we saw is the agent's own instructions, which every call reads.
        unseen = max(0, self._turns[-1].total_tokens - self._size) if self._turns else 0
        sizes = [unseen + size for size in self._requests]
        return Usage(
            calls=1,
            prompt_tokens=sum(sizes),
            completion_tokens=max(written, self._written),
            cached_tokens=sum(sizes) * cached // read if read else sum(sizes[:-1]),
            cost=cost,
            estimated=True,
        )
