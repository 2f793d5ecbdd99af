"""What tokens cost: from the settings, else from the table that ships in genai-prices (never fetched).

That table also knows context windows. It is loaded by the first question, since that takes time and memory.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from branchwork.config.settings import Price
from branchwork.config.sources import user_file

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_CLOSED = re.compile(r"(?:^|[/.])(?:claude-|gpt-[0-9]|o[0-9]\b|gemini-|grok-|deepseek-(?:chat|reasoner))")


class Tokens(NamedTuple):
    """What a call is billed for. Cache reads and writes are parts of `prompt`, and thinking is part of `completion`."""

    prompt: int = 0
    completion: int = 0
    cache_read: int = 0
    cache_write: int = 0


Pricing = Callable[[Tokens], float | None]
"""US dollars, or None if there is no price."""


def fixed(price: Price) -> Pricing:
    read = price.input if price.cache_read is None else price.cache_read
    write = price.input if price.cache_write is None else price.cache_write

    def cost(tokens: Tokens) -> float:
        fresh = tokens.prompt - tokens.cache_read - tokens.cache_write
        cached = tokens.cache_read * read + tokens.cache_write * write
        return (fresh * price.input + cached + tokens.completion * price.output) / 1e6

    return cost


def unknown(tokens: Tokens) -> None:
    return None


def listed(name: str, url: str) -> Pricing:
    if (entry := _entry(name, url)) is None:
        return unknown
    from genai_prices import Usage

    def cost(tokens: Tokens) -> float | None:
        usage = Usage(
            input_tokens=tokens.prompt,
            output_tokens=tokens.completion,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return float(entry.model.calc_price(usage, entry.provider).total_price)

    return cost


def listed_window(name: str, url: str) -> int | None:
    entry = _entry(name, url)
    return entry.model.context_window if entry else None


def first_tier(name: str, url: str) -> int | None:
    """The size of prompt above which each token costs more, if there is one."""
    from genai_prices.types import TieredPrices

    price = entry.model_price.input_mtok if (entry := _entry(name, url)) else None
    return min((tier.start for tier in price.tiers), default=None) if isinstance(price, TieredPrices) else None


def how_to_set(name: str) -> str:
    return f'Put `prices: {{"{name}": {{input: X, output: Y}}}}` in {user_file()}, in dollars for a million tokens'


def is_closed(name: str) -> bool:
    """Whether only its maker serves this model, so that a server on loopback that has it is a gateway."""
    return bool(_CLOSED.search(name))


@cache
def _entry(name: str, url: str) -> "PriceCalculation | None":
    """The endpoint's own entry if it is known, else that of the model's maker, as behind a gateway."""
    from genai_prices import Usage, calc_price

    for known_by, spelling in product((url, None), (name, name.rpartition("/")[2])):
        try:
            return calc_price(Usage(input_tokens=1), spelling, provider_api_url=known_by)
        except (LookupError, ValueError):
            continue
    return None
