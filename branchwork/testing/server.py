"""A scripted model behind real HTTP on loopback."""

import json
import socket
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl

from branchwork.errors import ProviderError
from branchwork.models.base import ABOUT_HEADER
from branchwork.testing import formats
from branchwork.testing.script import Player, Raw, Script, Seen

_POLL_SECONDS = 0.01
_MODEL = {"id": "scripted", "object": "model", "owned_by": "branchwork", "context_length": 32_000}
_MODELS = Raw(body={"object": "list", "data": [_MODEL]})


class ScriptedServer:
    """An OpenAI-compatible endpoint at `url`, for the length of a `with` block.

    `script` is as for `ScriptedModel`, and may also answer with `Raw`. A function runs on the request's own thread;
    if it raises, the request is refused and the error is raised again when the block ends. `routes` gives fixed
    responses for other paths, such as `/v1/models`. `requests` holds the model requests only.
    """

    url: str

    def __init__(self, script: Script, *, latency: float = 0, routes: Mapping[str, Raw] | None = None) -> None:
        self._player = Player(script)
        self.requests = self._player.requests
        self._latency = latency
        self._routes = {"/v1/models": _MODELS, **(routes or {})}
        self._errors: list[BaseException] = []

    def __enter__(self) -> Self:
        self._listener = _Listener(self)
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}/v1"
        threading.Thread(target=self._listener.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.stop()
        if self._errors:
            raise self._errors[0]

    def _respond(self, path: str, headers: dict[str, str], content: bytes) -> Raw:
        route = path.partition("?")[0]
        if not route.endswith(("/chat/completions", "/responses", "/messages")):
            return self._routes.get(route, _error(404, "There is no such route."))
        try:
            body = dict(json.loads(content))
        except (ValueError, TypeError):
            return _error(400, "The body is not a JSON object.")
        try:
            messages = formats.messages_in(body)
            about = dict(parse_qsl(headers.get(ABOUT_HEADER, "")))
            seen = Seen(formats.functions_in(body, messages), messages, body, headers, path, len(content), **about)
            answer = self._player.answer(seen)
            return answer if isinstance(answer, Raw) else Raw(body=formats.response(seen, *answer), delay=self._latency)
        except ProviderError as error:
            return _error(400, str(error))
        except BaseException as error:  # pytest's own failures are not Exceptions.
            self._errors.append(error)
            return _error(400, f"The script raised {type(error).__name__}.")


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, owner: ScriptedServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = owner._respond
        self.stopping = threading.Event()
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.stopping.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # A client may be killed at any moment.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        raw = self.server.respond(self.path, {name.lower(): value for name, value in self.headers.items()}, content)
        if self.server.stopping.wait(raw.delay) or raw.drop:
            self.close_connection = True
            return
        body = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        data = body.encode() if isinstance(body, str) else body
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Tests stay quiet."""


def _error(status: int, message: str) -> Raw:
    return Raw(status, {"error": {"message": message}})
