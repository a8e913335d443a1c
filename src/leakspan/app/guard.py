"""Who may talk to the app. Every request passes here first: pages, assets, sockets and downloads alike.

The server listens on 127.0.0.1, so the threats are other users of this machine, and other pages in the same
browser.

- Other users lack the token.
- A page elsewhere that makes its own name point here (DNS rebinding) sends that name as Host.
- A page elsewhere that calls this address sends its own Origin, or says so in Sec-Fetch-Site. The cookie's
  SameSite would not be enough, since it counts other ports of this machine as the same site.
- The page itself may load and call nothing but this server, whatever a cell or a library asks for.
"""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_NO_TOKEN = (
    "Open the address that leakspan printed when it started, with its token. Your work is saved.\n"
    "Ouvrez l'adresse que leakspan a affichée au démarrage, avec son jeton. Votre travail est enregistré.\n"
)
_FOREIGN = "This request came from another site, or under another name.\n"
_POLICY_VIOLATION = 1008
# Vue compiles its templates in the page, which takes inline scripts and eval.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self' ws://{host}; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The ASGI application `app`, served at `port`, to those who have the token."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app, self._port = app, port
        self._token = secrets.token_urlsafe(32)
        self._tickets: set[str] = set()
        self._cookie = f"leakspan-{port}"
        suffix = "" if port == 80 else f":{port}"
        self._hosts = (f"127.0.0.1{suffix}", f"localhost{suffix}")

    def address(self, *, once: bool = False) -> str:
        """With `once`, it works for one visit: others can read the command line that starts a browser."""
        token = self._token
        if once:
            self._tickets.add(token := secrets.token_urlsafe(32))
        return f"http://127.0.0.1:{self._port}/?token={token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        refusal = _FOREIGN if self._is_foreign(request) else None if self._has_token(request) else _NO_TOKEN
        if refusal is not None and scope["type"] == "websocket":
            return await send({"type": "websocket.close", "code": _POLICY_VIOLATION})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._add_headers(MutableHeaders(scope=message), request, admitted=refusal is None)
            await send(message)

        answer = self.app if refusal is None else PlainTextResponse(refusal, 403)
        return await answer(scope, receive, send_with_headers)

    def _is_foreign(self, request: HTTPConnection) -> bool:
        hosts, headers = request.headers.getlist("host"), request.headers
        if len(hosts) != 1 or hosts[0] not in self._hosts:
            return True
        if any(origin != f"http://{hosts[0]}" for origin in headers.getlist("origin")):
            return True
        # The address may be followed from anywhere, such as a notebook, as long as it holds the token.
        is_link = headers.get("sec-fetch-dest") == "document" and self._is_token(
            request.query_params.get("token")
        )
        return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link

    def _has_token(self, request: HTTPConnection) -> bool:
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        in_address = request.query_params.get("token")
        offered = (in_address, request.cookies.get(self._cookie), credential if scheme == "token" else None)
        if in_address in self._tickets:
            self._tickets.remove(in_address)
            return True
        return any(map(self._is_token, offered))

    def _is_token(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), self._token.encode())

    def _add_headers(self, headers: MutableHeaders, request: HTTPConnection, *, admitted: bool) -> None:
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)
        if admitted:
            headers.setdefault("Content-Security-Policy", _POLICY.format(host=request.headers["host"]))
        if admitted and "token" in request.query_params:
            headers.append("Set-Cookie", f"{self._cookie}={self._token}; HttpOnly; Path=/; SameSite=Strict")
