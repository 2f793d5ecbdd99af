"""One model call in a conversation, fitted to the window."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from branchwork.agents import instructions, preface
from branchwork.agents.briefing import notes
from branchwork.agents.history import history
from branchwork.agents.metering import function_tokens
from branchwork.agents.role import Events, Offer, Role
from branchwork.data_structure import events as ev
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Message, Reply
from branchwork.data_structure.pictures import PICTURE_TOKENS, pictures_in
from branchwork.data_structure.questions import Pause
from branchwork.data_structure.text import clip, estimate_tokens
from branchwork.errors import BranchworkError, ProviderError, Refused, UsageError
from branchwork.models.base import ContextOverflow, ModeChanged

if TYPE_CHECKING:
    from branchwork.agents.base import BaseAgent

_PROMPT_SHARE = 0.8
_OVERFLOWS = 4
_USER_WORDS = ("goal", "background", "task", "request")


async def ask(agent: "BaseAgent", role: Role[Any], offer: Offer) -> Events:
    """The model's next reply. If the call mode changes instead, the step is simply taken again."""
    model, task, sample, started = role.model, role.task.id, _sample(role), time.monotonic()
    model.adjust = lambda request: replace(
        request,
        executing=role.stage == "execute",
        sample=sample,
        prefill=offer.prefill,
        stop=(*request.stop, *offer.stop),
        max_output=offer.max_output,
    )
    try:
        message = await _parse(agent, role, offer)
    except BaseException as error:
        if model.usage.calls:
            role.context.log.record(ev.Spent(task=task, ability=role.ability, usage=model.usage))
        if isinstance(error, ModeChanged):
            return []
        if isinstance(error, Refused):
            return role.on_refusal(error)
        raise
    # A plugin's agent may call the model several times, or not at all.
    reply = (model.last or Reply(message=message, usage=model.usage)).model_copy(
        update={"message": message, "usage": model.usage}
    )
    seconds = round(time.monotonic() - started, 3)
    return [ev.Replied(task=task, stage=role.stage, ability=role.ability, reply=reply, seconds=seconds)]


def _sample(role: Role[Any]) -> int:
    """No two tries at the same work may share a seed, or a repair would replay the failure word for word."""
    repairs = sum(each.repairs for each in (role.task, *role.tree.ancestors(role.task)))
    earlier = max(0, role.task.attempts - 1) + role.limits.max_attempts * repairs
    if role.task.rival:
        earlier = int(role.task.id.rpartition(".")[2]) - 1
    return earlier * role.room.steps + sum(map(_went_wrong, role.conversation.turns))


def _went_wrong(turn: Turn) -> bool:
    return bool(turn.feedback) or not all(result.ok for result in turn.results)


async def _parse(agent: "BaseAgent", role: Role[Any], offer: Offer) -> Message:
    for overflow in range(_OVERFLOWS + 1):
        # Our estimate can be under the endpoint's count, so each overflow also lowers our aim.
        tokens = int(role.model.context_window * _PROMPT_SHARE * 0.7**overflow) - function_tokens(offer.functions)
        try:
            values, size = _opening(agent, role, offer.briefing.model_dump(), tokens)
            turns = _turns(role, tokens - size) if offer.recap is None else offer.recap
            placeholders = {"system": values, "user": values}
            message, _ = await agent.parse(placeholders, functions=offer.functions, additional_messages=turns)
            return message
        except ContextOverflow as error:
            problem = error
        except (BranchworkError, Pause):
            raise
        except Exception as error:
            source = role.context.routes[role.ability].source
            if source == "built-in":
                raise
            raise UsageError(f"{source}: {type(agent).__name__} raised {type(error).__name__}: {error}") from error
    raise ProviderError(f"Even a shortened request does not fit the model's window ({problem}). Use a larger one.")


def _turns(role: Role[Any], tokens: int) -> list[Message]:
    """The conversation so far, with attached pictures, the instructions of the folders it touches, and any reminder."""
    turns, about, limit = role.conversation.turns, role.about, role.room.instructions if role.tools else 0
    nested = instructions.nested(role.state.start.instructions, about, (turn.message for turn in turns), limit)
    attached = preface.pictures(role.state.start) if role.stage != "reflect" else []
    tokens -= sum(map(estimate_tokens, nested.values())) + PICTURE_TOKENS * len(pictures_in(attached))
    messages = history(turns, max(tokens, 200), role.room.recap_tokens)
    if messages and (reminder := role.last_chance):
        messages[-1] = messages[-1].model_copy(update={"content": f"{messages[-1].content}\n\n[{reminder}]"})
    return [*attached, *instructions.where_named(nested, messages, about)]


def _opening(agent: "BaseAgent", role: Role[Any], told: dict[str, Any], tokens: int) -> tuple[dict[str, Any], int]:
    """The briefing, cut until it leaves room for the turns. The user's own words are the last to be cut."""
    values = told | {"mode": role.mode}
    if role.stage != "refine" and role.state.steering:  # A message also reaches work that is under way.
        values["notes"] = notes(role.state, role.task, role.room)
    limit, cutting_user_words = 4 * tokens, False
    while True:
        size = sum(estimate_tokens(m.content) for m in agent.fill_in_placeholders({"system": values, "user": values}))
        if size <= tokens * 0.7 or (cutting_user_words and limit <= 400):
            return values, size
        if limit <= 400:
            limit, cutting_user_words = 4 * tokens, True
        limit = max(400, limit * 2 // 3)
        for name, value in told.items():
            if isinstance(value, str) and (name in _USER_WORDS) == cutting_user_words and len(value) > limit:
                hint = "; recall id 0 reads the goal" if name in ("goal", "background") else ""
                values[name] = clip(value, limit, hint)
                if name == "results" and role.stage == "answer":
                    role.context.log.warn("the results were cut to fit the window of the final answer's writer")
                if cutting_user_words:
                    role.context.log.warn(
                        "the goal is too long for the model's window, so it is cut in prompts; put data in files"
                    )
