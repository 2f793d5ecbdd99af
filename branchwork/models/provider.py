"""The models of one provider: what is known of each, and what its user should be told."""

from collections.abc import Callable
from dataclasses import replace

from branchwork.config.providers import KNOWN, key_at, key_of, provider_of
from branchwork.config.settings import Settings
from branchwork.errors import UsageError
from branchwork.models import prices
from branchwork.models.address import Address
from branchwork.models.backoff import Backoff
from branchwork.models.client import Credentials
from branchwork.models.discovery import Discovery, ModelInfo
from branchwork.models.endpoint import Endpoint
from branchwork.models.served import ServedModel

GUESSED_WINDOW = 32_000
GUESSED_FRONTIER_WINDOW = 128_000


class ProviderModels:
    """`provider` is a provider's name, or "" for the endpoint at `base_url`."""

    def __init__(self, provider: str, settings: Settings, backoff: Backoff, notify: Callable[[str], None]) -> None:
        self._provider, self._settings, self._notify = provider, settings, notify
        if provider:
            self._api, self.address, credentials = _named(provider, settings)
        else:
            self._api, key = settings.api, key_at(settings.base_url or "", settings)
            self.address = Address(settings.base_url or "", settings.api_version, self._api)
            credentials = Credentials(key.get_secret_value() if key else "")
        self.endpoint = Endpoint(self.address, credentials, settings, backoff, notify)
        self._discovery = Discovery(self.endpoint)

    async def default_model(self) -> str:
        if (known := KNOWN.get(self._provider)) and known.model:
            self._notify(f"Using {self._provider}:{known.model}. For another, pass --model {self._provider}:NAME.")
            return known.model
        return await self._discovery.only_model()

    async def model(self, name: str, settings: Settings) -> ServedModel:
        info = await self._discovery.info(name)
        if not settings.context_window:
            info = self._with_window(name, info)
            if self._is_hosted(name) and (tier := prices.first_tier(name, self.address.url)):
                info = replace(info, window=min(info.window or tier, tier))
        settings = settings.model_copy(update={"api": self._api})
        return ServedModel(name, self._first_api(), self.endpoint, settings, info, self._pricing(name), self._notify)

    def _first_api(self) -> str:
        if self.address.anthropic:
            return "messages"
        if self._api != "auto":
            return self._api
        openai = self._provider == "openai" or self.address.openai
        return "responses" if openai and self._settings.seed is None else "chat"  # Responses takes no seed.

    def _with_window(self, name: str, info: ModelInfo) -> ModelInfo:
        if info.advice:
            self._notify(info.advice)
        if window := info.window or (self._is_hosted(name) and prices.listed_window(name, self.address.url)):
            return replace(info, window=window)
        window = GUESSED_FRONTIER_WINDOW if self._is_frontier(name) else GUESSED_WINDOW
        self._notify(f"The context window of {name} is not known: {window:,} tokens is a guess. Set --context-window.")
        return replace(info, window=window, window_is_a_guess=True)

    def _pricing(self, name: str) -> prices.Pricing:
        given, capped = self._settings.prices, self._settings.max_cost is not None
        if price := given.get(f"{self._provider}:{name}") or given.get(name):
            return prices.fixed(price)
        if not (self._is_hosted(name) or capped):  # The table of prices is slow to load.
            return prices.unknown
        pricing = prices.listed(name, self.address.url)
        if pricing is prices.unknown and not capped:
            self._notify(f"The price of {name} is not known, so its cost is left out. {prices.how_to_set(name)}.")
        return pricing

    def _is_hosted(self, name: str) -> bool:
        return not self.address.loopback or self._is_frontier(name)

    def _is_frontier(self, name: str) -> bool:
        return prices.is_closed(name) or (self._provider in KNOWN and KNOWN[self._provider].api_key_env is not None)


def _named(name: str, settings: Settings) -> tuple[str, Address, Credentials]:
    provider, key = provider_of(name, settings), key_of(name, settings)
    if not provider.base_url:
        raise UsageError(f"providers.{name} needs a base_url, since it is none of {', '.join(KNOWN)}.")
    if provider.api_key_env and not key:
        raise UsageError(f"The provider {name} needs a key: set {provider.api_key_env}, or put it in a .env file.")
    api = settings.api if provider.api == "auto" and not settings.base_url else provider.api
    headers = {header: value.get_secret_value() for header, value in provider.headers.items()}
    source = provider.api_key_env or f"the variable that providers.{name}.api_key_env names"
    return api, Address(provider.base_url, api=api), Credentials(key.get_secret_value() if key else "", source, headers)
