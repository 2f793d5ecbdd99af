"""The relay between an arm and the endpoint. It counts, caps and records every arm in the same way."""

import json
import math
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2

from branchwork.data_structure.text import estimate_tokens, one_line
from branchwork.models.address import Address
from branchwork.models.faults import classify
from branchwork.models.loose_json import as_count, as_dict
from branchwork.models.wire.base import decode

_GENERATING = ("/chat/completions", "/responses")
_DESCRIBING = ("/models", "/props", "/api/show", "/api/ps")
# Branchwork and the openai package both stop at this status, without a retry.
_SPENT = 402
# Tokens a second: the embedded model's speed on two ordinary cores, from docs/local-model.md.
READ_RATE, WRITE_RATE = 40, 10


@dataclass(frozen=True)
class Caps:
    """For one goal. `seconds` is time spent waiting for the model, or, if `counted`, worked out from its tokens."""

    seconds: float = 240
    tokens: int = 100_000
    counted: bool = False

    @property
    def wall_seconds(self) -> float:
        """Ends an arm that is stuck outside the model. Counted time must not run out sooner on a slow machine."""
        return (20 if self.counted else 2) * self.seconds + 120


@dataclass
class Reading:
    """`cap` names the cap that refused a request. `fault` is set while the endpoint itself is failing."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    largest_prompt: int = 0
    model_seconds: float = 0
    estimated: bool = False
    cap: str = ""
    fault: str = ""


@dataclass
class Meter:
    """Listens at `url` for the length of a `with` block. An arm gets `key`, and never the endpoint's own."""

    upstream: str
    upstream_key: str = field(repr=False)
    caps: Caps
    transcript: Path
    request_timeout: float = math.inf

    def __enter__(self) -> Self:
        self.reading, self.key = Reading(), secrets.token_hex(16)
        self._turn = threading.Lock()
        remote = not Address(self.upstream).loopback
        self._client = httpx2.Client(
            headers={"Content-Type": "application/json", "Authorization": f"Bearer {self.upstream_key or 'no-key'}"},
            trust_env=remote,
            verify=self.upstream.startswith("https:"),
        )
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.meter = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{urlsplit(self.upstream).path.rstrip('/')}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._client.close()

    def relay(self, method: str, path: str, body: bytes) -> tuple[int, bytes]:
        route = urlsplit(path)
        url = urlsplit(self.upstream)._replace(path=route.path, query=route.query).geturl()
        if route.path.endswith(_GENERATING):
            with self._turn:
                return self._generate(url, _unstreamed(body))
        if not route.path.endswith(_DESCRIBING):
            return _error(404, "There is no such route.")
        try:
            response = self._client.request(method, url, content=body or None, timeout=15)
        except httpx2.HTTPError as error:
            return _error(502, str(error))
        return response.status_code, response.content

    def settle(self, model: str) -> None:
        """Wait until the server has dropped a request that was cut off, so that the next goal does not pay for it."""
        body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
        with suppress(httpx2.HTTPError):
            self._client.post(f"{self.upstream.rstrip('/')}/chat/completions", json=body, timeout=300)

    def _generate(self, url: str, body: bytes) -> tuple[int, bytes]:
        reading = self.reading
        if not reading.cap and reading.prompt_tokens + reading.completion_tokens >= self.caps.tokens:
            reading.cap = "token cap"
        if not reading.cap and reading.model_seconds >= self.caps.seconds:
            reading.cap = "time cap"
        if reading.cap:
            return _error(_SPENT, f"The benchmark's {reading.cap} is reached.")

        began, left = time.monotonic(), self.caps.seconds - reading.model_seconds
        counted = self.caps.counted
        sent, patience = (_ending_past(left, body), self.caps.wall_seconds) if counted else (body, left)
        timeout = httpx2.Timeout(min(patience, self.request_timeout), connect=10)
        try:
            response = self._client.post(url, content=sent, timeout=timeout)
            status, content = response.status_code, response.content
        except httpx2.ReadTimeout:
            if self.request_timeout < patience:
                status, content = _error(504, f"No reply in {self.request_timeout:g} s.")
            else:
                status, content = _error(_SPENT, "The benchmark's time cap is reached.")
                reading.cap = "time cap"
        except httpx2.HTTPError as error:
            status, content = _error(502, f"{type(error).__name__}: {error}")
        seconds = time.monotonic() - began
        if self.upstream_key and len(self.upstream_key) > 8:  # Some endpoints repeat the key in an error.
            content = content.replace(self.upstream_key.encode(), b"[key]")
        with self.transcript.open("a", encoding="utf-8") as file:
            entry = {"seconds": round(seconds, 2), "status": status, "request": decode(body), "reply": decode(content)}
            print(json.dumps(entry), file=file)

        if counted:
            seconds = _counted_seconds(content)
        # A server that trickles bytes never meets the time-out above.
        if reading.cap or (status == 200 and seconds > left):
            reading.cap, reading.model_seconds, reading.fault = "time cap", self.caps.seconds, ""
            return _error(_SPENT, "The benchmark's time cap is reached.")
        self._count(status, body, content, seconds)
        return status, content

    def _count(self, status: int, body: bytes, content: bytes, seconds: float) -> None:
        reading, reply = self.reading, as_dict(decode(content))
        if status != 200 or not (reply.get("choices") or reply.get("output")):
            fault = classify(status, decode(content))
            earned = fault.kind in ("overflow", "filtered")
            reading.fault = "" if earned else one_line(f"HTTP {status}: {fault}", 300)
            return
        usage = as_dict(reply.get("usage"))
        sent = as_count(usage.get("prompt_tokens") or usage.get("input_tokens"))
        received = as_count(usage.get("completion_tokens") or usage.get("output_tokens"))
        if not sent:  # Zero would switch the token cap off.
            sent, received = (estimate_tokens(text.decode(errors="replace")) for text in (body, content))
            reading.estimated = True
        reading.calls += 1
        reading.prompt_tokens += sent
        reading.completion_tokens += received
        reading.largest_prompt = max(reading.largest_prompt, sent)
        reading.model_seconds += seconds
        reading.fault = ""


class _Server(ThreadingHTTPServer):
    meter: Meter


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        meter, body = self.server.meter, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        known = self.headers.get("Authorization") == f"Bearer {meter.key}"
        status, content = meter.relay(self.command, self.path, body) if known else _error(401, "Invalid API key.")
        with suppress(OSError):  # The arm may have been stopped meanwhile.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """The transcript is the log."""


def _unstreamed(body: bytes) -> bytes:
    """Replies are counted whole, and Branchwork takes one body in answer to a request for a stream."""
    request = as_dict(decode(body))
    if not request.pop("stream", None):
        return body
    request.pop("stream_options", None)
    return json.dumps(request).encode()


def _ending_past(seconds: float, body: bytes) -> bytes:
    """A reply any longer than this would be thrown away, so it is not waited for."""
    request, most = as_dict(decode(body)), math.floor(seconds * WRITE_RATE) + 1
    return json.dumps(request | {"max_tokens": min(most, as_count(request.get("max_tokens")) or most)}).encode()


def _counted_seconds(content: bytes) -> float:
    usage = as_dict(as_dict(decode(content)).get("usage"))
    cached = as_count(as_dict(usage.get("prompt_tokens_details")).get("cached_tokens"))
    read, written = as_count(usage.get("prompt_tokens")) - cached, as_count(usage.get("completion_tokens"))
    return read / READ_RATE + written / WRITE_RATE


def _error(status: int, message: str) -> tuple[int, bytes]:
    return status, json.dumps({"error": {"message": message}}).encode()
