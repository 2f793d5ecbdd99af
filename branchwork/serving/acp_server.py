"""Branchwork as an ACP agent on stdio, for editors. This module imports `acp`, so it is itself imported on use."""

import asyncio
import secrets
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any, cast

import acp
from acp import schema

from branchwork.config.sources import load_settings
from branchwork.data_structure.text import encodable
from branchwork.errors import BranchworkError, UsageError
from branchwork.serving.acp_thread import Thread
from branchwork.serving.acp_updates import commands
from branchwork.serving.mcp_runs import cause


def serve_acp(flags: Mapping[str, Any], trust: bool, checks: Sequence[str]) -> None:
    """Serve until the editor closes stdin. A run that is under way then is interrupted, and can be resumed."""
    asyncio.run(_serve(_Agent(flags, trust, checks)))


async def _serve(agent: "_Agent") -> None:
    reader, writer = await acp.stdio_streams()
    with redirect_stdout(sys.stderr):  # What a plugin prints is no part of the protocol.
        # The SDK refuses the methods that the agent lacks, and we announce none of them.
        await acp.run_agent(cast(acp.Agent, agent), writer, reader)


class _Agent:
    """Its public methods are the protocol's."""

    _editor: acp.Client

    def __init__(self, flags: Mapping[str, Any], trust: bool, checks: Sequence[str]) -> None:
        self._flags, self._trust, self._checks = flags, trust, checks
        self._threads: dict[str, Thread] = {}
        self._offers: set[asyncio.Task[None]] = set()

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True)
            ),
            agent_info=schema.Implementation(name="branchwork", title="Branchwork", version=version("branchwork")),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        servers = {
            each.name: {"command": each.command, "args": each.args, "env": {v.name: v.value for v in each.env}}
            for each in mcp_servers or ()
            if isinstance(each, schema.McpServerStdio)
        }
        flags, session = {**self._flags, "workspace": cwd, "mcp_servers": servers or None}, secrets.token_hex(8)
        try:
            loaded = load_settings(flags, trust=self._trust)
        except BranchworkError as error:
            raise _refusal(error) from error
        self._threads[session] = Thread(self._editor, session, loaded, flags, self._trust, self._checks)
        # An editor drops an update for a session that it has not heard of yet, so this follows the response.
        offer = asyncio.create_task(self._offer_commands(session))
        self._offers.add(offer)
        offer.add_done_callback(self._offers.discard)
        return schema.NewSessionResponse(session_id=session)

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        try:
            if session_id not in self._threads:
                raise UsageError(f"there is no session {session_id!r}; start a new one")
            finished = await self._threads[session_id].take(encodable("".join(map(_text_of, prompt))).strip())
        except BranchworkError as error:
            raise _refusal(error) from error
        return schema.PromptResponse(stop_reason="end_turn" if finished else "cancelled")

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.stop()

    async def _offer_commands(self, session: str) -> None:
        await asyncio.sleep(0.05)
        await self._editor.session_update(session, commands())


def _text_of(block: object) -> str:
    """Editors cut a sentence into blocks at each file that it mentions."""
    match block:
        case schema.TextContentBlock():
            return block.text
        case schema.ResourceContentBlock():
            return f" {block.uri} "
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as file):
            return f"\n<file uri={file.uri!r}>\n{file.text}\n</file>\n"
    raise UsageError("a message can hold only text: save anything else in the project, and name the file")


def _refusal(error: BranchworkError) -> acp.RequestError:
    """Editors show an error's message, but not always its data."""
    kind = acp.RequestError.invalid_params() if isinstance(error, UsageError) else acp.RequestError.internal_error()
    return acp.RequestError(kind.code, cause(error))
