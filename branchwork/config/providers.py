"""The providers that are known by name, and which provider a model's name points to."""

from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import SecretStr

from branchwork.config.settings import Api, Provider, Settings


class Known(NamedTuple):
    """`model` is the one that the provider's name alone picks. Without it, the server's only model is used."""

    base_url: str
    api_key_env: str | None = None
    model: str | None = None
    api: Api = "auto"


KNOWN = {
    "anthropic": Known("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", "claude-sonnet-5-5", "messages"),
    "openai": Known("https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-6.2-sol"),
    "gemini": Known("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "gemini-3.8-flash"),
    "openrouter": Known("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.5"),
    "deepseek": Known("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", "deepseek-v4-pro"),
    "xai": Known("https://api.x.ai/v1", "XAI_API_KEY", "grok-4.7"),
    "mistral": Known("https://api.mistral.ai/v1", "MISTRAL_API_KEY", "mistral-large-4"),
    "groq": Known("https://api.groq.com/openai/v1", "GROQ_API_KEY", "openai/gpt-oss-120b"),
    "ollama": Known("http://localhost:11434/v1"),
    "lmstudio": Known("http://localhost:1234/v1"),
}


def default_name(settings: Settings) -> str:
    """The model that serves where no other is named. "" stands for the only one at `base_url`."""
    return settings.model or ("" if settings.base_url else "openai" if settings.api_key else "local")


def names_no_model(settings: Settings) -> bool:
    """Whether the embedded model would serve only for want of another."""
    return not (settings.model or settings.base_url or settings.api_key)


def working_agent(settings: Settings) -> str | None:
    """The command of the ACP agent that does the subtasks, if one does."""
    return settings.agent or settings.agent_in(settings.models.get("task_execution") or settings.model)


def split(name: str, settings: Settings) -> tuple[str, str]:
    """The provider that a model's name begins with, or "" for the default endpoint, and the model's name there.

    At a `base_url`, `mistral:7b` is the name of a model, so only a provider that the user has declared is taken.
    """
    provider, _, model = name.partition(":")
    named = provider in settings.providers or (provider in KNOWN and not settings.base_url)
    return (provider, model) if named else ("", name)


def provider_of(name: str, settings: Settings) -> Provider:
    """A declared provider takes what it leaves out from the known one, except that a key follows no other URL."""
    given, known = settings.providers.get(name, Provider()), KNOWN.get(name, Known(""))
    url = given.base_url or known.base_url
    variable = given.api_key_env or (known.api_key_env if url.rstrip("/") == known.base_url else None)
    api = known.api if given.api == "auto" else given.api
    return Provider(base_url=url, api_key_env=variable, headers=given.headers, api=api)


def key_of(name: str, settings: Settings) -> SecretStr | None:
    variable = provider_of(name, settings).api_key_env
    if variable == "OPENAI_API_KEY" and settings.api_key and not settings.base_url:
        return settings.api_key
    return settings.keys.get(variable or "")


def key_at(url: str, settings: Settings) -> SecretStr | None:
    """The key for `base_url`. At a known provider, its own key comes before OPENAI_API_KEY, which may be OpenAI's."""
    if settings.api_key in (None, settings.keys.get("OPENAI_API_KEY")):
        for known in KNOWN.values():
            if urlsplit(url)[:2] == urlsplit(known.base_url)[:2] and known.api_key_env in settings.keys:
                return settings.keys[known.api_key_env]
    return settings.api_key


def with_keys(settings: Settings) -> list[str]:
    """The known providers whose key is set."""
    return [name for name in KNOWN if key_of(name, settings)]
