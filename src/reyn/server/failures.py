"""Every error leaves the server in one shape."""

from __future__ import annotations

import logging

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from reyn import errors, jsonio
from reyn.server.messages import Failure, Fault

log = logging.getLogger("reyn.server")

# The most particular first.
_STATUSES: dict[type[errors.ReynError], tuple[int, str]] = {
    errors.GrantError: (403, "not_granted"),
    errors.NotFoundError: (404, "not_found"),
    errors.ConflictError: (409, "conflict"),
    errors.InputError: (422, "bad_input"),
    errors.SkillError: (422, "bad_skill"),
    errors.SettingsError: (503, "bad_settings"),
    errors.StoreError: (503, "store_failed"),
    errors.UsageError: (400, "bad_request"),
}


class Refusal(Exception):
    """A failure that only HTTP has."""

    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers


def respond(body: object, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=jsonio.encode(body), status=status, headers=headers, content_type="application/json")


@web.middleware
async def explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Exception as error:
        refusal = _refusal_for(error)
        if request.writer.output_size:  # a stream has begun, and can only be cut
            raise
        return respond(Failure(Fault(refusal.code, str(refusal))), refusal.status, refusal.headers)


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case web.HTTPMethodNotAllowed():
            allowed = error.headers[hdrs.ALLOW]
            return Refusal(405, "bad_method", f"this path takes {allowed}", {hdrs.ALLOW: allowed})
        case web.HTTPNotFound():
            return Refusal(404, "not_found", "there is no such path\n  /openapi.json lists them")
        case ConnectionError() | web.RequestPayloadError():
            return Refusal(400, "bad_request", "the request was cut off")
    for kind, (status, code) in _STATUSES.items():
        if isinstance(error, kind):
            return Refusal(status, code, str(error))
    log.error("a request failed", exc_info=error)
    return Refusal(500, "internal", "this is a fault in Reyn\n  the server's standard error has the details")
