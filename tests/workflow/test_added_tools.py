import asyncio
import json
import sys

import pytest

from branchwork.config.sources import load_settings
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import script, split, stage, steps, submit, subtask

# It uses no SDK, so it starts at once. Its arguments name its tools.
SERVER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params") or {}
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}
        },
        "tools/list": {"tools": [
            {"name": f"get_{topic}", "description": f"Look up the {topic}.", "inputSchema": {"type": "object"}}
            for topic in sys.argv[1:]
        ]},
        "tools/call": {"content": [{"type": "text", "text": f"served {params.get('name')} {params.get('arguments')}"}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""
TOPICS = ["weather", "tide", *(f"ledger{letter}" for letter in "abcdfghijkl")]


@pytest.fixture
def run(workspace):
    def run(name, *replies, **flags):
        """The result, and the executor's requests."""
        model = ScriptedModel(script(plan=split(subtask(name)), execute=steps(*replies, submit())))
        loaded = load_settings({"workspace": workspace, **flags})
        result = asyncio.run(runner.start(runner.plan_for("A goal"), loaded, Options(model=model)))
        assert result.status == "done"
        return result, [seen for seen in model.requests if stage(seen) == "execute"]

    return run


@pytest.fixture
def servers(tmp_path):
    def servers(topics):
        server = {"command": sys.executable, "args": ["-S", "-c", SERVER, *topics]}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"facts": server}}))
        return [tmp_path / "mcp.json"]

    return servers


def added(seen):
    return {name for name in seen.functions if name.startswith(("get_", "find_"))}


def test_a_run_calls_an_mcp_server_and_is_offered_all_of_twelve_tools(run, servers):
    _, (first, second) = run("weather", call("get_weather", city="Oslo"), mcp=servers(TOPICS[:12]))
    assert added(first) == {f"get_{topic}" for topic in TOPICS[:12]}
    assert second.last == "served get_weather {'city': 'Oslo'}"


def test_of_thirteen_tools_the_relevant_ones_are_offered_and_others_can_be_found(run, servers):
    _, (first, found, called) = run("weather", call("find_tools", query="tide"), call("get_tide"), mcp=servers(TOPICS))
    assert added(first) == {"get_weather", "find_tools"} and "read_file" in first.functions
    assert found.last == "get_tide: Look up the tide."
    assert added(found) == {"get_weather", "get_tide", "find_tools"}
    assert called.last.startswith("served get_tide")


def test_the_answer_lists_each_page_that_was_read_once(run):
    routes = {f"/{name}": Raw(body=f"All about {name}.", headers={"Content-Type": "text/plain"}) for name in "ab"}
    with ScriptedServer([], routes=routes) as site:
        base = site.url.removesuffix("/v1")
        fetches = [call("fetch_url", url=f"{base}/{name}") for name in ("a", "missing", "b", "a")]
        result, requests = run("Read", *fetches, web=True, allow_hosts=["127.0.0.1"])
    assert "All about a." in requests[1].last and "404" in requests[2].last
    assert result.answer == f"The answer.\n\nSources:\n- {base}/a\n- {base}/b"
