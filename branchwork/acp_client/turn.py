"""Getting an answer from an agent: it is prompted again after a refusal that stopped it, and after an outage."""

import time
from contextlib import suppress

from branchwork.acp_client import outage
from branchwork.acp_client.connection import Conversation, Silent, converse
from branchwork.acp_client.lodging import Lodging
from branchwork.acp_client.outage import Outage
from branchwork.acp_client.program import Nobody, Overseer, TurnFailed
from branchwork.config.settings import Settings
from branchwork.errors import Declined, ProviderError
from branchwork.models.backoff import LONGEST_RETRY_AFTER, USUAL_RETRIES, Backoff, out_of_retries
from branchwork.models.base import PROBE

MOST_REFUSALS = 10
_PROBES = 4

_AFTER_OUTAGE = "Your model could not be reached for a while. Go on with the task from where you were."
_AFTER_REFUSAL = "That was refused: {}\nGo on with the task in another way, and end with your result."


class _EmptyTurn(Outage):
    """It may be the agent's own doing, which no wait would mend."""


async def take_turn(
    conversation: Conversation, prompt: str, overseer: Overseer, settings: Settings, backoff: Backoff
) -> str:
    """The agent's last message.

    Raises ProviderError if the agent cannot serve for now or will not serve this, and TurnFailed
    if this turn went wrong.
    """
    name, listener = conversation.lodging.program.name, conversation.listener
    listener.overseer = overseer
    text, refusals, failures, answered, deadline = prompt, 0, 0, 0, 0.0
    try:
        while refusals <= MOST_REFUSALS:
            try:
                if not (refused := await _prompt(conversation, text, settings.request_timeout)):
                    return listener.last_message
                text, refusals, failures = _AFTER_REFUSAL.format(refused), refusals + 1, 0
            except Outage as fault:
                if fault.is_full:
                    raise TurnFailed(f"{name} filled its model's window: {fault}") from fault
                if listener.has_worked or not failures:
                    failures, deadline = 0, time.monotonic() + LONGEST_RETRY_AFTER
                failures += 1
                due = not fault.passes or (settings.max_retries is None and failures + _PROBES > USUAL_RETRIES + 1)
                is_up = due and fault.may_be_its_own and await _probe(conversation.lodging, overseer, settings)
                answered = answered + 1 if is_up else 0
                if answered >= (_PROBES if fault.passes else 2):
                    raise Declined(f"{name} answers other requests, but not this one: {fault}") from fault
                seconds = fault.wait_after(failures)
                # A wait for a limit to reset is no retry in vain.
                spent = out_of_retries(failures, settings.max_retries, not isinstance(fault, _EmptyTurn))
                spent &= seconds is None or settings.max_retries == 0
                if not (fault.passes or is_up) or spent or time.monotonic() + (seconds or 0) > deadline:
                    raise ProviderError(f"{name} reported an error: {fault}") from fault
                delay = backoff.hold(failures, None, seconds)
                overseer.report(f"{name} cannot use its model. Trying again in {delay:,.0f} s.", str(fault))
                overseer.wait(f"{name} cannot use its model ({fault}). Trying again in {delay:,.0f} s.")
                await backoff.wait()
                # An agent may have dropped a prompt that it never answered.
                text = _AFTER_OUTAGE if listener.has_worked else text
    finally:
        listener.overseer = Nobody()
        overseer.spend(listener.meter.settle())
    raise TurnFailed(f"{name} was refused {refusals} times, and stopped each time. The last reason: {refused}")


async def _probe(lodging: Lodging, overseer: Overseer, settings: Settings) -> bool:
    """Whether the agent answers in a new session."""
    with suppress(Outage, TurnFailed, ProviderError):
        async with converse(lodging, {}) as other:
            try:
                await _prompt(other, PROBE, settings.request_timeout)
                return True
            finally:
                overseer.spend(other.listener.meter.settle())
    return False


async def _prompt(conversation: Conversation, text: str, patience: float) -> str:
    """The reason for the refusal that the agent stopped at, or "" if it has finished."""
    program, listener = conversation.lodging.program, conversation.listener
    try:
        stopped = await conversation.prompt(text, patience)
    except Silent as silence:
        if program.habits.waits_in_silence and not listener.has_open_calls:
            raise Outage(f"it was silent for {patience:g} s", seconds=0) from silence
        raise
    if listener.broke_down:
        raise outage.from_message(listener.last_message)
    if listener.refusal and stopped in ("end_turn", "cancelled"):
        return listener.refusal
    if stopped != "end_turn":
        raise TurnFailed(f"{program.name} stopped early ({stopped}). {listener.last_message}".strip())
    if not (listener.has_worked or listener.last_message):
        raise _EmptyTurn("it ended its turn with no words and no tool call")
    return ""


async def greet(lodging: Lodging) -> Conversation:
    """Open a conversation and close it with nothing said, which costs no tokens. Raises ProviderError."""
    async with converse(lodging, {}) as conversation:
        return conversation
