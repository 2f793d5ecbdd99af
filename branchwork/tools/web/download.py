"""HTTP GET through the address guard, bounded in size, time and redirects."""

import asyncio
import json
import time
from base64 import b64encode
from collections import defaultdict
from collections.abc import Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urljoin

import httpx2
from httpx2 import URL, AsyncHTTPTransport, Response

from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError
from branchwork.models.backoff import retry_after
from branchwork.tools.web.addresses import Host, checked_addresses, parse_url

MOST_BYTES = 5_000_000
MOST_REDIRECTS = 5
SECONDS = 30.0

_CONNECT_SECONDS = 7.0
_USUAL_PAUSE = 5  # Seconds that a host is left alone after a 429 with no Retry-After.
_LONGEST_WAIT = 20  # A Retry-After of up to this is waited out once. Past it, the model is told.


class StatusError(ToolError):
    """The server answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _ShortPause(StatusError):
    """The server said when to try again, and it is soon enough to wait for."""


@dataclass(frozen=True)
class Download:
    """`url` is where the redirects ended. `cut` says that the body is only the start of a longer one."""

    url: str
    media_type: str
    charset: str | None
    body: bytes
    cut: bool

    def json_object(self) -> dict[str, Any] | None:
        try:
            value = json.loads(self.body)
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


class Downloader:
    """Makes one request at a time to a site, and keeps away from one that asked for a pause."""

    def __init__(self, allowed: Collection[Host], contact: str | None) -> None:
        self._allowed = tuple(allowed)
        self._agent = f"Branchwork/{version('branchwork')}"
        if contact:
            self._agent += f" ({quote(contact.strip(), safe=' @:/;,+=?&#%')})"
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._paused_until: dict[Host, float] = {}

    async def get(self, url: URL, *, configured: bool = False) -> Download:
        """With `configured`, the URL's host and port come from the user's settings and may be private."""
        host = Host.of(url)
        allowed = (*self._allowed, host) if configured else self._allowed
        # Wikimedia counts all its language editions as one service.
        site = "wikipedia.org" if host.name.endswith(".wikipedia.org") else host.name
        try:
            async with self._turns[site], asyncio.timeout(SECONDS):
                with suppress(_ShortPause):
                    return await self._follow(url, allowed)
                return await self._follow(url, allowed)
        except TimeoutError:
            raise ToolError(f"{host.name} did not finish answering in {SECONDS:g} s; try another source") from None
        except (httpx2.HTTPError, OSError) as error:
            reason = one_line(str(error), 200) or type(error).__name__
            raise ToolError(f"could not read from {host.name}: {reason}") from error

    async def _follow(self, url: URL, allowed: Collection[Host]) -> Download:
        for _ in range(MOST_REDIRECTS + 1):
            await self._respect_pause(Host.of(url))
            # A pool is keyed by address, so a shared one would reuse a connection that was verified for another name.
            async with (
                AsyncHTTPTransport() as transport,
                aclosing(await self._send(transport, url, allowed)) as response,
            ):
                location = response.headers.get("location")
                if not (response.has_redirect_location and location):
                    self._check_status(url, response)
                    return await _read(url, response)
            try:
                url = parse_url(urljoin(str(url), location))
            except (ToolError, ValueError):
                raise ToolError(f"{url.host} redirects to {one_line(location, 200)!r}, not an http(s) URL") from None
        raise ToolError(f"gave up after {MOST_REDIRECTS} redirects; try another source")

    async def _send(self, transport: AsyncHTTPTransport, url: URL, allowed: Collection[Host]) -> Response:
        host = Host.of(url)
        headers = {"Host": url.netloc.decode(), "User-Agent": self._agent, "Accept": "*/*", "Accept-Encoding": "gzip"}
        if url.userinfo:
            headers["Authorization"] = "Basic " + b64encode(f"{url.username}:{url.password}".encode()).decode()
        # The connection goes to the checked address; the certificate is still verified against the name.
        extensions = {"sni_hostname": host.name, "timeout": {"connect": _CONNECT_SECONDS}}
        *first, last = [
            httpx2.Request("GET", url.copy_with(host=str(address)), headers=headers, extensions=extensions)
            for address in await checked_addresses(host, allowed)
        ]
        for request in first:
            try:
                return await transport.handle_async_request(request)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await transport.handle_async_request(last)

    async def _respect_pause(self, host: Host) -> None:
        left = self._paused_until.get(host, 0) - time.monotonic()
        if left > _LONGEST_WAIT:
            raise StatusError(f"{host.name} is limiting requests for another {left:.0f} s; use another source", 429)
        if left > 0:
            await asyncio.sleep(left)

    def _check_status(self, url: URL, response: Response) -> None:
        status, asked = response.status_code, retry_after(response.headers)
        if status == 429 or (status == 503 and asked is not None):
            pause = _USUAL_PAUSE if asked is None else asked
            self._paused_until[Host.of(url)] = time.monotonic() + pause
            kind = _ShortPause if asked is not None and asked <= _LONGEST_WAIT else StatusError
            raise kind(f"{url.host} is limiting requests (HTTP {status}); try again in {pause:.0f} s", 429)
        if not response.is_success:
            raise StatusError(f"{url.host} answered HTTP {status} {one_line(response.reason_phrase, 60)}", status)


async def _read(url: URL, response: Response) -> Download:
    body = bytearray()
    # httpx2 decompresses in pieces of at most 1 MiB, so a small body that expands without end stops here too.
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > MOST_BYTES:
            break
    return Download(
        url=str(url.copy_with(username="", password="")),
        media_type=response.headers.get("content-type", "").partition(";")[0].strip().lower(),
        charset=response.charset_encoding,
        body=bytes(body[:MOST_BYTES]),
        cut=len(body) > MOST_BYTES,
    )
