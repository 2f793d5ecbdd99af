"""One conversation with an ACP agent. Each has a process of its own, which ends with it, children and all."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import cast

import acp
from acp import schema
from pydantic import ValidationError

from branchwork.acp_client import outage
from branchwork.acp_client.listener import Listener
from branchwork.acp_client.lodging import Lodging
from branchwork.acp_client.program import Crashed, TurnFailed
from branchwork.data_structure.text import encodable, one_line, printable
from branchwork.errors import ProviderError
from branchwork.workspace.sandbox.guest import Streams

START_SECONDS = 120.0

_STOP_SECONDS = 2.0
_POLL_SECONDS = 0.1
_STDERR_BYTES = 600
_LOGIN_NEEDED = acp.RequestError.auth_required().code
# Without notices, an agent puts its warnings into its answer.
_WE_CAN = schema.ClientCapabilities(session=schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities()))
_MORE_RIGHTS = "If it keeps its login or keys where the sandbox hides them, add --agent-folder DIR or --pass-env NAME"

# The SDK logs each message that it does not know, with a traceback, and with no handler Python would print that.
logging.getLogger("acp").addHandler(logging.NullHandler())


class Silent(TurnFailed):
    """The agent has said nothing for too long."""


class Conversation:
    """`account` is who pays for its model, and `version` is its program's, if the agent says."""

    def __init__(self, lodging: Lodging, streams: Streams) -> None:
        listener = Listener(lodging.program.habits)
        self._name, self.lodging, self._streams, self.listener = lodging.program.name, lodging, streams, listener
        # The SDK refuses the methods that the listener lacks, and we announce none of them.
        self._agent = acp.connect_to_agent(
            cast(acp.Client, listener),
            streams.stdin,
            streams.stdout,
            use_unstable_protocol=True,
            observers=[listener.meter.observe],
        )
        self.account, self.version, self._session, self._logins, self._stderr = "", "", "", "", b""
        self._reading = asyncio.create_task(self._keep_stderr())

    @property
    def outdated(self) -> str:
        """How to update a program that is older than the one we test, or ""."""
        habits = self.lodging.program.habits
        if not habits.is_old(self.version):
            return ""
        age = f"{self._name} {self.version} is older than {habits.tested}, the version that Branchwork is tested with"
        return f"{age}; update it with {habits.how_to_install}"

    async def open(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                us = schema.Implementation(name="branchwork", version=version("branchwork"))
                hello = await self._agent.initialize(acp.PROTOCOL_VERSION, _WE_CAN, client_info=us)
                self.version = printable(one_line(encodable(hello.agent_info.version if hello.agent_info else ""), 40))
                if hello.protocol_version != acp.PROTOCOL_VERSION:
                    versions = f"version {hello.protocol_version} of ACP, and Branchwork {acp.PROTOCOL_VERSION}"
                    raise ProviderError(f"{self._name} speaks {versions}: update the older one.{self._if_too_old()}")
                self._logins = "; ".join(each.description or each.name for each in hello.auth_methods or ())
                self._session = (await self._agent.new_session(str(self.lodging.folder))).session_id
                if self.lodging.mode:
                    await self._agent.set_session_mode(session_id=self._session, mode_id=self.lodging.mode)
                if (can := hello.agent_capabilities) and can.auth and can.auth.status:
                    await self._ask_account()
        except acp.RequestError as error:
            self._require_login(error)
            said = str(outage.from_error(error, ())).rstrip(".")
            raise ProviderError(f"{self._name} reported an error: {said}.{self._if_too_old()}") from error
        except (OSError, ValidationError) as error:
            fault = f"gave no answer in {START_SECONDS:g} s" if isinstance(error, TimeoutError) else "did not start"
            advice = "check that its command starts it as an ACP agent"
            advice += f"{await self._last_words()}.{self._if_too_old()} {_MORE_RIGHTS}."
            raise ProviderError(f"{self._name} {fault}; {advice}") from error

    async def prompt(self, text: str, patience: float) -> str:
        """Why the agent stopped. Raises Outage, TurnFailed, ProviderError, and whatever the overseer raised."""
        listener, block = self.listener, schema.TextContentBlock(type="text", text=text)
        listener.begin(text)
        started = time.monotonic()
        turn = asyncio.ensure_future(self._agent.prompt(session_id=self._session, prompt=[block]))
        try:
            while not (turn.done() or listener.failed.done()):
                if min(listener.silence, time.monotonic() - started) > patience:
                    fault = f"was silent for {patience:g} s, and was stopped; --request-timeout raises the limit"
                    raise Silent(f"{self._name} {fault}")
                await asyncio.wait([turn], timeout=_POLL_SECONDS)
            if listener.failed.done():
                raise listener.failed.result()
            return turn.result().stop_reason
        except acp.RequestError as error:
            self._require_login(error)
            raise outage.from_error(error, listener.quota) from error
        except ConnectionError as error:
            raise Crashed(f"{self._name} ended in the middle of its work{await self._last_words()}") from error
        except ValidationError as error:
            raise TurnFailed(f"{self._name} broke the protocol{await self._last_words()}") from error
        finally:
            if not turn.done():
                with suppress(OSError):
                    await asyncio.wait_for(self._agent.cancel(self._session), _STOP_SECONDS)
                    await asyncio.wait([turn], timeout=_STOP_SECONDS)
            turn.cancel()
            await asyncio.gather(turn, return_exceptions=True)

    async def close(self) -> None:
        """It gets a moment to end by itself, and save its login."""
        try:
            with suppress(OSError):
                await asyncio.wait_for(self._agent.close(), _STOP_SECONDS)
            self._streams.stdin.close()
            await asyncio.wait([self._reading], timeout=_STOP_SECONDS)
        finally:
            self._reading.cancel()

    async def _ask_account(self) -> None:
        with suppress(acp.RequestError):
            accounts = (await self._agent.auth_status()).accounts or ()
            labels = (each.label for each in accounts if each.active is not False)
            self.account = printable(one_line(encodable(", ".join(labels)), 200))

    def _if_too_old(self) -> str:
        """A sentence for a program that failed to start. One that is very old does not get as far as its version."""
        habits = self.lodging.program.habits
        if self.version or not habits.package:
            return self.outdated and f" {self.outdated}."
        return f" It may be too old: update it with {habits.how_to_install}."

    def _require_login(self, error: acp.RequestError) -> None:
        if error.code == _LOGIN_NEEDED:
            said = outage.from_error(error, ())
            how = f" It offers: {printable(one_line(encodable(self._logins), 300))}" if self._logins else ""
            advice = f"Log in with the agent itself, then resume. {_MORE_RIGHTS}."
            raise ProviderError(f"{self._name} needs a login ({said}). {advice}{how}") from error

    async def _last_words(self) -> str:
        await asyncio.wait([self._reading], timeout=_STOP_SECONDS)
        tail = printable(" ".join(self._stderr.decode(errors="replace").split()))
        status = f" (exit status {code})" if (code := self._streams.exit_code()) else ""
        return f"; its stderr ends: {tail}{status}" if tail else status

    async def _keep_stderr(self) -> None:
        with suppress(ConnectionError):
            while piece := await self._streams.stderr.read(65_536):
                self._stderr = (self._stderr + piece)[-_STDERR_BYTES:]


@asynccontextmanager
async def converse(lodging: Lodging, variables: Mapping[str, str]) -> AsyncIterator[Conversation]:
    async with AsyncExitStack() as stack:
        try:
            streams = await stack.enter_async_context(lodging.running(variables))
        except OSError as error:
            raise ProviderError(f"{lodging.program.name} cannot be started: {error}") from error
        conversation = Conversation(lodging, streams)
        stack.push_async_callback(conversation.close)
        await conversation.open()
        yield conversation
