"""What is known of a value before a run: a schema, and what steps have written over it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from reyn.errors import suggest
from reyn.jsonio import Json, JsonObject
from reyn.skill import paths, shapes
from reyn.skill.document import Path
from reyn.skill.model import Step
from reyn.skill.schema import Schema

_SURE = ("allOf",)
_POSSIBLE = ("allOf", "anyOf", "oneOf", "then", "else")
_OTHER_KEYS = ("additionalProperties", "unevaluatedProperties", "patternProperties")
_DESCRIBING = {"properties", "required", "$ref", *_POSSIBLE}
_NOUNS = {"array": "a list", "object": "an object", "integer": "an integer", "null": "null"}


class Shape(Struct, frozen=True, eq=False, dict=True):
    """Members are worked out on demand, since a schema may refer to itself."""

    schema: Json = True
    root: Json = True
    written: Mapping[str, Shape] = {}
    each: Shape | None = None  # a list's items, where they are known from elsewhere than the schema
    writer: Step | None = None

    @cached_property
    def facets(self) -> list[JsonObject]:
        """The subschemas that all hold of it."""
        return _parts(self.root, self.schema, _SURE)

    @cached_property
    def _possible(self) -> list[JsonObject]:
        return _parts(self.root, self.schema, _POSSIBLE)

    @cached_property
    def types(self) -> set[str] | None:
        return shapes.types(self.root, self.schema)

    @cached_property
    def fields(self) -> dict[str, Shape]:
        """Each key that it may have."""
        declared: dict[str, list[Json]] = {key: [] for part in self._possible for key in part.get("required", ())}
        for part in self._possible:
            for key, held in part.get("properties", {}).items():
                declared.setdefault(key, []).append(held)
        return {key: self._one_of(held) for key, held in declared.items()} | dict(self.written)

    @cached_property
    def required(self) -> list[str]:
        return list(dict.fromkeys(key for facet in self.facets for key in facet.get("required", ())))

    @cached_property
    def is_listed(self) -> bool:
        """Whether `fields` are all its keys. A model is asked for no others, even where they would pass."""
        parts = self._possible
        branches = (branch for part in parts for branch in (*part.get("anyOf", ()), *part.get("oneOf", ())))
        return (
            any(part.get("properties") or part.get("additionalProperties") is False for part in parts)
            and all(part.get(keyword, False) is False for part in parts for keyword in _OTHER_KEYS)
            and not any(self._is_free_form(branch) for branch in branches)
        )

    @cached_property
    def item(self) -> Shape:
        if any("prefixItems" in part or isinstance(part.get("items"), list) for part in self._possible):
            return UNKNOWN
        return self.each or self._one_of([part["items"] for part in self._possible if "items" in part])

    @cached_property
    def values(self) -> list[Json] | None:
        """All that it can be, where the schema spells that out."""
        spelt = (facet for facet in self.facets if "const" in facet or "enum" in facet)
        return next(([facet["const"]] if "const" in facet else facet["enum"] for facet in spelt), None)

    @property
    def noun(self) -> str:
        return " or ".join(_NOUNS.get(name, f"a {name}") for name in sorted(self.types or ["object"]))

    def may_be(self, type: str) -> bool:
        if self.types is None:
            return type == "object" or not self.is_listed
        return type in self.types or (type in ("integer", "number") and bool(self.types & {"integer", "number"}))

    def member(self, key: str) -> Shape | None:
        """None where there can be no such member."""
        if key.isascii() and key.isdigit() and self.types and "array" in self.types:
            return self.item
        if not self.may_be("object"):
            return None
        return self.fields.get(key, None if self.is_listed else UNKNOWN)

    def at(self, path: Path) -> Shape:
        """Raises Absent where the path cannot exist."""
        shape = self
        for depth, key in enumerate(path):
            if (member := shape.member(str(key))) is None:
                raise Absent(shape, path[:depth], str(key))
            shape = member
        return shape

    def with_value(self, path: Path, value: Shape) -> Shape:
        """As `paths.written`, and it raises the same error."""
        if not path:
            return value
        key = str(path[0])
        if key.isdigit() and self.types and "array" in self.types:
            return list_of(UNKNOWN)
        if not self.may_be("object") and not self.may_be("null"):
            raise paths.PathError(f"the key `{key}` cannot be written into {self.noun}")
        parent = self.member(key) or record({})
        return replace(self, written={**self.written, key: parent.with_value(path[1:], value)})

    def held_to(self, declared: Shape) -> Shape:
        """What is known once it has passed the schema `declared`."""
        if self.schema is True:
            return replace(declared, written=self.written)
        known = self.fields | {
            key: self.fields[key].held_to(field) if key in self.written else self.fields.get(key, field)
            for key, field in declared.fields.items()
        }
        return replace(self, written=known)

    def _one_of(self, schemas: list[Json]) -> Shape:
        if not schemas:
            return UNKNOWN
        return Shape(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}, self.root)

    def _is_free_form(self, branch: Json) -> bool:
        is_bare = branch is True or (isinstance(branch, dict) and not branch.keys() & _DESCRIBING)
        return is_bare and "object" in (shapes.types(self.root, branch) or ["object"])


class Absent(LookupError):
    """`parent`, which stands at `path`, has no `key`."""

    def __init__(self, parent: Shape, path: Path, key: str) -> None:
        self.parent, self.path, self.key = parent, path, key

    @property
    def cure(self) -> str:
        place = f"`{paths.show(self.path)}`"
        if not self.parent.may_be("object"):
            hint = "name an item by its number" if self.parent.may_be("array") else "it has no keys"
            return f"{place} is {self.parent.noun}: {hint}"
        if self.path == ("artifact",):
            return f"an artifact is {{type, data}}: look for `{self.key}` in its `data`"
        keys = ", ".join(list(self.parent.fields)[:30]) or "no keys"
        otherwise = f"{place} has {keys}; use one of those, or add `{self.key}` to the schema or by an earlier step"
        return suggest(self.key, self.parent.fields, otherwise)


def _parts(root: Json, schema: Json, through: tuple[str, ...]) -> list[JsonObject]:
    found: dict[int, JsonObject] = {}
    pending = [schema]
    for each in pending:
        if not isinstance(each, dict) or id(each) in found:
            continue
        if "$ref" in each:
            pending.append(shapes.pointed_at(root, each["$ref"]))
        found[id(each)] = part = {} if "$ref" in each and shapes.ignores_ref_siblings(root) else each
        for held in (part[keyword] for keyword in through if keyword in part):
            pending += held if isinstance(held, list) else [held]
    return list(found.values())


def described(schema: Schema) -> Shape:
    return Shape(schema.raw, schema.raw)


def typed(name: str) -> Shape:
    return Shape({"type": name})


def constant(value: Json) -> Shape:
    return Shape({"const": value})


def record(fields: Mapping[str, Shape]) -> Shape:
    """An object with these keys and no others."""
    return Shape({"type": "object", "additionalProperties": False}, written=fields)


def list_of(item: Shape) -> Shape:
    return Shape({"type": "array"}, each=item)


UNKNOWN = Shape()
TEXT = typed("string")
