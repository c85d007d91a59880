"""The checks that every request passes before any route sees it."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fairpick.web.access import OWNER, Site, Tokens

MAX_BODY_BYTES = 16_384  # an answer with the longest note, at up to six bytes a character in JSON
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """ASGI middleware. Rights follow from the path alone, so that a new route cannot be left open by mistake.

    The pages are empty shells and need no token. All under ``/api/`` needs one, and ``/api/owner/`` the owner's.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens, site: Site) -> None:
        self.app, self.tokens, self.site = app, tokens, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            refusal = self._refusal(scope)
            await (self.app if refusal is None else refusal)(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        host, length = headers.get("host", ""), headers.get("content-length", "0")
        if not self.site.has_host(host):
            return refusal(421, "The server does not answer to this address. Its owner can name it with --url.")
        if "origin" in headers and not self.site.has_origin(headers["origin"], host):
            return refusal(403, "Requests from other sites are refused.")
        if path.startswith("/api/"):
            if (role := self.tokens.role(headers.get("authorization", ""))) is None:
                return refusal(401, "This link is incomplete or out of date. Open the full one that you were sent.")
            if path.startswith("/api/owner/") and role != OWNER:
                return refusal(403, "This needs the owner's link.")
            scope["role"] = role
        if "transfer-encoding" in headers or not length.isdecimal():
            return refusal(411, "The request needs a Content-Length header.")
        if int(length) > MAX_BODY_BYTES:
            return refusal(413, f"A request may have at most {MAX_BODY_BYTES:,} bytes.")
        return None


def refusal(status: int, message: str) -> JSONResponse:
    # An error may quote what was sent, which need not be valid Unicode.
    content = {"error": message.encode(errors="replace").decode()}
    return JSONResponse(content, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
