"""Where an endpoint's routes are, for plain servers, Anthropic and Azure OpenAI."""

import ipaddress
from urllib.parse import parse_qsl, quote, urlsplit

from branchwork.errors import UsageError

_AZURE_HOSTS = (".openai.azure.com", ".openai.azure.us", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_OPENAI_HOST = ".api.openai.com"
_LOCAL_HOSTS = (".local", ".localhost", ".lan", ".internal", ".home.arpa", ".ts.net")


class Address:
    """`url` has no query, so it is safe to show.

    `openai` is OpenAI's own service. `anthropic` is any server that takes the Messages format.
    """

    def __init__(self, base_url: str, api_version: str | None = None, api: str = "auto") -> None:
        try:
            parts = urlsplit(base_url.strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not base_url.strip().isprintable() or " " in parts.netloc:
            raise UsageError("The base URL is not an http or https URL. Give one such as http://localhost:8080/v1.")
        if "@" in parts.netloc:
            raise UsageError("The base URL holds a user name or password. Put the key in OPENAI_API_KEY instead.")
        self.host = parts.hostname or ""
        self.query = dict(parse_qsl(parts.query)) | ({"api-version": api_version} if api_version else {})
        self.anthropic = api == "messages" or (api == "auto" and self.host == "api.anthropic.com")
        self.azure = not self.anthropic and ("api-version" in self.query or self.host.endswith(_AZURE_HOSTS))
        self.openai = f".{self.host}".endswith(_OPENAI_HOST)
        path = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/responses")
        if self.anthropic:  # Its SDK's base URLs stop short of /v1.
            path = path.removesuffix("/messages").removesuffix("/v1") + "/v1"
        if self.azure and not path:
            path = "/openai" if "api-version" in self.query else "/openai/v1"
        self.url = f"{parts.scheme}://{parts.netloc}{path}"

    @property
    def loopback(self) -> bool:
        try:
            address = ipaddress.ip_address(self.host)
        except ValueError:
            return self.host == "localhost"
        return address.is_loopback or address.is_unspecified

    @property
    def local(self) -> bool:
        """On this machine or its network, by the look of the host."""
        try:
            return not ipaddress.ip_address(self.host).is_global
        except ValueError:
            return "." not in self.host or self.host.endswith(_LOCAL_HOSTS)

    @property
    def root(self) -> str:
        """Where a server keeps the routes that are its own and not OpenAI's."""
        return self.url.removesuffix("/v1")

    def route(self, api: str, model: str) -> str:
        if api == "messages":
            return f"{self.url}/messages"
        if api == "responses":
            return f"{self.url.partition('/deployments/')[0] if self.azure else self.url}/responses"
        if self.azure and self.url.endswith("/openai"):
            return f"{self.url}/deployments/{quote(model, safe='')}/chat/completions"
        return f"{self.url}/chat/completions"
