"""The models of one run: which serves each ability, and how each is reached."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from branchwork.config.masking import has_mask, masked
from branchwork.config.providers import KNOWN, default_name, split, with_keys
from branchwork.config.settings import Price, Settings
from branchwork.errors import UsageError
from branchwork.models import prices
from branchwork.models.address import Address
from branchwork.models.backoff import Backoff
from branchwork.models.base import Model
from branchwork.models.client import Credentials
from branchwork.models.discovery import ModelInfo
from branchwork.models.endpoint import Endpoint
from branchwork.models.fallback import WithFallback
from branchwork.models.provider import ProviderModels
from branchwork.models.served import ServedModel

_FORMATS = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages"}

AgentModel = Callable[[str], Model]
"""Makes a model of an ACP agent's command."""


@asynccontextmanager
async def open_models(
    settings: Settings, notify: Callable[[str], None], model: Model | None = None, agent: AgentModel | None = None
) -> AsyncIterator["ModelPool"]:
    """Reach the models that the settings name. A given `model` serves each ability that has none of its own."""
    async with AsyncExitStack() as stack:
        pool = ModelPool(settings, notify, stack, agent)
        await pool._open(model)
        yield pool


class ModelPool:
    _default: Model

    def __init__(
        self, settings: Settings, notify: Callable[[str], None], stack: AsyncExitStack, agent: AgentModel | None
    ) -> None:
        self._settings, self._notify, self._stack, self._agent = settings, notify, stack, agent
        self._models: dict[str, Model] = {}
        self._with_fallback: dict[str, Model] = {}
        self._providers: dict[str, ProviderModels] = {}
        self._opening = asyncio.Lock()
        self.interrupted = asyncio.Event()

    @property
    def stronger(self) -> Model | None:
        return self._with_fallback.get(self._settings.stronger_model or "")

    def for_ability(self, ability: str) -> Model:
        name = self._settings.models.get(ability)
        return self._with_fallback[name] if name else self._default

    async def named(self, name: str) -> Model:
        """The one object for a model's name, opened on first use."""
        async with self._opening:
            if name not in self._with_fallback:
                model, fallback = await self._plain(name), self._settings.fallback_model
                if fallback and self._settings.agent_in(name) is None:
                    model = WithFallback(model, await self._plain(fallback), Backoff(self.interrupted), self._notify)
                self._with_fallback[name] = model
            return self._with_fallback[name]

    def interrupt(self) -> None:
        """End every wait for a retry, now and later, with ProviderError. Requests in flight go on."""
        self.interrupted.set()

    def describe(self) -> str:
        """One line for each model. It holds no key."""
        lines = []
        for name, model in self._models.items():
            where = "a model object"
            if isinstance(model, ServedModel):
                where = (
                    f"{'embedded' if _is_embedded(name) else model.endpoint.address.url}, {_FORMATS[model.dialect.api]}"
                )
            abilities = [ability for ability, chosen in self._settings.models.items() if chosen == name]
            role = (
                f" for {', '.join(abilities)}" if abilities and self._with_fallback[name] is not self._default else ""
            )
            modes = f"plans in {model.mode(False)} mode, works in {model.mode(True)} mode"
            lines.append(f"{model.name}{role} ({where}): {modes}, window of {model.context_window:,} tokens")
        return "\n".join(lines)

    async def _open(self, model: Model | None) -> None:
        settings = self._settings
        for setting in ("stronger_model", "fallback_model"):
            if settings.agent_in(getattr(settings, setting)) is not None:
                raise UsageError(f"{setting} cannot be an agent: name one with --agent, --model or `models`.")
        default = model.name if model else default_name(settings)
        if model:
            self._models[default] = self._priced(model if isinstance(model, Model) else _PlainModel(model))
        elif not default:
            default = await self._provider("").default_model()
        elif default == "local" and not settings.model and (ready := with_keys(settings)):
            self._notify(f"Using the embedded model. To use {KNOWN[ready[0]].api_key_env}, pass --model {ready[0]}.")
        others = filter(None, [*settings.models.values(), settings.stronger_model, settings.fallback_model])
        # Mistakes in the settings come out before a download starts.
        for name in sorted([default, *others], key=_is_embedded):
            await self.named(name)
        self._default = self._with_fallback[default]

    async def _plain(self, name: str) -> Model:
        if name not in self._models:
            if self._agent and (command := self._settings.agent_in(name)) is not None:
                model = self._agent(command)
            else:
                model = await (self._embedded(name) if _is_embedded(name) else self._served(name))
            self._models[name] = self._priced(model)
        return self._models[name]

    async def _served(self, name: str) -> ServedModel:
        settings = self._settings
        provider, model = split(name, settings)
        if name == settings.fallback_model:
            settings = settings.model_copy(update={"fallback_model": None})
        provider = provider or self._unnamed_provider(name)
        first = "" if settings.base_url else split(default_name(settings), settings)[0] or "openai"
        if provider != first:  # A key among these fields is the first endpoint's.
            fields = {key: value for key, value in settings.extra_body.items() if not has_mask(masked({key: value}))}
            settings = settings.model_copy(update={"extra_body": fields})
        models = self._provider(provider)
        return await models.model(model or await models.default_model(), settings)

    def _unnamed_provider(self, name: str) -> str:
        """Who serves a name that begins with no provider's."""
        ready, prefix = with_keys(self._settings), name.partition(":")[0]
        if self._settings.base_url:
            if prefix in ready:
                self._notify(
                    f"{name} is taken as a model at base_url. To use the provider {prefix} beside that endpoint, "
                    f"add `providers: {{{prefix}: {{}}}}` to your settings."
                )
            return ""
        if "openai" in ready:
            return "openai"
        likely = ready[0] if ready else "openai"
        raise UsageError(
            f"The model {name!r} needs an endpoint: name its provider, as in --model {likely}:{name}, "
            f"or pass --base-url. The providers are {', '.join(KNOWN | self._settings.providers)}. "
            "For the embedded model, pass --model local."
        )

    def _provider(self, name: str) -> ProviderModels:
        if name not in self._providers:
            self._providers[name] = ProviderModels(name, self._settings, Backoff(self.interrupted), self._notify)
            self._stack.push_async_callback(self._providers[name].endpoint.client.close)
        return self._providers[name]

    async def _embedded(self, name: str) -> ServedModel:
        from branchwork.models.local.serve import serve_local

        local = await self._stack.enter_async_context(serve_local(name, self._notify, self._settings.context_window))
        settings = self._settings.model_copy(update={"api": "chat", "context_window": None, "effort": None})
        address, backoff = Address(local.base_url), Backoff(self.interrupted)
        endpoint = Endpoint(address, Credentials(local.api_key), settings, backoff, self._notify)
        self._stack.push_async_callback(endpoint.client.close)
        info = ModelInfo(local.context_window, local.native_tools, continues=True)
        free = prices.fixed(Price(input=0, output=0))
        return ServedModel(local.name, "chat", endpoint, settings, info, free, self._notify, local.extra_body)

    def _priced(self, model: Model) -> Model:
        if self._settings.max_cost is not None and model.cost(1, 1) is None:
            raise UsageError(
                f"--max-cost needs a price for {model.name!r}, and none is known. "
                f"{prices.how_to_set(model.name)}, or use --max-tokens."
            )
        return model


class _PlainModel:
    """A user's model object, which need declare no capability: the manual names only `takes_pictures`, as optional."""

    window_is_a_guess = takes_prefill = lacks_tools = False

    def __init__(self, model: Any) -> None:
        self._model, self.takes_pictures = model, getattr(model, "takes_pictures", False)
        self.name, self.mode, self.cost, self.complete = model.name, model.mode, model.cost, model.complete

    @property
    def context_window(self) -> int:
        return int(self._model.context_window)


def _is_embedded(name: str) -> bool:
    return name.partition(":")[0] == "local"
