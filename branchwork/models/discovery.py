"""Asking an endpoint about its models. It is best effort: a server that will not say gets the defaults."""

import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from branchwork.errors import UsageError
from branchwork.models.client import Timeouts
from branchwork.models.endpoint import Endpoint
from branchwork.models.faults import Fault
from branchwork.models.loose_json import as_count, as_dict, as_dicts, as_str

QUICK = 2.0
PATIENT = 15.0
OLLAMA_DEFAULT_WINDOW = 4_096  # Assumed until the model is loaded, when Ollama gives the real one.

_MOST_LISTED = 12
_OLLAMA_ADVICE = (
    f"Ollama serves {OLLAMA_DEFAULT_WINDOW:,} tokens of context unless it is told otherwise, and cuts a longer prompt "
    "silently. Start it with OLLAMA_CONTEXT_LENGTH=32768, or what your memory allows."
)
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True)
class ModelInfo:
    """What a server says of one model. `continues` is whether it takes a prefill."""

    window: int | None = None
    native_tools: bool = True
    continues: bool = False
    window_is_a_guess: bool = False
    known_once_loaded: bool = False
    advice: str = ""
    """What the user should hear of the window before the first call."""
    max_output: int | None = None
    thinking: frozenset[str] = frozenset({"adaptive", "disabled"})
    """The types of `thinking` that the Messages format may ask of it."""


class Discovery:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._address = endpoint, endpoint.address
        self._entries: list[dict[str, Any]] | None = None

    async def only_model(self) -> str:
        url = self._address.url
        if self._address.azure:
            raise UsageError("Azure OpenAI needs the name of a deployment: pass it as --model.")
        try:
            self._entries = _entries(await self._endpoint.client.send(f"{url}/models", None, Timeouts(PATIENT)))
        except Fault as fault:
            if fault.kind in ("unreachable", "timeout", "key", "credit", "spend_limit"):
                raise self._endpoint.explain(fault) from None
        names = sorted({entry["id"] for entry in self._entries or ()})
        if len(names) == 1:
            return str(names[0])
        if not names:
            raise UsageError(f"{url} lists no models. Pass --model, and check --base-url, which usually ends in /v1.")
        listed = ", ".join(self._endpoint.quote(name)[:60] for name in names[:_MOST_LISTED])
        more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
        raise UsageError(f"{url} has several models. Choose one with --model or BRANCHWORK_MODEL: {listed}{more}.")

    async def info(self, name: str) -> ModelInfo:
        if self._address.openai or self._address.azure:  # Their lists hold nothing of use.
            return ModelInfo()
        if self._address.anthropic:
            return await self._anthropic(name)
        if self._entries is None:
            self._entries = _entries(await self._ask(f"{self._address.url}/models"))
        entry = next((entry for entry in self._entries if entry["id"] in (name, f"{name}:latest")), {})
        if any(other.get("owned_by") == "llamacpp" for other in self._entries):  # It answers to any name.
            return await self._llama_cpp(name, entry or self._entries[0])
        if entry.get("owned_by") == "organization_owner":
            return await self._lm_studio(name)
        window = next((size for field in _WINDOW_FIELDS if (size := as_count(entry.get(field)))), None)
        if not window and (entry.get("owned_by") == "library" or ":" in entry.get("id", "")):
            return await self._ollama(name)
        parameters = entry.get("supported_parameters")
        tools = not (parameters and isinstance(parameters, list)) or "tools" in parameters
        return ModelInfo(window, native_tools=tools, max_output=as_count(entry.get("max_completion_tokens")))

    async def loaded_window(self, name: str) -> int | None:
        """The window that Ollama really gave a model, known only while the model is loaded."""
        loaded = as_dicts(as_dict(await self._ask(f"{self._address.root}/api/ps")).get("models"))
        entry = next((entry for entry in loaded if entry.get("name") in (name, f"{name}:latest")), {})
        return as_count(entry.get("context_length")) or None

    async def _anthropic(self, name: str) -> ModelInfo:
        entry = as_dict(await self._ask(f"{self._address.url}/models/{quote(name, safe='')}"))
        info = ModelInfo(as_count(entry.get("max_input_tokens")) or None, max_output=as_count(entry.get("max_tokens")))
        kinds = as_dict(as_dict(as_dict(entry.get("capabilities")).get("thinking")).get("types"))
        supported = frozenset(kind for kind, support in kinds.items() if as_dict(support).get("supported"))
        return replace(info, thinking=supported) if kinds else info

    async def _lm_studio(self, name: str) -> ModelInfo:
        """A model is loaded with less than it was trained for, and only an instance that is loaded says how much."""
        models = as_dicts(as_dict(await self._ask(f"{self._address.root}/api/v1/models")).get("models"))
        instances = (
            instance
            for model in models
            for instance in as_dicts(model.get("loaded_instances"))
            if name in (instance.get("id"), model.get("key"))
        )
        return ModelInfo(as_count(as_dict(next(instances, {}).get("config")).get("context_length")) or None)

    async def _llama_cpp(self, name: str, entry: dict[str, Any]) -> ModelInfo:
        which = f"?model={quote(name, safe='')}" if len(self._entries or ()) > 1 else ""
        props = as_dict(await self._ask(f"{self._address.root}/props{which}"))
        window = as_count(as_dict(props.get("default_generation_settings")).get("n_ctx"))
        meta = as_dict(entry.get("meta"))
        window = window or as_count(meta.get("n_ctx")) or as_count(meta.get("n_ctx_train"))
        tools = as_dict(props.get("chat_template_caps")).get("supports_tools") is not False
        return ModelInfo(window or None, native_tools=tools, continues=True)

    async def _ollama(self, name: str) -> ModelInfo:
        shown = as_dict(await self._ask(f"{self._address.root}/api/show", {"model": name}))
        if not shown.keys() & {"model_info", "capabilities", "parameters"}:
            return ModelInfo()
        capabilities = shown.get("capabilities")
        tools = not isinstance(capabilities, list) or "tools" in capabilities
        own = re.search(r"^num_ctx +([0-9]{3,8})$", as_str(shown.get("parameters")), re.MULTILINE)
        if window := (int(own[1]) if own else await self.loaded_window(name)):
            return ModelInfo(window, tools, advice=_OLLAMA_ADVICE if window <= OLLAMA_DEFAULT_WINDOW else "")
        info = as_dict(shown.get("model_info"))
        trained = next((as_count(size) for key, size in info.items() if key.endswith(".context_length")), 0)
        if shown.get("remote_host") or name.endswith("cloud") or self._address.host == "ollama.com":
            return ModelInfo(trained or None, tools)
        # Ollama serves far less than a model was trained for, and cuts a longer prompt without a word.
        window = min(trained or OLLAMA_DEFAULT_WINDOW, OLLAMA_DEFAULT_WINDOW)
        return ModelInfo(window, tools, window_is_a_guess=True, known_once_loaded=True, advice=_OLLAMA_ADVICE)

    async def _ask(self, url: str, body: dict[str, Any] | None = None) -> Any:
        try:
            return await self._endpoint.client.send(url, body, Timeouts(QUICK))
        except Fault:
            return None


def _entries(listing: Any) -> list[dict[str, Any]]:
    entries = as_dicts(listing.get("data") if isinstance(listing, dict) else listing)
    return [entry for entry in entries if as_str(entry.get("id"))]
