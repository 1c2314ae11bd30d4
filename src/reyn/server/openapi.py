"""The OpenAPI document, made from the table of endpoints."""

from __future__ import annotations

import re
from http import HTTPStatus
from importlib.metadata import version

import msgspec

from reyn.jsonio import JsonObject
from reyn.server import streams
from reyn.server.api import ENDPOINTS, IDEMPOTENCY_KEY, Api, Endpoint
from reyn.server.messages import Failure

_REF = "#/components/schemas/{name}"


def document() -> JsonObject:
    kinds = [Failure, *(kind for endpoint in ENDPOINTS for kind in (endpoint.gives, endpoint.takes) if kind)]
    _, schemas = msgspec.json.schema_components(kinds, ref_template=_REF)
    paths: JsonObject = {}
    for endpoint in ENDPOINTS:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Reyn", "version": version("reyn")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(endpoint: Endpoint, schemas: JsonObject) -> JsonObject:
    parameters = [
        _parameter(name, "path", {"type": "string"}) | {"required": True}
        for name in re.findall(r"\{(\w+)\}", endpoint.path)
    ]
    responses = {
        str(status): {"description": HTTPStatus(status).phrase, "content": _content(endpoint.gives)}
        for status in endpoint.statuses
    }
    responses["default"] = {"description": "A failure", "content": _content(Failure)}
    operation: JsonObject = {
        "operationId": endpoint.handler.__name__,
        "summary": endpoint.handler.__doc__,
        "parameters": parameters,
        "responses": responses,
    }
    if endpoint.takes and endpoint.method == "GET":
        fields = schemas.pop(endpoint.takes.__name__)["properties"]
        parameters += [_parameter(name, "query", schema) for name, schema in fields.items()]
    elif endpoint.takes:
        is_required = bool(schemas[endpoint.takes.__name__].get("required"))
        operation["requestBody"] = {"required": is_required, "content": _content(endpoint.takes)}
    if endpoint.handler is Api.start_run:
        parameters.append(
            _parameter("Idempotency-Key", "header", {"type": "string", "pattern": IDEMPOTENCY_KEY.pattern})
        )
    if endpoint.handler is Api.get_events:
        parameters.append(_parameter("Last-Event-ID", "header", {"type": "integer", "minimum": 0}))
        operation["responses"]["200"]["content"][streams.CONTENT_TYPE] = {"schema": {"type": "string"}}
        responses["204"] = {"description": "The run has ended, and the stream has nothing more"}
    return operation


def _parameter(name: str, place: str, schema: JsonObject) -> JsonObject:
    return {"name": name, "in": place, "schema": schema}


def _content(kind: type) -> JsonObject:
    return {"application/json": {"schema": {"$ref": _REF.format(name=kind.__name__)}}}
