"""The limits that an MCP file puts on servers and tools, in any assistant's spelling: each is honoured or refused."""

import json
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from branchwork.data_structure.text import one_line

_NO = "(disabled?|excluded?|block(ed)?|deny|denied|disallow(ed)?|forbidden|hidden)"
_YES = "(enabled?|included?|allow(ed)?)"
# Each is matched against a key's path, such as `tools.exclude`, in lower case and without - and _.
_DISABLED_TOOLS = re.compile(rf"{_NO}tools|tools\.?{_NO}|permissions\.(deny|ask)")
_ENABLED_TOOLS = re.compile(rf"{_YES}tools|tools(\.?{_YES})?")
_DISABLED_SERVERS = re.compile(rf"{_NO}(mcp(json)?)?servers|mcp\.{_NO}")
_ENABLED_SERVERS = re.compile(rf"{_YES}(mcp)?servers|mcp\.{_YES}")
_SWITCHED_OFF = re.compile("disabled?")
_SWITCHED_ON = re.compile("enabled?|(is)?active")
_LIKE_A_GUARD = re.compile(
    "tool|allow|den[yi]|block|exclu|inclu|disabl|enabl|permi|approv|confirm|sandbox|readonly|filter|restrict|polic"
    "|whitelist|blacklist|forbid|only|except|ignore|skip|omit|hid[ed]|banned|reject"
)
# These only spare a person a question, or bound a wait.
_NO_GUARD = re.compile(r"(.*\.)?(alwaysallow|autoapprove).*|permissions\.allow|enabledmcpjsonservers|.*timeout.*")
_OWN = ("command", "args", "env", "headers", "mcpServers", "servers")
_DEEPEST = 8


def server_guards(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The `disabled`, `disabled_tools` and `enabled_tools` that a server's entry asks for."""
    disabled, denied, allowed = False, [], []
    for key, path, value in _leaves(entry):
        if _SWITCHED_OFF.fullmatch(path) or _SWITCHED_ON.fullmatch(path):
            disabled |= _truth(key, value) == bool(_SWITCHED_OFF.fullmatch(path))
        elif _DISABLED_TOOLS.fullmatch(path):
            denied += _names(key, value)
        elif _ENABLED_TOOLS.fullmatch(path):
            allowed.append(_names(key, value))
        elif _LIKE_A_GUARD.search(path) and not _NO_GUARD.fullmatch(path) and value not in ([], ""):
            raise _unknown(key)
    if allowed[1:]:
        raise ValueError("it has more than one list of allowed tools; keep one")
    return {"disabled": disabled, "disabled_tools": denied, "enabled_tools": allowed[0] if allowed else None}


def with_file_guards(document: Mapping[str, Any], name: str, entry: dict[str, Any]) -> dict[str, Any]:
    """A server's entry, with what the rest of its file says of it. That may be another program's whole settings."""
    disabled, denied = False, []
    for key, path, value in _leaves(document):
        if _DISABLED_TOOLS.fullmatch(path):
            denied += _names(key, value)
        elif _DISABLED_SERVERS.fullmatch(path) or _ENABLED_SERVERS.fullmatch(path):
            listed = any(fnmatchcase(name, pattern) for pattern in _names(key, value))
            disabled |= listed == bool(_DISABLED_SERVERS.fullmatch(path))
        elif _LIKE_A_GUARD.search(path) and not _NO_GUARD.fullmatch(path):
            mention = rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])"
            if _ENABLED_TOOLS.fullmatch(path) or re.search(mention, key + json.dumps(value), re.IGNORECASE):
                raise _unknown(key)
    # The dotted key is a spelling that no file uses, so it adds to the entry's own lists.
    return entry | {"tools.denied": denied} | ({"disabled": True} if disabled else {})


def is_guard(key: str, value: Any) -> bool:
    """Whether `server_guards` reads this key of an entry."""
    known = (_DISABLED_TOOLS, _ENABLED_TOOLS, _SWITCHED_OFF, _SWITCHED_ON)
    return any(pattern.fullmatch(path) for _, path, _ in _leaves({key: value}) for pattern in known)


def names_tool(pattern: str, server: str, tool: str) -> bool:
    """Assistants put the server's name before a tool's in several ways, and some put arguments after it."""
    prefixed = (f"{server}{joint}{tool}" for joint in ("__", "_", "/", ".", ":", "-"))
    names = (tool, *prefixed, f"mcp__{server}", f"mcp__{server}__{tool}", f"mcp_{server}_{tool}")
    return any(fnmatchcase(name.lower(), pattern.partition("(")[0].lower()) for name in names)


def _leaves(table: Mapping[str, Any], above: str = "", depth: int = 0) -> Iterator[tuple[str, str, Any]]:
    """Each value that is not itself a table, with its dotted key as typed and as it is matched."""
    for key, value in table.items():
        if value is None or (not above and key in _OWN):
            continue
        if isinstance(value, Mapping) and depth < _DEEPEST:
            yield from _leaves(value, f"{above}{key}.", depth + 1)
        else:
            yield f"{above}{key}", re.sub(r"[-_\s]", "", f"{above}{key}").lower(), value


def _names(key: str, value: Any) -> list[str]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise ValueError(f'{one_line(key, 60)} takes a list of names; write it as ["first", "second"]')
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _truth(key: str, value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "false", "yes", "no", "1", "0"):
        raise ValueError(f"{one_line(key, 60)} is not a yes or a no; write true or false")
    return word in ("true", "yes", "1")


def _unknown(key: str) -> ValueError:
    return ValueError(
        f"{one_line(key, 60)} looks like a limit that Branchwork cannot enforce; "
        "remove it, and list the server's tools under its disabledTools or enabledTools"
    )
