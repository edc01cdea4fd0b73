"""Who may talk to the server, and how much they may send."""

from __future__ import annotations

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES, MOST_BYTES_OF_A_PHOTO = 2 * 2**20, 64 * 2**20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
COOKIE_PREFIX = "baod_"
_COOKIE_SECONDS = 30 * 24 * 3600
_NO_TOKEN = "This needs the link that `baod annotate` printed, with its token. Ask whoever started it."


def problem(status: int, code: str, message: str) -> Response:
    return JSONResponse({"code": code, "message": message.encode(errors="replace").decode()}, status)


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _is_own_origin(origin: str, host: str) -> bool:
    """Return whether an Origin names this Host. A proxy may have left out the port, as nginx's `$host` does."""
    theirs, ours = urlsplit(origin), urlsplit(f"//{host}")
    return bool(theirs.hostname) and theirs.hostname == ours.hostname and ours.port in (None, theirs.port)


def _is_foreign(request: Request, shared: bool) -> bool:
    """Return whether a request comes from another site, which can give its own name a loopback address."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        if not (shared or _is_loopback(urlsplit(f"//{host}").hostname)):
            return True
        if origin is not None and not _is_own_origin(origin, host):
            return True
    except ValueError:
        return True
    # Another site's images and links carry no Origin. They may lead to the page, and to nothing else.
    is_from_elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return is_from_elsewhere and request.scope["path"].startswith("/api/")


class Guards:
    """Refuses foreign and oversized requests. With a `token`, the server is shared, and answers under any name."""

    def __init__(self, app: ASGIApp, token: str | None, cookie: str) -> None:
        self._app, self._token, self._cookie = app, token, cookie

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), (self._token or "").encode())

    def _refusal(self, request: Request) -> Response | None:
        if _is_foreign(request, shared=bool(self._token)):
            return problem(403, "forbidden", "The request's Host or Origin is not this server. Open its printed link.")
        if not self._token:
            return None
        is_page = request.scope["path"] == "/"
        if is_page and self._is_token(request.query_params.get("token")):
            # The token leaves the address bar, and with it the history and screenshots.
            response, secure = RedirectResponse("./", 303), request.scope["scheme"] == "https"
            response.set_cookie(
                self._cookie, self._token, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="lax"
            )
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        # A cookie that the start page has set outlives it, under a name that the campaign does not know.
        cookies = (value for name, value in request.cookies.items() if name.startswith(COOKIE_PREFIX))
        if any(map(self._is_token, (bearer, *cookies))):
            return None
        return PlainTextResponse(_NO_TOKEN, 401) if is_page else problem(401, "token", _NO_TOKEN)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, received = Request(scope), 0
        limit = MOST_BYTES_OF_A_PHOTO if scope["path"] == "/api/detect" else MOST_BYTES
        too_large = f"The request is larger than the limit of {limit // 2**20} MB."

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store" if scope["path"].startswith("/api/") else "no-cache")
            await send(message)

        refusal = self._refusal(request)
        if not refusal and int(request.headers.get("content-length", 0)) > limit:
            refusal = problem(413, "too_large", too_large)
        await (refusal or self._app)(scope, receive_within_limit, send_with_headers)
