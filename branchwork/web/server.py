"""Listening on loopback and serving the page until Ctrl-C."""

import errno
import os
import secrets
import socket
from collections.abc import Callable, Mapping
from typing import Any

from branchwork.config.sources import load_settings
from branchwork.errors import UsageError, missing_extra
from branchwork.journal.records import Records

_LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 1


def serve(flags: Mapping[str, Any], trust: bool, port: int, notify: Callable[[str], None]) -> None:
    """Blocks until Ctrl-C, which leaves as KeyboardInterrupt. Port 0 picks a free one."""
    server = PageServer(flags, trust, port, notify)
    notify(f"Open {server.url} in a browser. Ctrl-C stops the server.")
    server.run()


class PageServer:
    """The port is taken on creation, so `url` can be opened at once. `stop` works from any thread."""

    def __init__(self, flags: Mapping[str, Any], trust: bool, port: int, notify: Callable[[str], None]) -> None:
        try:
            import fastapi  # noqa: F401
            import uvicorn
        except ImportError as error:
            raise missing_extra("web", "branchwork serve") from error
        from branchwork.web.access import Guard
        from branchwork.web.app import create_app
        from branchwork.web.launcher import Launcher
        from branchwork.web.reader import Reader

        loaded = load_settings(flags, trust=trust)
        for warning in loaded.warnings:
            notify(warning)
        reader = Reader(Records(loaded.settings.home, loaded.settings.journal))
        try:
            self._socket = _listen(port)
        except UsageError:
            reader.close()
            raise
        port, token = self._socket.getsockname()[1], secrets.token_urlsafe(32)
        self.url = f"http://{_LOOPBACK}:{port}/?token={token}"
        app = create_app(reader, Launcher(flags, trust, loaded.settings), lambda: self._server.should_exit)
        # The access log would hold the token, and logging is for the host program to set up.
        config = uvicorn.Config(
            Guard(app, token, port),
            access_log=False,
            log_config=None,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server: uvicorn.Server = uvicorn.Server(config)

    def run(self) -> None:
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise UsageError(f"there is no port {port}: give --port a number up to 65535, or 0 for any free one")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        fault = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({os.strerror(error.errno or 0)})"
        raise UsageError(f"port {port} {fault}: choose another with --port, or --port 0 for any free one") from error
    # asyncio sets this only on sockets of its own making. Without it, small responses wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
