"""One request of a conversation, fitted to the model's window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from branchwork.agents.briefing import instructions, preface
from branchwork.agents.briefing.sections import Briefing, notes
from branchwork.agents.context import AgentContext, Events
from branchwork.agents.conversation.condensing import can_condense, summarise_steps
from branchwork.agents.conversation.declining import left_out
from branchwork.agents.conversation.history import History
from branchwork.agents.conversation.metering import function_tokens
from branchwork.data_structure.conversation import Turn
from branchwork.data_structure.messages import Function, Message, Usage
from branchwork.data_structure.pictures import PICTURE_TOKENS, pictures_in
from branchwork.data_structure.text import clip, estimate_tokens
from branchwork.errors import ProviderError
from branchwork.models.base import ContextOverflow, Request

_PROMPT_SHARE = 0.8
_OVERFLOWS = 4
_SHORTEST_SUMMARY = 1_000
_USER_WORDS = ("goal", "background", "task", "request")


@dataclass(frozen=True)
class RequestSpec:
    """The next request. `recap` is shown in place of the turns, and the rest is as in `models.base.Request`."""

    briefing: Briefing
    functions: Sequence[Function]
    recap: Sequence[Message] | None = None
    prefill: str = ""
    stop: Sequence[str] = ()
    max_output: int | None = None


class Speaker(Protocol):
    """The part of an agent that a request needs."""

    def texts_naming_files(self, context: AgentContext) -> Sequence[str]: ...

    def last_chance(self, context: AgentContext) -> str: ...

    def fill_in_placeholders(self, placeholders: Mapping[str, Mapping[str, Any]]) -> list[Message]: ...

    async def parse(
        self,
        placeholders: Mapping[str, Mapping[str, Any]],
        *,
        functions: Sequence[Function],
        additional_messages: Sequence[Message],
    ) -> tuple[Message, Usage]: ...


async def make_room(context: AgentContext, spec: RequestSpec, agent: Speaker) -> Events:
    """A summary of the turns that the next request has no room for, if there are any."""
    turns, summarised = context.conversation.turns, context.conversation.summary.turns
    surely_fits = sum(turn.tokens for turn in turns[summarised:]) < context.window // 8
    if surely_fits or spec.recap is not None or not can_condense(context):
        return []
    tokens = int(context.window * _PROMPT_SHARE) - function_tokens(spec.functions)
    history, _, _ = _history(context, agent, tokens - _opening(context, agent, spec.briefing.model_dump(), tokens)[1])
    if history.first_kept == summarised or history.summary_limit < _SHORTEST_SUMMARY:
        return []
    return await summarise_steps(context, history.first_kept, history.summary_limit)


async def send(context: AgentContext, spec: RequestSpec, agent: Speaker) -> Message:
    for overflow in range(_OVERFLOWS + 1):
        # Our estimate can be under the endpoint's count, so each overflow also lowers our aim.
        tokens = int(context.window * _PROMPT_SHARE * 0.7**overflow) - function_tokens(spec.functions)
        values, size = _opening(context, agent, spec.briefing.model_dump(), tokens)
        turns = _turns(context, agent, tokens - size) if spec.recap is None else spec.recap
        try:
            placeholders = {"system": values, "user": values}
            return (await agent.parse(placeholders, functions=spec.functions, additional_messages=turns))[0]
        except ContextOverflow as error:
            problem = error
    raise ProviderError(f"Even a shortened request does not fit the model's window ({problem}). Use a larger one.")


def adjustment(context: AgentContext, spec: RequestSpec) -> Callable[[Request], Request]:
    """Adds to a request what an agent's `generate` knows nothing of."""
    return lambda request: replace(
        request,
        executing=context.stage == "execute",
        sample=_sample(context),
        prefill=spec.prefill,
        stop=(*request.stop, *spec.stop),
        max_output=spec.max_output,
    )


def _sample(context: AgentContext) -> int:
    """No two tries at the same work may share a seed, or a repair would replay the failure word for word."""
    task = context.task
    repairs = sum(each.repairs for each in (task, *context.tree.ancestors(task)))
    earlier = max(0, task.attempts - 1) + context.limits.max_attempts * repairs
    if task.rival:
        earlier = earlier * context.limits.best_of + task.rival - 1
    return earlier * context.budget.steps + sum(map(_went_wrong, context.conversation.turns))


def _went_wrong(turn: Turn) -> bool:
    return bool(turn.feedback) or not all(result.ok for result in turn.results)


def _history(context: AgentContext, agent: Speaker, tokens: int) -> tuple[History, list[Message], dict[str, str]]:
    """The turns, in the room that is left by attached pictures and the instructions of the folders that they touch."""
    turns, about, start = context.conversation.turns, agent.texts_naming_files(context), context.state.start
    limit = context.budget.instructions if context.tools else 0
    nested = instructions.nested(start.instructions, about, (turn.message for turn in turns), limit)
    attached = preface.pictures(start) if context.stage != "reflect" else []
    tokens -= sum(map(estimate_tokens, nested.values())) + PICTURE_TOKENS * len(pictures_in(attached))
    summary, findings = context.conversation.summary, context.conversation.follow_up
    return History(turns, max(tokens, 200), context.budget.recap_tokens, summary, findings), attached, nested


def _turns(context: AgentContext, agent: Speaker, tokens: int) -> list[Message]:
    """The conversation so far, with attached pictures, the instructions of the folders it touches, and any reminder."""
    history, attached, nested = _history(context, agent, tokens)
    messages, about = history.messages(), agent.texts_naming_files(context)
    if messages and (reminder := agent.last_chance(context)):
        messages[-1] = messages[-1].model_copy(update={"content": f"{messages[-1].content}\n\n[{reminder}]"})
    return [*attached, *instructions.where_named(nested, messages, about)]


def _opening(context: AgentContext, agent: Speaker, told: dict[str, Any], tokens: int) -> tuple[dict[str, Any], int]:
    """The briefing, cut until it leaves room for the turns. The user's own words are the last to be cut."""
    told = told | left_out(context) if context.conversation.told_less else told
    values = told | {"mode": context.mode}
    if context.stage != "refine" and context.state.steering:  # A message also reaches work that is under way.
        values["notes"] = notes(context.state, context.task, context.budget)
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
                if name == "results" and context.stage == "answer":
                    context.log.warn("the results were cut to fit the window of the final answer's writer")
                if cutting_user_words:
                    context.log.warn(
                        "the goal is too long for the model's window, so it is cut in prompts; put data in files"
                    )
