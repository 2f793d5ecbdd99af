"""One request to an endpoint through its SDK's client, and the decoded response.

Bodies go in as bytes and come out raw. The SDKs' typed methods would walk the whole history on each request, and their
streams cannot read a server that answers whole, names no event or gets the content type wrong.
"""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx2

from branchwork.loading import load
from branchwork.models.address import Address
from branchwork.models.base import ABOUT_HEADER
from branchwork.models.faults import Fault, classify
from branchwork.models.loose_json import clean, dumps
from branchwork.models.wire.base import decode

CONNECT_TIMEOUT = 10.0
MAX_RESPONSE_BYTES = 16 * 2**20
MAX_STREAM_BYTES = 128 * 2**20  # An event of a few hundred bytes may carry one token.

Gather = Callable[[AsyncIterator[Any]], Awaitable[Any]]
"""Makes of a stream's events the body that the same reply would have had without streaming."""

_STREAM_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_LINGER = 0.5


@dataclass(frozen=True, repr=False)
class Credentials:
    """`source` says where the user puts the key."""

    key: str = ""
    source: str = "OPENAI_API_KEY"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Timeouts:
    """Seconds for the whole response, until the first byte of its body, and between the bytes of a stream."""

    whole: float
    first_byte: float | None = None
    idle: float | None = None


class Client:
    def __init__(self, address: Address, credentials: Credentials) -> None:
        # Each SDK takes over a second to load, so only the one that is needed is.
        sdk = load("anthropic" if address.anthropic else "openai")
        plain_loopback = address.loopback and address.url.startswith("http:")
        http = sdk.DefaultAsyncHttpxClient(
            follow_redirects=False,  # A redirect would take the prompt, and a key in a header of its own, elsewhere.
            trust_env=not plain_loopback,  # No proxy reaches this machine's loopback.
            verify=not plain_loopback,  # With no TLS in use, loading certificates would only slow the start.
            event_hooks={"response": [self._raise_fault]},
        )
        options = {
            "base_url": address.url,
            "api_key": credentials.key or "no-key",  # Given none, an SDK takes the environment's.
            "default_headers": dict.fromkeys(_ambient_headers(address), sdk.omit),
            "default_query": address.query,
            "max_retries": 0,
            "timeout": httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
            "http_client": http,
        }
        if address.anthropic:  # Its tracing would send the ids of our traces along.
            self._sdk, self._sdk_error = sdk.AsyncAnthropic(**options, open_telemetry=False), sdk.AnthropicError
        else:
            self._sdk, self._sdk_error = sdk.AsyncOpenAI(**options, admin_api_key=""), sdk.OpenAIError
        self._headers = _headers(address, credentials, sdk.omit)
        self._on_loopback, self.has_answered = address.loopback, False

    async def close(self) -> None:
        await self._sdk.close()

    async def send(
        self, url: str, body: dict[str, Any] | None, timeouts: Timeouts, gather: Gather | None = None, about: str = ""
    ) -> Any:
        """A GET if there is no body. Raises Fault."""
        try:
            # The SDKs' own timeout is for each read, so a server that trickles bytes would never meet it.
            async with (
                asyncio.timeout(timeouts.whole),
                asyncio.timeout(timeouts.first_byte) as silence,
                aclosing(await self._open(url, body, about)) as response,
            ):
                chunks = response.aiter_bytes()
                first = await anext(chunks, b"")
                silence.reschedule(None)
                return await _read(first, chunks, gather, timeouts.idle)
        except TimeoutError:
            silent = silence.expired()
            what = f"no answer in {timeouts.first_byte:g} s" if silent else f"no whole reply in {timeouts.whole:g} s"
            fault = Fault("silent" if silent else "timeout", what)
        except self._sdk_error as error:
            fault = _as_fault(error.__cause__ or error)
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
            fault = _as_fault(error)
        raise fault from None  # The client's error may quote the key.

    async def _open(self, url: str, body: dict[str, Any] | None, about: str) -> httpx2.Response:
        send: Callable[..., Awaitable[httpx2.Response]] = self._sdk.get
        if body is not None:
            send = partial(self._sdk.post, content=dumps(body).encode("utf-8", "replace"))
        headers = self._headers | ({ABOUT_HEADER: about} if about and self._on_loopback else {})
        return await send(url, cast_to=httpx2.Response, stream=True, options={"headers": headers})

    async def _raise_fault(self, response: httpx2.Response) -> None:
        """Before the SDK sees an error, since it would read a body of any size."""
        self.has_answered = True
        if not response.is_success:
            raise classify(response.status_code, await _read(b"", response.aiter_bytes()), response.headers)


def _ambient_headers(address: Address) -> list[str]:
    """Those that an SDK takes from the environment and sends to any host. No request works without a version."""
    lines = os.environ.get("ANTHROPIC_CUSTOM_HEADERS" if address.anthropic else "OPENAI_CUSTOM_HEADERS", "")
    names = (line.partition(":")[0].strip() for line in lines.split("\n"))
    return [name for name in names if name and name.lower() != "anthropic-version"]


def _headers(address: Address, credentials: Credentials, omit: object) -> dict[str, object]:
    """These win over the SDK's own, and `omit` takes one of those out."""
    key = credentials.key or "no-key"
    own: dict[str, object] = {"accept": "application/json", "content-type": "application/json"}
    own |= {"user-agent": "branchwork", "authorization": f"Bearer {key}"}
    if not address.openai:
        own |= {"openai-organization": omit, "openai-project": omit}
    if address.azure:
        own["api-key"] = key
    if address.anthropic and address.host != "api.anthropic.com":  # Many gateways read only Anthropic's older header.
        own |= {"x-api-key": key} | ({} if credentials.key else {"authorization": omit})
    return own | {name.lower(): value for name, value in credentials.headers.items()}


def _as_fault(error: BaseException) -> Fault:
    if isinstance(error, Fault):
        return error
    unreachable = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    return Fault("unreachable" if unreachable else "transient", str(error) or type(error).__name__)


async def _read(
    first: bytes, chunks: AsyncIterator[bytes], gather: Gather | None = None, idle: float | None = None
) -> Any:
    """The decoded body. Its first bytes tell whether it is a stream, since gateways get the content type wrong."""
    received = bytearray(first)
    while not (gather and received.lstrip().startswith(_STREAM_STARTS)):
        if len(received) > MAX_RESPONSE_BYTES:
            raise Fault("transient", f"the reply is over {MAX_RESPONSE_BYTES // 2**20} MB")
        if not (chunk := await _next(chunks, idle)):
            return decode(bytes(received))
        received += chunk
    async with aclosing(_events(_paced(bytes(received), chunks, idle))) as events:
        body = await gather(events)
        # Only a response that was read to its end leaves its connection fit for the next request.
        # The reply is whole by now, so no failure here matters.
        with suppress(Exception):
            async with asyncio.timeout(_LINGER):
                async for _ in events:
                    pass
    return clean(body, lenient=True)


async def _next(chunks: AsyncIterator[bytes], idle: float | None) -> bytes:
    """The deadline is on bytes and not on events, because a server may keep a stream alive with comments."""
    try:
        async with asyncio.timeout(idle):
            return await anext(chunks, b"")
    except TimeoutError:
        raise Fault("transient", f"the stream was silent for the idle_timeout of {idle:g} s") from None


async def _paced(first: bytes, chunks: AsyncIterator[bytes], idle: float | None) -> AsyncIterator[bytes]:
    chunk, size = first, 0
    while chunk:
        if (size := size + len(chunk)) > MAX_STREAM_BYTES:
            raise Fault("transient", f"the stream is over {MAX_STREAM_BYTES // 2**20} MB")
        yield chunk
        chunk = await _next(chunks, idle)
    yield b"\n\n"  # Some servers leave their last event open.


async def _events(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Any, None]:
    request = httpx2.Request("POST", "/")
    stream = httpx2.Response(200, headers={"Content-Type": "text/event-stream"}, content=chunks, request=request)
    async for event in httpx2.EventSource(stream, MAX_RESPONSE_BYTES):
        if (data := event.data.strip()) == "[DONE]":
            yield data
        elif data:
            try:
                value = json.loads(data, strict=False)
            except (ValueError, RecursionError):
                # To pass over it could leave a hole in the middle of a call.
                raise Fault("transient", "the stream holds an event that is not JSON") from None
            yield value
