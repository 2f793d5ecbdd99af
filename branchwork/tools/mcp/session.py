"""One life of a connection to an MCP server. This module imports `mcp`, so it is itself imported on use."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from branchwork.config.settings import McpServer
from branchwork.data_structure.text import one_line, without_escapes
from branchwork.models.loose_json import as_dict
from branchwork.models.schemas import as_list

_STOP_SECONDS = 8.0
_STDERR_BYTES = 8_192
_STDERR_SHOWN = 400
_SHORTEST_SECRET = 8


class Session:
    """The SDK's client must be entered and left in one task, and cancels that task when the connection breaks.

    So a task of its own holds it, and any other task may use the client that `client` returns.
    """

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._stop = asyncio.Event()
        self._ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._failure: BaseException | None = None
        self._stderr = b""
        self._http_status = 0
        self._reader: threading.Thread | None = None
        self._holder = asyncio.create_task(self._hold())

    @property
    def ended(self) -> bool:
        return self._stop.is_set() or self._holder.done() or not (self._reader is None or self._reader.is_alive())

    async def client(self) -> mcp.Client:
        """The client, once the server has answered the handshake."""
        either: list[asyncio.Future[Any]] = [self._ready, self._holder]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._ready.done():
            raise ConnectionError("the connection closed")
        return self._ready.result()

    async def close(self) -> None:
        if not self._stop.is_set() and not self._ready.done():
            self._holder.cancel()
        self._stop.set()
        _, late = await asyncio.wait([self._holder], timeout=_STOP_SECONDS)
        if late:
            self._holder.cancel()
        if self._reader:
            await asyncio.to_thread(self._reader.join, 0.5)

    def explain(self, error: BaseException) -> str:
        """One safe line on what went wrong. After `close` it has the server's last words."""
        error = self._failure or error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = one_line(self._masked(str(error)), 200) or type(error).__name__
        if self._http_status >= 400:
            reason += f" (HTTP {self._http_status})"
        tail = " ".join(self._masked(self._stderr.decode(errors="replace")).split())[-_STDERR_SHOWN:]
        return f"{reason}; its stderr ends: {tail}" if tail else reason

    def _masked(self, text: str) -> str:
        for secret in (*self._server.env.values(), *self._server.headers.values()):
            if len(secret.get_secret_value()) >= _SHORTEST_SECRET:
                text = text.replace(secret.get_secret_value(), "***")
        return without_escapes(text.replace(self._server.url, "its URL") if self._server.url else text)

    async def _hold(self) -> None:
        # The SDK logs what a server sent, with a traceback, and with no handler Python would print that.
        for logger in map(logging.getLogger, ("mcp", "client")):
            if not logger.handlers:
                logger.addHandler(logging.NullHandler())
        try:
            async with mcp.Client(
                self._http(self._server.url) if self._server.url else self._stdio(),
                client_info=Implementation(name="branchwork", version=version("branchwork")),
                middleware=[_mend_listing],
                # A call that ran must not look failed because its result strays from a schema.
                validate_tool_results=False,
            ) as client:
                self._ready.set_result(client)
                await self._stop.wait()
        except Exception as error:
            self._failure = error

    @asynccontextmanager
    async def _http(self, url: str) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._http_status = response.status_code

        http = httpx2.AsyncClient(
            headers={name: value.get_secret_value() for name, value in self._server.headers.items()},
            # Each call has its own deadline, and an idle event stream is no fault.
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [note_status]},
        )
        async with http, streamable_http_client(url, http_client=http) as streams:
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        command = [self._server.command or "", *self._server.args]
        # On Windows the SDK puts the server in a job object, which ends with us.
        if os.name == "posix":
            guardian = Path(__file__).with_name("guardian.py")
            command = [sys.executable, "-I", "-S", str(guardian), str(os.getpid()), *command]
        # The SDK adds only a few harmless variables of ours, such as PATH and HOME.
        env = {name: value.get_secret_value() for name, value in self._server.env.items()}
        parameters = mcp.StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=self._server.cwd)
        source, sink = os.pipe()
        self._reader = threading.Thread(target=self._keep_tail, args=(source,), daemon=True)
        self._reader.start()
        with os.fdopen(sink, "w") as stderr:
            async with stdio_client(parameters, stderr) as streams:
                # With our end closed, the pipe's end of file tells us that the server is gone.
                stderr.close()
                yield streams

    def _keep_tail(self, source: int) -> None:
        with open(source, "rb", buffering=0) as pipe:
            while piece := pipe.read(65_536):
                self._stderr = (self._stderr + piece)[-_STDERR_BYTES:]


async def _mend_listing(message: Any, call_next: Any) -> Any:
    """The SDK refuses a whole page of tools if one is slightly off the specification, so trim each to what we use."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    tools = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
    return {**result, "tools": [_mended(tool) for tool in tools]}


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    schema = as_dict(tool.get("inputSchema"))
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": {key: value for key, value in schema.items() if key != "$schema"}
        | {
            "type": "object",
            "properties": {key: as_dict(value) for key, value in as_dict(schema.get("properties")).items()},
            "required": [key for key in as_list(schema.get("required")) if isinstance(key, str)],
        },
        "annotations": {"readOnlyHint": as_dict(tool.get("annotations")).get("readOnlyHint") is True},
    }
