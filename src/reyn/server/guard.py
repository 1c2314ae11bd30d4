"""Who may speak to the server."""

from __future__ import annotations

import hmac
import re
from collections.abc import Collection

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from reyn.errors import UsageError
from reyn.server.failures import Refusal

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")

# With Trusted Types on and no policy, the browser itself refuses to read a string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "reyn",
}


def guard(token: str, hosts: Collection[str], public_paths: Collection[str]) -> Middleware:
    names = {*_LOOPBACK, *(host.lower() for host in hosts)}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        _check_address(request, names)
        if not request.raw_path.isascii():
            raise UsageError("the address is not ASCII\n  percent-encode it")
        if request.raw_path not in public_paths:
            _check_token(request, token)
        return await handler(request)

    return check


def _check_address(request: web.Request, names: set[str]) -> None:
    """A page can point a name of its own at this machine, but then it sends that name."""
    host = request.headers.get(hdrs.HOST, "").lower()
    match, reached_at = _HOST.fullmatch(host), request.get_extra_info("sockname", ("",))[0]
    if not match or (match[1] or match[2]) not in names | {reached_at}:
        raise Refusal(403, "bad_host", "the Host header is not this server's\n  its operator can add --allow-host NAME")
    if request.headers.get(hdrs.ORIGIN, f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
        raise Refusal(403, "bad_origin", "a page from another origin may not call this server")


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(_bytes(given.strip()), _bytes(token)):
        message = "the token is missing or wrong\n  send the header `Authorization: Bearer TOKEN`"
        raise Refusal(401, "bad_token", message, {hdrs.WWW_AUTHENTICATE: "Bearer"})


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
