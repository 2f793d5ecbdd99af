"""Offering the tools of the user's MCP servers to the executor."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from branchwork.config.settings import Settings
from branchwork.data_structure.messages import Function
from branchwork.data_structure.text import one_line, printable
from branchwork.errors import missing_extra
from branchwork.models.loose_json import clean
from branchwork.models.names import tool_names
from branchwork.models.schemas import Parameters
from branchwork.tools.base import Tool, ToolResult
from branchwork.tools.mcp.servers import configured_servers

if TYPE_CHECKING:
    from mcp import types

    from branchwork.tools.mcp.connection import Connection

# Azure OpenAI refuses a longer one.
_LONGEST_DESCRIPTION = 1_024


@asynccontextmanager
async def open_mcp_tools(
    settings: Settings, taken: Collection[str], notify: Callable[[str], None]
) -> AsyncIterator[list[Tool]]:
    """Start every configured server and give its tools, none named as in `taken`. Any task may call them.

    A server that is set up wrongly or does not start raises UsageError. `notify` gets one-line notices for the user.
    """
    servers = configured_servers(settings)
    if not servers:
        yield []
        return
    try:
        from branchwork.tools.mcp.connection import Connection
    except ImportError as error:
        raise missing_extra("mcp", "Using MCP servers") from error

    # Each starts to connect as it is made, so they start side by side.
    connections = [Connection(name, server, notify) for name, server in servers.items()]
    try:
        listed: list[tuple[Connection, types.Tool]] = []
        for connection in connections:
            if not (offered := await connection.list_tools()):
                notify(f"MCP server {connection.name!r} has no tools")
            server = servers[connection.name]
            listed += [(connection, tool) for tool in offered if server.offers(connection.name, tool.name)]
        names = tool_names([(connection.name, tool.name) for connection, tool in listed], taken)
        for name, (connection, tool) in zip(names, listed, strict=True):
            if name != tool.name:
                notify(f"MCP server {connection.name!r}: {one_line(tool.name, 80)!r} is offered as {name}")
        yield [_tool(name, connection, tool) for name, (connection, tool) in zip(names, listed, strict=True)]
    finally:
        await asyncio.gather(*(connection.close() for connection in connections))


def _tool(name: str, connection: "Connection", listed: "types.Tool") -> Tool:
    parameters = Parameters(listed.input_schema, foreign=True)

    async def run(arguments: dict[str, Any]) -> ToolResult:
        # A lone surrogate cannot be encoded, and would break the connection for every call.
        return await connection.call(listed.name, parameters.restore(clean(arguments, lenient=True)))

    description = one_line(printable(listed.description or listed.name), _LONGEST_DESCRIPTION)
    return Tool(
        Function(name=name, description=description, parameters=parameters.schema),
        run,
        side_effects=not (listed.annotations and listed.annotations.read_only_hint),
        source=f"mcp:{connection.name}",
    )
