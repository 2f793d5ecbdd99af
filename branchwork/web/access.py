"""Who may use the server: every request passes the Host, Origin and token checks here, and gets the same headers."""

import hmac
import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works. It is the name that DNS rebinding would change.
_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Data needs the token in an Authorization header.

    Browsers send a cookie to every port of a host, so the cookie holds another secret, which opens only the page's own
    code. It is what lets the page load its scripts, and be reloaded, with no token in the address.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token
        self._cookie, self._cookie_secret = f"branchwork-{port}", secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = Request(scope)
        entering = scope["path"] == "/" and _same(request.query_params.get("token", ""), self._token)
        refusal = _foreign(request) or (None if entering else self._unknown(request))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if entering and refusal is None:
                    headers["Set-Cookie"] = f"{self._cookie}={self._cookie_secret}; Path=/; HttpOnly; SameSite=Lax"
            await send(message)

        return await (refusal or self._app)(scope, receive, send_with_headers)

    def _unknown(self, request: Request) -> Response | None:
        if _same(request.headers.get("authorization", ""), f"Bearer {self._token}"):
            return None
        if _is_page(request) and _same(request.cookies.get(self._cookie, ""), self._cookie_secret):
            return None
        return _refuse(request, 401, "The token is missing or old: open the address that `branchwork serve` printed.")


def _foreign(request: Request) -> Response | None:
    host = request.headers.get("host", "").lower()
    if not _HOST.fullmatch(host):
        return _refuse(request, 403, "This server answers only as 127.0.0.1 or localhost.")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return _refuse(request, 403, "Requests from other sites are refused.")
    return None


def _is_page(request: Request) -> bool:
    path: str = request.scope["path"]
    return path == "/" or path.startswith("/static/")


def _refuse(request: Request, status: int, reason: str) -> Response:
    return (
        PlainTextResponse(reason, status)
        if _is_page(request)
        else JSONResponse({"error": reason, "code": "forbidden"}, status)
    )


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), secret.encode())
