"""Puts the API, the viewer and the guard together, and listens."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from reyn import jsonio
from reyn.errors import UsageError
from reyn.runtime.runtime import Runtime
from reyn.server import guard, openapi
from reyn.server.api import ENDPOINTS, Api, Endpoint
from reyn.server.driver import Driver
from reyn.server.failures import explained
from reyn.server.parsing import BODY_BYTES

_CONTENT_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


def build(runtime: Runtime, driver: Driver, token: str, hosts: Collection[str]) -> web.Application:
    api, viewer = Api(runtime, driver), _viewer()
    app = web.Application(middlewares=[explained, guard.guard(token, hosts, viewer)], client_max_size=BODY_BYTES)
    app.on_response_prepare.append(guard.add_headers)
    for endpoint in ENDPOINTS:
        path = endpoint.path.replace("}", ":[^/]+}")  # by default aiohttp would not match a name with a brace in it
        app.router.add_route(endpoint.method, path, _bound(api, endpoint))
    app.router.add_get("/openapi.json", _fixed(jsonio.encode(openapi.document()), "application/json"))
    for path, handler in viewer.items():
        app.router.add_get(path, handler)
    return app


def _bound(api: Api, endpoint: Endpoint) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        return await endpoint.handler(api, request, **request.match_info)

    return handle


def _viewer() -> dict[str, Handler]:
    """Its files hold no data, and are all that is served without the token."""
    return {
        "/" if file.name == "index.html" else f"/viewer/{file.name}": _fixed(file.read_bytes(), content_type)
        for file in files("reyn.server").joinpath("viewer").iterdir()
        if (content_type := _CONTENT_TYPES.get(file.name.rpartition(".")[2]))
    }


def _fixed(body: bytes, content_type: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return handle


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Gives the server's address."""
    # aiohttp logs the line of a request that it cannot parse, and that line may hold the token.
    silent = logging.Logger("silent", logging.CRITICAL)
    runner = web.AppRunner(app, access_log=None, logger=silent, auto_decompress=False, shutdown_timeout=0.2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot listen on {host}:{port}: {error}\n  choose another --port or --host") from None
        address, port, *_ = runner.addresses[0]
        yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    finally:
        await runner.cleanup()
