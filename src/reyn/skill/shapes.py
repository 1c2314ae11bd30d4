"""What a JSON Schema says about a place in the data, and edits to it for the keys that steps write."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
        if not isinstance(ref := schema["$ref"], str) or not (ref == "#" or ref.startswith("#/")):
            return None
        schema = root
        for part in unquote(ref).split("/")[1:]:
            schema = member(schema, part.replace("~1", "/").replace("~0", "~"))
    return None


def member(value: Json, key: str, otherwise: Json = None) -> Json:
    if isinstance(value, list) and key.isascii() and key.isdigit() and int(key) < len(value):
        return value[int(key)]
    return value.get(key, otherwise) if isinstance(value, dict) else otherwise


def _facets(root: Json, schema: Json, hops: int = _MAX_HOPS) -> Iterator[JsonObject]:
    """The schema and the members of its `allOf`: all of them hold at once."""
    if hops and isinstance(schema := resolved(root, schema), dict):
        yield schema
        for part in schema.get("allOf", ()):
            yield from _facets(root, part, hops - 1)


def properties(root: Json, schema: Json) -> JsonObject:
    """The keys that the schema names, each with its own schema."""
    found: JsonObject = {}
    for facet in _facets(root, schema):
        found = dict.fromkeys(facet.get("required", ()), True) | found | facet.get("properties", {})
    return found


def at(root: Json, path: Path) -> Json:
    schema = root
    for key in path:
        schema = properties(root, schema).get(key) if isinstance(key, str) else None
    return schema


def types(root: Json, schema: Json, hops: int = _MAX_HOPS) -> set[str] | None:
    """The JSON types that the schema admits; None where it does not say."""
    for facet in _facets(root, schema, hops):
        if "type" in facet:
            return {facet["type"]} if isinstance(facet["type"], str) else set(facet["type"])
        if "const" in facet or "enum" in facet:
            return set(map(type_of, facet["enum"] if "enum" in facet else [facet["const"]]))
        branches = [types(root, each, hops // 2) for each in facet.get("anyOf") or facet.get("oneOf") or ()]
        if branches and all(branches):
            return {name for branch in branches for name in branch or ()}
    return None


def not_requiring(root: Json, path: Path) -> Json:
    """The schema with the key at `path` optional, and each parent too that is needed for that key alone."""

    def edit(schema: JsonObject, key: str, child: Json, is_last: bool) -> JsonObject:
        if key in schema.get("required", ()) and (is_last or not any(f.get("required") for f in _facets(root, child))):
            return {**schema, "required": [name for name in schema["required"] if name != key]}
        return schema

    return _along(root, root, path, edit)


def admitting(root: Json, path: Path) -> Json:
    """The schema with room for a key at `path`, even where it is closed."""

    def edit(schema: JsonObject, key: str, child: Json, is_last: bool) -> JsonObject:
        if child is None and schema.get("additionalProperties", schema.get("unevaluatedProperties", True)) is not True:
            return {**schema, "properties": {**schema.get("properties", {}), key: True}}
        return schema

    return _along(root, root, path, edit)


def _along(
    root: Json,
    schema: Json,
    path: Path,
    edit: Callable[[JsonObject, str, Json, bool], JsonObject],
    hops: int = _MAX_HOPS,
) -> Json:
    """A copy in which `edit` has seen each object on the way to `path`, the innermost first."""
    target = resolved(root, schema)
    if not path or not hops or not isinstance(target, dict):
        return schema
    # A `$ref` is written out, so that other uses of its target stay as they are.
    copy = {
        **{name: held for name, held in schema.items() if name in ("definitions", "$defs", "$schema")},
        **target,
    }
    key = str(path[0])
    for keyword in ("allOf", "anyOf"):
        if keyword in copy:
            copy[keyword] = [_along(root, part, path, edit, hops // 2) for part in copy[keyword]]
    child = copy.get("properties", {}).get(key)
    if child is not None:
        child = _along(root, child, path[1:], edit)
        copy["properties"] = {**copy["properties"], key: child}
    return edit(copy, key, child, len(path) == 1)
