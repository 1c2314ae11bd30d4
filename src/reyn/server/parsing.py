"""From a request's body and query to the types in `messages`."""

from __future__ import annotations

from typing import TypeVar

import msgspec
from aiohttp import web

from reyn import jsonio, limits
from reyn.errors import UsageError
from reyn.jsonio import JsonObject
from reyn.server.failures import Refusal
from reyn.server.messages import Request

T = TypeVar("T", bound=Request)

BODY_BYTES = limits.VALUE_BYTES


async def body_of(request: web.Request, kind: type[T]) -> T:
    too_large = Refusal(413, "too_large", f"the body is larger than {BODY_BYTES // limits.MIB} MiB")
    if (request.content_length or 0) > BODY_BYTES:
        raise too_large
    try:
        value = jsonio.parse((await request.read()).decode("utf-8-sig") or "{}")
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except ValueError as error:
        raise UsageError(f"the body cannot be read as JSON in UTF-8: {error}") from None
    return _converted(value, kind, "body")


def query_of(request: web.Request, kind: type[T], **overrides: str) -> T:
    lists = {field.name for field in msgspec.structs.fields(kind) if field.default_factory is list}
    query = request.query
    fields = {name: query.getall(name) if name in lists else query[name] for name in query}
    return _converted(fields | overrides, kind, "query")


def _converted(value: JsonObject, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind, strict=place == "body")
    except msgspec.ValidationError as error:
        raise UsageError(f"bad {place}: {error}\n  it takes {', '.join(kind.__struct_fields__)}") from None
