"""The budgets of a whole run. Reaching one pauses it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from branchwork.data_structure.limits import ALLOWANCE, USUAL_COST, Limits
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.run.state import RunState
from branchwork.models.base import Model


class Budget:
    def __init__(self, state: RunState) -> None:
        self._state, self._tokens, self._cost = state, 0, 0.0

    def afford(self, usage: Usage) -> None:
        """For an agent's turn, whose usage is known only as it goes."""
        _require(self._state, usage.uncached_tokens, usage.cost or 0.0)

    @contextmanager
    def reserve(self, model: Model, tokens: int) -> Iterator[None]:
        """Hold a request's estimated size while it is in flight, so that a budget is passed by replies at most."""
        cost = model.cost(tokens, 0) or 0.0
        _require(self._state, self._tokens + tokens, self._cost + cost)
        self._tokens += tokens
        self._cost += cost
        try:
            yield
        finally:
            self._tokens -= tokens
            self._cost -= cost


def _require(state: RunState, tokens: int, cost: float) -> None:
    """Raises Pause unless the run can afford this much beyond what it has recorded."""
    limits, counted, spent = state.limits, state.usage.uncached_tokens, state.usage.cost or 0.0
    if limits.max_tokens is None:
        # Each piece of work that goes on side by side may need all of it before any is done.
        allowance = ALLOWANCE * limits.parallel * limits.best_of
        if counted - state.usage_at_progress.uncached_tokens + tokens > allowance:
            raise Pause("budget", f"no subtask was done in {allowance:,} tokens; resume to allow as many again")
    elif counted + tokens > limits.max_tokens:
        sums = f"{counted:,} used, and about {tokens:,} more are needed"
        raise _reached(f"{limits.max_tokens:,} tokens", "--max-tokens", sums)
    if spent + cost > (cap := limits.max_cost or USUAL_COST):
        raise _reached(f"${cap:g}", "--max-cost", f"${spent:.4f} used, and about ${cost:.4f} more is needed")


def usual_cap(limits: Limits, priced: bool) -> str:
    """What to tell someone who has set no cap, and would otherwise learn of it in the morning."""
    return f"The run pauses at ${USUAL_COST:g}; --max-cost changes that." if priced and not limits.max_cost else ""


def out_of_time(state: RunState) -> Pause | None:
    limit = state.limits.max_time
    if limit is None or state.seconds + (0 if state.waits_for_person else time.time() - state.time) < limit:
        return None
    return _reached(f"{limit:g} seconds", "--max-time")


def _reached(budget: str, flag: str, sums: str = "") -> Pause:
    return Pause("budget", f"the budget of {budget} is reached{sums and f' ({sums})'}; resume with a higher {flag}")
