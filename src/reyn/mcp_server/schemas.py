"""Artifact schemas in the form that MCP wants: one object, with no alternatives at its root."""

from __future__ import annotations

import re
from urllib.parse import quote

from reyn import jsonio
from reyn.errors import InputError
from reyn.jsonio import Json, JsonObject
from reyn.skill import keywords, shapes
from reyn.skill.model import Skill

# Providers refuse a tool whose input schema has one of these at its root.
_NOT_AT_ROOT = {"$ref", "allOf", "anyOf", "oneOf", "not", "enum"}
# A value could fail one of these because a subschema has been made to accept more.
_NOT_MONOTONE = ("oneOf", "not", "if", "then", "else", "maxContains", "unevaluatedProperties", "unevaluatedItems")


def input_schema(skill: Skill) -> JsonObject:
    return _as_object(_inputs(skill))


def artifact_of(skill: Skill, arguments: JsonObject) -> JsonObject:
    accepted = _inputs(skill)
    if _stands_alone(accepted):
        return {"type": next(iter(accepted)), "data": arguments}
    if len(arguments) != 1 or (type := next(iter(arguments))) not in accepted:
        raise InputError(f"the input does not fit `{skill.name}`\n  give one argument: {' or '.join(accepted)}")
    return {"type": type, "data": arguments[type]}


def output_schema(skill: Skill, strict: bool) -> JsonObject:
    """It holds for every result that the run can give. A postprocessor's is always checked in full."""
    raw = skill.output.raw
    schema = _widened(raw, lenient=not (strict or skill.postprocessor))
    return _as_object({skill.output_type: schema}, wraps=not _stands_alone({skill.output_type: raw}))


def structured(skill: Skill, data: Json) -> Json:
    return data if _stands_alone({skill.output_type: skill.output.raw}) else {skill.output_type: data}


def _inputs(skill: Skill) -> JsonObject:
    return {name: schema.raw for name, schema in skill.entry.arrivals.items()}


def _stands_alone(schemas: JsonObject) -> bool:
    first, *others = schemas.values()
    return not others and shapes.member(first, "type") == "object" and not first.keys() & _NOT_AT_ROOT


def _as_object(schemas: JsonObject, wraps: bool = False) -> JsonObject:
    """The one schema itself where it can be, or else an object that holds exactly one of them under its name."""
    first = next(iter(schemas.values()))
    # Always stated, since a skill's default dialect is not MCP's.
    dialect = keywords.dialect(first)
    if _stands_alone(schemas) and not wraps:
        named = {key: _spelt_out(held) for key, held in first.get("properties", {}).items()}
        return {**first, "$schema": dialect, "properties": named}
    return {
        "$schema": dialect,
        "type": "object",
        "properties": {name: _moved(raw, name, dialect) for name, raw in schemas.items()},
        "additionalProperties": False,
    } | ({"required": list(schemas)} if len(schemas) == 1 else {"minProperties": 1, "maxProperties": 1})


def _spelt_out(schema: Json) -> JsonObject:
    """Older versions of the protocol have no boolean schemas among `properties`."""
    return schema if isinstance(schema, dict) else {} if schema else {"not": {}}


def _moved(raw: Json, name: str, dialect: str | None) -> JsonObject:
    """A copy that can stand as the property `name`."""
    schema: JsonObject = jsonio.decode(jsonio.encode(_spelt_out(raw)))
    for part in _parts(schema):
        if ref := _local_ref(part):
            part["$ref"] = f"#/properties/{quote(name.replace('~', '~0'))}{ref[1:]}"
    own = keywords.dialect(schema)
    kept = {key: held for key, held in schema.items() if key not in ("$id", "$schema")}
    return kept | ({} if own == dialect else {"$schema": own})


def _widened(raw: Json, lenient: bool) -> Json:
    """Without what would make a client refuse a good result. With `lenient`, `required` binds only the top level."""
    schema = jsonio.decode(jsonio.encode(raw))
    parts = _parts(schema)
    is_recursive = any(_local_ref(part) == "#" for part in parts)
    nested = [part for part in parts if lenient and "required" in part and (is_recursive or part is not schema)]
    foreign = [part for part in parts if not _python_reads(part.get("pattern", ""))]
    if not nested and not foreign:
        return raw
    for part in nested:
        del part["required"]
    for part in foreign:
        del part["pattern"]
    for part in parts:
        if "oneOf" in part:
            part.setdefault("anyOf", part["oneOf"])
        for keyword in _NOT_MONOTONE:
            part.pop(keyword, None)
    for part in parts:
        if (ref := _local_ref(part)) and shapes.pointed_at(schema, ref) is None:
            part.clear()  # it led into what has just been removed
    return schema


def _python_reads(pattern: str) -> bool:
    """The official client checks results with `re`, which lacks parts of JSON Schema's regexes."""
    try:
        return bool(re.compile(pattern))
    except re.error:
        return False


def _local_ref(part: JsonObject) -> str | None:
    return ref if isinstance(ref := part.get("$ref"), str) and ref.startswith("#") else None


def _parts(root: Json) -> list[JsonObject]:
    """Each subschema once, even one that only a `$ref` leads to."""
    found: dict[int, JsonObject] = {}
    pending = [root]
    for start in pending:
        for _, part in () if id(start) in found else shapes.walk(start):
            found[id(part)] = part
            pending.append(shapes.pointed_at(root, part.get("$ref")))
    return list(found.values())
