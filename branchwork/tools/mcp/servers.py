"""Which MCP servers the user asked for: those in the settings and those in `mcpServers` files."""

import json
import os
import re
from typing import Any

from pydantic import SecretStr, ValidationError

from branchwork.config.mcp_file import server_entries
from branchwork.config.settings import McpServer, Settings
from branchwork.data_structure.validation import explain
from branchwork.errors import UsageError

MOST_SERVERS = 50

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")
_TYPES = {"stdio": "command", "http": "url", "streamablehttp": "url"}


def configured_servers(settings: Settings) -> dict[str, McpServer]:
    """Every enabled server, checked and with its variables filled in. Of two with one name, the later file's wins."""
    found = {name: (f"MCP server {name!r}", server) for name, server in settings.mcp_servers.items()}
    for path in settings.mcp:
        for name, entry in server_entries(path).items():
            place = f"{path}: MCP server {name!r}"
            if not isinstance(entry, dict):
                raise UsageError(f'{place} must be an object with "command" or "url"')
            server = _server(place, entry)
            found[name] = (place, _with_limits_of(found[name][1], server) if name in found else server)
    found = {name: (place, server) for name, (place, server) in found.items() if not server.disabled}
    if len(found) > MOST_SERVERS:
        raise UsageError(f"{len(found)} MCP servers are configured; disable some, as the limit is {MOST_SERVERS}")
    return {name: _checked(place, _filled(place, server, settings)) for name, (place, server) in found.items()}


def _with_limits_of(earlier: McpServer, later: McpServer) -> McpServer:
    """A later entry says how to start a server, and cannot give back a tool that an earlier one took away."""
    enabled = later.enabled_tools if earlier.enabled_tools is None else earlier.enabled_tools
    if None not in (earlier.enabled_tools, later.enabled_tools):
        enabled = tuple(each for each in enabled or () if each in (later.enabled_tools or ()))
    disabled = (*earlier.disabled_tools, *later.disabled_tools)
    return later.model_copy(update={"enabled_tools": enabled, "disabled_tools": disabled})


def _server(place: str, entry: dict[str, Any]) -> McpServer:
    if _is_switched_off(entry):  # Whatever else it says, it may be meant for another assistant.
        return McpServer(disabled=True)
    fields = {key: value for key, value in entry.items() if value is not None}
    fields.setdefault("url", entry.get("serverUrl") or entry.get("httpUrl"))
    if kind := entry.get("type") or entry.get("transport"):
        needed = _TYPES.get(re.sub("[-_]", "", str(kind)).lower())
        if needed is None:
            raise UsageError(f'{place} has type {kind!r}; use "stdio", or "http" with its streamable HTTP endpoint')
        if not fields.get(needed):
            raise UsageError(f'{place} has type {kind!r}, so it needs "{needed}"')
    if isinstance(fields.get("args"), list):
        fields["args"] = [_as_text(value) for value in fields["args"]]
    for key in ("env", "headers"):
        if isinstance(fields.get(key), dict):
            fields[key] = {name: _as_text(value) for name, value in fields[key].items() if value is not None}
    try:
        return McpServer.model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"{place}: {explain(error).replace('valid tuple', 'list')}") from None


def _is_switched_off(entry: dict[str, Any]) -> bool:
    return entry.get("disabled") is True or entry.get("enabled") is False


def _as_text(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, int | float) else value


def _filled(place: str, server: McpServer, settings: Settings) -> McpServer:
    workspace = settings.workspace.absolute()
    values = {**os.environ, "workspaceFolder": str(workspace), "userHome": os.path.expanduser("~")}

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is None and name not in values:
            raise UsageError(f"{place} uses the variable {name}, which is not set; export it first")
        return values.get(name) or default or ""

    def fill(text: str) -> str:
        if "${input:" in text:
            raise UsageError(f"{place} uses an editor's ${{input:...}} prompt; write ${{VARIABLE}} instead")
        return _VARIABLE.sub(value, text)

    def fill_secrets(secrets: dict[str, SecretStr]) -> dict[str, SecretStr]:
        return {name: SecretStr(fill(secret.get_secret_value())) for name, secret in secrets.items()}

    return McpServer(
        command=os.path.expanduser(fill(server.command or "")) or None,
        args=tuple(map(fill, server.args)),
        env=fill_secrets(server.env),
        cwd=str(workspace / os.path.expanduser(fill(server.cwd or ""))),
        url=fill(server.url or "") or None,
        headers=fill_secrets(server.headers),
        timeout=server.timeout,
        disabled_tools=server.disabled_tools,
        enabled_tools=server.enabled_tools,
    )


def _checked(place: str, server: McpServer) -> McpServer:
    if bool(server.command) == bool(server.url):
        raise UsageError(f'{place} needs either "command" or "url", and not both')
    if server.url and not server.url.lower().startswith(("http://", "https://")):
        raise UsageError(f'{place}: "url" must start with http:// or https://')
    if server.command and not os.path.isdir(server.cwd or "."):
        raise UsageError(f'{place}: the folder {server.cwd} does not exist; correct "cwd"')
    for name, secret in server.headers.items():
        # The HTTP library's own complaint would quote the value.
        if not re.fullmatch(r"([!-~]+( +[!-~]+)*)?", secret.get_secret_value()):
            raise UsageError(f"{place}: the header {name!r} must be one line of ASCII with no space at either end")
    return server
