import asyncio
import json
import sys
from pathlib import Path

import pytest

from branchwork.config.sources import load_settings, storable
from branchwork.errors import UsageError
from branchwork.tools.mcp.client import open_mcp_tools
from branchwork.tools.mcp.servers import configured_servers

SERVER = {"command": sys.executable, "args": ["-S", str(Path(__file__).with_name("odd_server.py")), "plain"]}


@pytest.fixture
def settings(workspace, put):
    def settings(entry, rest=None):
        file = put("mcp.json", json.dumps({"mcpServers": {"odd": SERVER | entry}} | (rest or {})))
        return load_settings({"workspace": workspace, "mcp": file}).settings

    return settings


def test_a_disabled_tool_is_not_offered(settings):
    async def offered():
        guarded = settings({"includeTools": ["echo", "die", "h*"], "disabledTools": ["die"]})
        async with open_mcp_tools(guarded, (), print) as tools:
            return [tool.function.name for tool in tools]

    assert asyncio.run(offered()) == ["echo", "hang"]


@pytest.mark.parametrize(
    ("entry", "rest"),
    [
        *(({key: ["die"]}, {}) for key in ("disabledTools", "excludeTools", "disabled_tools", "blockedTools")),
        *(({key: ["echo"]}, {}) for key in ("includeTools", "enabled_tools", "allowedTools", "tools")),
        *(({"disabledTools": names}, {}) for names in ("hang, die", ["D*"], ["odd__die"], ["die(now)"])),
        ({"tools": {"exclude": "die"}, "alwaysAllow": ["die"]}, {}),
        ({}, {"excludeTools": ["die"]}),
        ({}, {"tools": {"exclude": ["odd__die"]}}),
        ({}, {"permissions": {"allow": ["mcp__odd"], "deny": ["mcp__odd__die", "Bash(rm:*)"]}}),
    ],
)
def test_each_assistants_spelling_is_honoured(settings, entry, rest):
    server = configured_servers(settings(entry, rest))["odd"]
    assert [tool for tool in ("echo", "die") if server.offers("odd", tool)] == ["echo"]


@pytest.mark.parametrize(
    ("entry", "rest"),
    [
        ({"disabled": "true"}, {}),
        ({"isActive": False}, {}),
        ({}, {"disabledMcpjsonServers": ["odd"]}),
        ({}, {"mcp": {"allowed": ["other"]}}),
    ],
)
def test_a_server_that_is_switched_off_does_not_start(settings, entry, rest):
    assert configured_servers(settings(entry, rest)) == {}


@pytest.mark.parametrize(
    ("entry", "rest"),
    [
        ({"toolFilters": {"rejected": ["^d"]}}, {}),
        ({"tools": {"die": {"enabled": False}}}, {}),
        *(({key: ["die"]}, {}) for key in ("only", "except", "hide")),
        ({"sandboxEnabled": True}, {}),
        ({"disabledTools": [1]}, {}),
        ({"disabled": "perhaps"}, {}),
        ({}, {"tools": {"odd_*": False}}),
    ],
)
def test_a_guard_that_cannot_be_enforced_is_refused(settings, entry, rest):
    with pytest.raises(UsageError, match=r"mcp\.json"):
        configured_servers(settings(entry, rest))


@pytest.mark.parametrize("limit", [{"disabledTools": ["die"]}, {"enabledTools": ["echo"]}])
@pytest.mark.parametrize("later", [{}, {"enabledTools": ["echo", "die"]}])
def test_a_second_file_that_names_the_server_lifts_no_limit(workspace, put, limit, later):
    files = [
        put(f"{n}.json", json.dumps({"mcpServers": {"odd": SERVER | more}})) for n, more in enumerate([limit, later])
    ]
    server = configured_servers(load_settings({"workspace": workspace, "mcp": files}).settings)["odd"]
    assert [tool for tool in ("echo", "die") if server.offers("odd", tool)] == ["echo"]


def test_a_repeated_list_is_refused(workspace, put):
    file = put("mcp.json", '{"mcpServers": {"a": {"command": "a", "disabledTools": ["rm"], "disabledTools": []}}}')
    with pytest.raises(UsageError, match="'disabledTools' is repeated"):
        configured_servers(load_settings({"workspace": workspace, "mcp": file}).settings)


def test_a_guard_in_the_settings_holds_on_resume(workspace):
    loaded = load_settings({"workspace": workspace, "mcp_servers": {"odd": SERVER | {"excludeTools": ["die"]}}})
    assert not configured_servers(load_settings({}, stored=storable(loaded)).settings)["odd"].offers("odd", "die")
