"""What `doctor --live` adds: two requests that show whether a model streams and is cached, and what they cost."""

from collections.abc import AsyncIterator
from dataclasses import replace

from branchwork.agents.ability import Ability
from branchwork.cli.views.checkup import Finding
from branchwork.data_structure.messages import Message
from branchwork.models.base import Model, Request
from branchwork.models.prices import how_to_set

# No provider caches a prompt of under 1,024 tokens.
_PADDING = "This line only makes the prompt long enough to be cached.\n" * 110
_REQUEST = Request(
    Ability.PLAN_GENERATION,
    (Message(role="system", content=_PADDING), Message(role="user", content="Count from one to five, in words.")),
    max_output=40,
)
_LITTLE_ROOM = 16_000


async def prove(model: Model) -> AsyncIterator[Finding]:
    texts: list[str] = []
    first = await model.complete(replace(_REQUEST, on_text=texts.append))
    if texts:
        yield Finding("streaming", "ok", f"the reply came in {len(texts)} pieces")
    else:
        yield Finding("streaming", "warning", "the reply came whole, so a proxy's idle timeout may cut a long one")

    again = (await model.complete(_REQUEST)).usage
    if again.cached_tokens:
        read = f"{again.cached_tokens:,} of {again.prompt_tokens:,} tokens were read from the cache"
        yield Finding("caching", "ok", f"when a prompt was sent again, {read}")
    else:
        missed = f"no cache was reported for a prompt of {again.prompt_tokens:,} tokens that was sent twice"
        yield Finding("caching", "warning", f"{missed}; some models cache only from 4,096")

    window = f"prompts are fitted to {model.context_window:,} tokens"
    if model.window_is_a_guess:
        yield Finding("window", "warning", f"{window}, which is a guess; set --context-window")
    elif model.context_window < _LITTLE_ROOM:
        yield Finding("window", "warning", f"{window}, which is little for real work")
    else:
        yield Finding("window", "ok", window)

    used = first.usage + again
    counted = f"those two requests used {'about ' if used.estimated else ''}{used.total_tokens:,} tokens"
    if used.cost is None:
        yield Finding("price", "warning", f"{counted}, at an unknown price. {how_to_set(model.name)}")
    else:
        yield Finding("price", "ok", f"{counted}, and cost ${used.cost:.4f}")
