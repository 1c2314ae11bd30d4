"""An author's schema in a provider's dialect, with the means to undo what that changes in a value.

The translation may admit more than the author's schema, which alone judges the reply. It admits less in one
way only: an object that declares its properties is closed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from reyn.jsonio import Json, JsonObject
from reyn.models.dialects import Dialect
from reyn.models.wire_form import OMIT, TEXT, Undo, undo_each, undo_fields, undo_tags, undo_text
from reyn.skill.shapes import resolved, type_of, walk

_TYPES = ("object", "array", "string", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_CONDITIONS = (
    *("anyOf", "oneOf", "allOf", "if", "then", "else"),
    *("dependencies", "dependentSchemas", "dependentRequired"),
)
# References are written out in place. Past this many nodes the rest of a schema is sent as free-form.
_NODES = 2000
_ENUM_VALUES = 250


class Translated(NamedTuple):
    schema: JsonObject
    types: frozenset[str]  # the JSON types that the author's schema may admit
    undo: Undo | None = None


class _Place(NamedTuple):
    depth: int
    tagged: bool = False
    refs: tuple[int, ...] = ()  # the targets being written out, to notice recursion

    def inside(self) -> _Place:
        return self._replace(depth=self.depth + 1)


def translate(schema: Json, dialect: Dialect, depth: int = 1) -> Translated:
    """`depth` is the level at which the value sits in the reply."""
    try:
        return _Translator(schema, dialect).node(schema, _Place(depth))
    except RecursionError:
        return translate(True, dialect, depth)


def closed(properties: JsonObject) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def any_of(schemas: Iterable[JsonObject]) -> JsonObject:
    flat = {repr(branch): branch for schema in schemas for branch in schema.get("anyOf", [schema])}
    branches = list(flat.values())
    return branches[0] if len(branches) == 1 else {"anyOf": branches}


_OMITTED = closed({OMIT: {"type": "boolean", "enum": [True]}}) | {"description": "Leaves this property out."}
_AS_TEXT = closed({TEXT: {"type": "string"}}) | {"description": "An object or array, written as JSON text."}


class _Translator:
    def __init__(self, root: Json, dialect: Dialect) -> None:
        self._root, self._dialect, self._nodes = root, dialect, 0
        # Below an inner `$id`, a pointer starts from there.
        self._has_one_base = not any(path and "$id" in part for path, part in walk(root))

    def node(self, schema: Json, place: _Place) -> Translated:
        self._nodes += 1
        schema, place = self._flatten(schema, place)
        if self._nodes > _NODES:
            schema = {"type": schema.get("type", _TYPES)}
        if "const" in schema or schema.get("enum"):
            values = [schema["const"]] if "const" in schema else schema["enum"]
            by_type: dict[str, list[Json]] = {}
            for value in values:
                by_type.setdefault(type_of(value), []).append(value)
            return self._union(lambda at: [self._enum(*pair, at) for pair in by_type.items()], place)
        keyword = "anyOf" if "anyOf" in schema else "oneOf"
        if schema.get(keyword) and not schema.get("properties"):
            rest = {key: value for key, value in schema.items() if key != keyword}
            branches = [{"allOf": [branch, rest]} for branch in schema[keyword]]
            return self._union(lambda at: [self.node(branch, at) for branch in branches], place)
        declared = schema.get("type") or _TYPES
        types = [declared] if isinstance(declared, str) else declared
        return self._union(lambda at: [self._typed(kind, schema, at) for kind in types], place)

    def _flatten(self, schema: Json, place: _Place) -> tuple[JsonObject, _Place]:
        """Folds `$ref` and `allOf` into one schema that admits at least as much."""
        if not isinstance(schema, dict):
            return {}, place
        if "$ref" in schema:
            target = resolved(self._root, schema) if self._has_one_base else None
            # Whether a reference's siblings count depends on the draft.
            if not isinstance(target, dict) or "properties" in schema:
                return {"additionalProperties": True}, place
            self._nodes += 1
            if id(target) in place.refs or self._nodes > _NODES:
                return {"type": target.get("type", _TYPES), "additionalProperties": True}, place
            return self._flatten(target, place._replace(refs=(*place.refs, id(target))))
        if "allOf" not in schema:
            return schema, place
        merged = {key: value for key, value in schema.items() if key != "allOf"}
        refs = place.refs
        for member in schema["allOf"]:
            flat, within = self._flatten(member, place)
            merged, refs = _merge(merged, flat), refs + within.refs[len(place.refs) :]
        return merged, place._replace(refs=refs)

    def _union(self, branches_at: Callable[[_Place], list[Translated]], place: _Place) -> Translated:
        branches = branches_at(place)
        undo = next((branch.undo for branch in branches if branch.undo), None)
        rivals = sum(bool(branch.types & {"object", "array", "string"}) for branch in branches)
        if undo and rivals > 1 and not place.tagged:
            # Tags can be undone without knowing which branch the model took.
            branches, undo = branches_at(place._replace(tagged=True)), undo_tags
        types = frozenset(kind for branch in branches for kind in branch.types)
        return Translated(any_of(branch.schema for branch in branches), types, undo)

    def _enum(self, kind: str, values: list[Json], place: _Place) -> Translated:
        if kind in self._dialect.enum_types and len(values) <= _ENUM_VALUES:
            return Translated({"type": kind, "enum": values}, frozenset({kind}))
        return self._typed(kind, {}, place)

    def _typed(self, kind: str, schema: JsonObject, place: _Place) -> Translated:
        if kind not in ("object", "array"):
            return Translated({"type": kind, **self._constraints(kind, schema)}, frozenset({kind}))
        # The last level is kept for a tag.
        fits = place.depth < self._dialect.depth
        described = fits and (self._object if kind == "object" else self._array)(schema, place)
        return described or self._free_form(kind, place)

    def _free_form(self, kind: str, place: _Place) -> Translated:
        types = frozenset({kind})
        if self._dialect.open_objects:
            # llama.cpp closes an object unless told otherwise.
            return Translated({"type": kind} | ({"additionalProperties": True} if kind == "object" else {}), types)
        if place.tagged:
            return Translated(_AS_TEXT, types, undo_tags)
        return Translated({"type": "string", "description": f"The {kind}, written as JSON text."}, types, undo_text)

    def _array(self, schema: JsonObject, place: _Place) -> Translated | None:
        if not isinstance(schema.get("items"), dict) or "prefixItems" in schema:
            return None
        items = self.node(schema["items"], place.inside())
        wire = {"type": "array", "items": items.schema, **self._constraints("array", schema)}
        undo = items.undo and (undo_tags if place.tagged else undo_each(items.undo))
        return Translated(wire, frozenset({"array"}), undo)

    def _object(self, schema: JsonObject, place: _Place) -> Translated | None:
        declared, required = schema.get("properties", {}), schema.get("required", [])
        extras = schema.get("additionalProperties")
        is_open = extras is not False and (extras is not None or not declared)
        if _declares_elsewhere(schema) or declared.keys() & {OMIT, TEXT}:
            return None
        if is_open and not (self._dialect.open_objects and (declared or extras)):
            return None

        properties: JsonObject = {}
        undos: dict[str, Undo] = {}
        blanks: dict[str, Json] = {}
        for name in dict.fromkeys([*declared, *required]):
            if declared.get(name) is False:
                continue
            child = self.node(declared.get(name), place.inside())
            properties[name] = child.schema
            if child.undo:
                undos[name] = child.undo
            if name not in required and not self._dialect.optional_properties:
                tagged = place.tagged or "null" in child.types
                properties[name] = any_of([child.schema, _OMITTED if tagged else {"type": "null"}])
                blanks[name] = {OMIT: True} if tagged else None
        wire = closed(properties)
        if self._dialect.optional_properties:
            wire["required"] = [name for name in properties if name in required]
        if is_open:
            wire["additionalProperties"] = extras is True or self.node(extras, place.inside()).schema
        undo = (undo_tags if place.tagged else undo_fields(undos, blanks)) if undos or blanks else None
        return Translated(wire, frozenset({"object"}), undo)

    def _constraints(self, kind: str, schema: JsonObject) -> JsonObject:
        dialect = self._dialect
        if kind in ("integer", "number"):
            if kind == "number" and not dialect.float_bounds:
                return {}
            numbers = (int, float) if dialect.float_bounds else (int,)
            return {
                key: schema[key]
                for key in _BOUNDS
                if key in dialect.keywords
                and type(schema.get(key)) in numbers
                and abs(schema[key]) <= dialect.largest_bound
            }
        if kind == "string" and schema.get("format") in dialect.formats:
            return {"format": schema["format"]}
        if kind == "string" and dialect.patterns and dialect.patterns.fullmatch(schema.get("pattern", "")):
            return {"pattern": schema["pattern"]}
        counts = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}.get(kind, ())
        return {
            key: int(schema[key])
            for key in counts
            if key in dialect.keywords and key in schema and schema[key] <= dialect.largest_count
        }


def _merge(first: JsonObject, second: JsonObject) -> JsonObject:
    merged = second | first
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        merged["properties"] = (
            ours | theirs | {name: {"allOf": [ours[name], theirs[name]]} for name in ours.keys() & theirs}
        )
    if "required" in first and "required" in second:
        merged["required"] = [*first["required"], *second["required"]]
    if any(key in first and key in second for key in _CONDITIONS):
        # One of the two is lost, and with it any properties that it declares.
        merged["additionalProperties"] = True
    return merged


def _declares_elsewhere(schema: JsonObject) -> bool:
    """Whether the object may need properties that `properties` and `required` do not name."""
    names = {*schema.get("properties", ()), *schema.get("required", ())}
    if schema.get("patternProperties") or schema.get("unevaluatedProperties"):
        return True
    return schema.get("minProperties", 0) > len(names) or _names_more(schema, names)


def _names_more(schema: Json, names: set[str]) -> bool:
    if isinstance(schema, list):
        return any(_names_more(member, names) for member in schema)
    if not isinstance(schema, dict):
        return isinstance(schema, str) and schema not in names
    if "$ref" in schema or not names.issuperset([*schema.get("properties", ()), *schema.get("required", ())]):
        return True
    return any(
        _names_more(list(schema[key].values()) if key.startswith("depend") else schema[key], names)
        for key in _CONDITIONS
        if key in schema
    )
