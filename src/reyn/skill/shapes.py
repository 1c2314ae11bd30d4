"""What a JSON Schema says about a place in the data, and edits to it for the keys that steps write."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

from reyn.jsonio import Json, JsonObject
from reyn.skill.document import Path

_TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_HOLD_ONE = (
    *("additionalItems", "additionalProperties", "contains", "else", "if", "items", "not", "propertyNames"),
    *("then", "unevaluatedItems", "unevaluatedProperties"),
)
_HOLD_LIST = ("allOf", "anyOf", "oneOf", "items", "prefixItems")
_HOLD_MAP = ("properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas")
_BRANCHES = ("allOf", "anyOf", "oneOf")
_MAX_HOPS = 20


def type_of(value: Json) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def walk(schema: Json, path: Path = ()) -> Iterator[tuple[Path, JsonObject]]:
    """Every subschema, and never a value that only looks like one, as under `const`."""
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword, held in schema.items():
        if keyword in _HOLD_LIST and isinstance(held, list):
            for index, child in enumerate(held):
                yield from walk(child, (*path, keyword, index))
        elif keyword in _HOLD_MAP and isinstance(held, dict):
            for name, child in held.items():
                yield from walk(child, (*path, keyword, name))
        elif keyword in _HOLD_ONE:
            yield from walk(held, (*path, keyword))


def resolved(root: Json, schema: Json) -> Json:
    """What a `$ref` inside `root` points at; None where that cannot be told."""
    for _ in range(_MAX_HOPS):
        if not isinstance(schema, dict) or "$ref" not in schema:
            return schema
        schema = pointed_at(root, schema["$ref"])
    return None


def pointed_at(root: Json, ref: Json) -> Json:
    """As `resolved`, for one hop."""
    if not isinstance(ref, str) or not (ref == "#" or ref.startswith("#/")):
        return None
    for part in unquote(ref).split("/")[1:]:
        root = member(root, part.replace("~1", "/").replace("~0", "~"))
    return root


def ignores_ref_siblings(root: Json) -> bool:
    """Up to Draft 7, keywords beside a `$ref` count for nothing."""
    return "draft-0" in str(member(root, "$schema", "draft-07"))


def member(value: Json, key: str, otherwise: Json = None) -> Json:
    if isinstance(value, list) and key.isascii() and key.isdigit() and len(key) < 20 and int(key) < len(value):
        return value[int(key)]
    return value.get(key, otherwise) if isinstance(value, dict) else otherwise


def _without_ref(root: Json, schema: Json) -> Json:
    """The same schema, with what its `$ref` points at written out."""
    if ignores_ref_siblings(root) or not isinstance(schema, dict) or "$ref" not in schema or len(schema) == 1:
        return resolved(root, schema)
    if (target := pointed_at(root, schema["$ref"])) is None:
        return None
    return {key: held for key, held in schema.items() if key != "$ref"} | {"allOf": [*schema.get("allOf", ()), target]}


def _facets(root: Json, schema: Json) -> Iterator[JsonObject]:
    """The schema and the members of its `allOf`: all of them hold at once."""
    seen, pending = set(), [schema]
    for each in pending:
        if id(each) not in seen and isinstance(facet := _without_ref(root, each), dict):
            seen.add(id(each))
            pending += facet.get("allOf", ())
            yield facet


def properties(root: Json, schema: Json) -> JsonObject:
    """The keys that the schema names, each with its own schema."""
    facets = list(_facets(root, schema))
    found: JsonObject = {key: True for facet in facets for key in facet.get("required", ())}
    return found | {key: held for facet in facets for key, held in facet.get("properties", {}).items()}


def at(root: Json, path: Path) -> Json:
    schema = root
    for key in path:
        named = properties(root, schema).get(str(key))
        closed = (facet for facet in _facets(root, schema) if "patternProperties" not in facet)
        rest = next((facet["additionalProperties"] for facet in closed if "additionalProperties" in facet), None)
        schema = rest if named in (None, True) and isinstance(rest, dict) else named
    return schema


def types(root: Json, schema: Json, hops: int = _MAX_HOPS) -> set[str] | None:
    """The JSON types that the schema admits; None where it does not say."""
    for facet in _facets(root, schema) if hops else ():
        if "type" in facet:
            return {facet["type"]} if isinstance(facet["type"], str) else set(facet["type"])
        if "const" in facet or "enum" in facet:
            return set(map(type_of, facet["enum"] if "enum" in facet else [facet["const"]]))
        branches = [types(root, each, hops // 2) for each in facet.get("anyOf") or facet.get("oneOf") or ()]
        if branches and all(branches):
            return {name for branch in branches for name in branch or ()}
    return None


def not_requiring(root: Json, *paths: Path) -> Json:
    """The schema with the key at each path optional, and each parent too that is needed for those keys alone."""

    def edit(schema: JsonObject, below: dict[str, list[Path]]) -> JsonObject:
        def is_filled(key: str) -> bool:
            child = schema.get("properties", {}).get(key)
            return key in below and (() in below[key] or not any(f.get("required") for f in _facets(root, child)))

        kept = [key for key in schema.get("required", ()) if not is_filled(key)]
        return {**schema, "required": kept} if "required" in schema else schema

    return _along(root, root, paths, edit)


def admitting(root: Json, *paths: Path) -> Json:
    """The schema with room for a key at each path, even where it is closed."""

    def edit(schema: JsonObject, below: dict[str, list[Path]]) -> JsonObject:
        if schema.get("additionalProperties", schema.get("unevaluatedProperties", True)) is True:
            return schema
        return {**schema, "properties": dict.fromkeys(below, True) | schema.get("properties", {})}

    return _along(root, root, paths, edit)


def _along(
    root: Json,
    schema: Json,
    paths: Sequence[Path],
    edit: Callable[[JsonObject, dict[str, list[Path]]], JsonObject],
    hops: int = _MAX_HOPS,
) -> Json:
    """A copy in which `edit` has seen each object on the way, innermost first, with the paths below each key."""
    below: dict[str, list[Path]] = {}
    for path in filter(None, paths):
        below.setdefault(str(path[0]), []).append(path[1:])
    target = _without_ref(root, schema)
    if not below or not hops or not isinstance(target, dict):
        return schema
    # A `$ref` is written out, so that other uses of its target stay as they are.
    copy = target | {name: held for name, held in schema.items() if name in ("definitions", "$defs", "$schema")}
    for keyword in copy.keys() & _BRANCHES:
        copy[keyword] = [_along(root, part, paths, edit, hops // 2) for part in copy[keyword]]
    for keyword in copy.keys() & ("then", "else"):
        copy[keyword] = _along(root, copy[keyword], paths, edit, hops // 2)
    if named := copy.get("properties"):
        copy["properties"] = named | {key: _along(root, named[key], below[key], edit) for key in below if key in named}
    return edit(copy, below)
