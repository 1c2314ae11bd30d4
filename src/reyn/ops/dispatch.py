"""Runs the handler that the table names, and turns its failures into a status."""

from __future__ import annotations

from collections.abc import Awaitable
from importlib import import_module

from reyn.jsonio import JsonObject
from reyn.ops.claims import Claim, claimed
from reyn.ops.context import Context, OpError
from reyn.skill.op_table import entry_for
from reyn.skill.zones import Denied


async def dispatch(context: Context, request: JsonObject) -> JsonObject:
    op = entry_for(request)
    if not op.is_declared(context.permissions):
        return {"status": "denied", "error": f"the skill's `permissions` do not declare {op.kind}"}
    module, function = op.handler.split(".")
    handler = getattr(import_module(f"reyn.ops.{module}"), function)
    if op.kind not in ("file", "lint"):
        return await with_status(handler(context, request))
    async with claimed(context, Claim()) as context:
        return await with_status(handler(context, request))


async def with_status(work: Awaitable[JsonObject]) -> JsonObject:
    try:
        return {"status": "ok"} | await work
    except Denied as error:
        return {"status": "denied", "error": str(error)}
    except OpError as error:
        return {"status": "error", "error": str(error)}
    except RecursionError:
        return {"status": "error", "error": "the folders are nested too deeply"}
    except UnicodeDecodeError:
        return {"status": "error", "error": "the file is not UTF-8 text; save it as UTF-8"}
    except OSError as error:
        return {"status": "error", "error": error.strerror or str(error)}
