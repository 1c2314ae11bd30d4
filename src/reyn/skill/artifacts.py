"""Finds a skill's artifact files, and makes each schema stand alone."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

import jsonschema_rs

from reyn import jsonio
from reyn.errors import Problem, SkillError, suggest
from reyn.jsonio import Json, JsonObject
from reyn.skill import shapes
from reyn.skill.document import Node, parse_yaml
from reyn.skill.formats import ArtifactFormat
from reyn.skill.reader import read
from reyn.skill.schema import Schema

# A mistyped one of these would be ignored, and check nothing.
_CONSTRAINTS = (
    *(
        "type",
        "properties",
        "required",
        "items",
        "enum",
        "const",
        "additionalProperties",
        "pattern",
        "format",
    ),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "multipleOf"),
    *("anyOf", "oneOf", "allOf", "$ref"),
)
_KEYWORDS = {
    *_CONSTRAINTS,
    *("description", "title", "default", "definitions", "$defs", "examples", "$schema", "$id", "$comment"),
    *("minProperties", "maxProperties", "patternProperties", "additionalItems", "unevaluatedProperties"),
    *("exclusiveMinimum", "exclusiveMaximum", "prefixItems", "propertyNames", "minContains", "maxContains"),
}
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_DRAFT_7 = Schema({"$ref": "http://json-schema.org/draft-07/schema#"})

# Takes a folder (`artifacts`), a name, suffixes and the node that asked; gives the file's path and text.
Find = Callable[[str, str, tuple[str, ...], Node], tuple[str, str] | None]


class Artifacts:
    def __init__(self, find: Find, problems: list[Problem]) -> None:
        self._find, self._problems = find, problems
        self._nodes: dict[str, tuple[Node, str]] = {}
        self._schemas: dict[str, Schema] = {}

    def schema(self, node: Node) -> Schema:
        """The schema that `node` names or spells out."""
        return self.named(node.value, node) if isinstance(node.value, str) else self._build(node, None, "")

    def named(self, name: str, asked_by: Node) -> Schema:
        if name not in self._schemas:
            found = self._file(name, asked_by)
            if not found:
                return Schema(True, name)
            self._schemas[name] = self._build(found[0], name, found[1])
        return self._schemas[name]

    def _file(self, name: str, asked_by: Node) -> tuple[Node, str] | None:
        """The schema in an artifact's file, and its description."""
        if name not in self._nodes:
            try:
                found = self._find("artifacts", name, (".yaml", ".yml", ".json"), asked_by)
                if not found:
                    return None
                node = parse_yaml(found[1], found[0], self._problems)
            except SkillError as error:
                self._problems += error.problems
                return None
            description = node.at("description").value
            if node.children.keys() & {"schema", "name"} and not node.children.keys() & {*_CONSTRAINTS}:
                if read(node, ArtifactFormat, self._problems).schema is None:
                    return None
                node = node.at("schema")
            self._nodes[name] = node, description if isinstance(description, str) else ""
        return self._nodes[name]

    def _build(self, node: Node, name: str | None, description: str) -> Schema:
        known = len(self._problems)
        embedded: JsonObject = {}
        raw = self._rebased(node, "#", name, embedded)
        if embedded:
            raw["definitions"] = {**raw.get("definitions", {}), **embedded}
        schema = Schema(raw, name, description)
        if len(self._problems) == known:
            try:
                _ = schema.validator
                return schema
            except (ValueError, jsonschema_rs.ReferencingError) as error:
                place = node.at(*getattr(error, "instance_path", ()))
                cure = "a `$ref` points inside the file or at another artifact file, and a `pattern` is a regex"
                self._problems.append(
                    place.problem(f"the schema is unusable: {getattr(error, 'message', error)}", cure)
                )
        return Schema(True, name)

    def _rebased(self, node: Node, base: str, root_name: str | None, embedded: JsonObject) -> Json:
        """A copy of the schema that can stand at `base`. The files that it points at join `embedded`."""
        if not self._is_schema(node):
            return True
        raw = jsonio.decode(jsonio.encode(node.value))
        parts = list(shapes.walk(raw))
        # Where `$id` sets up addresses of its own, the validator resolves them.
        ids = {posixpath.basename(str(part["$id"])) for _, part in parts if "$id" in part}
        for path, part in parts:
            target, _, pointer = str(part.get("$ref", "")).partition("#")
            if "$ref" not in part or ":" in target or (target and posixpath.basename(target) in ids):
                continue
            if not target:
                if pointer[:1] in ("", "/"):
                    part["$ref"] = base + pointer
                if not ids and pointer[:1] == "/" and shapes.resolved(node.value, {"$ref": f"#{pointer}"}) is None:
                    message = f"the `$ref` `#{pointer}` points at nothing"
                    self._problems.append(node.at(*path, "$ref").problem(message, "define it, or mend the name"))
                continue
            name = re.sub(r"\.(ya?ml|json)$", "", posixpath.basename(unquote(target)))
            key = f"artifact.{name}"
            place = "#" if name == root_name else f"#/definitions/{quote(key)}"
            part["$ref"] = place + re.sub(r"^/schema(?=/|$)", "", pointer)
            if name != root_name and key not in embedded:
                embedded[key] = True
                if found := self._file(name, node.at(*path, "$ref")):
                    embedded[key] = self._rebased(found[0], place, root_name, embedded)
        if base != "#" and isinstance(raw, dict):
            return {key: held for key, held in raw.items() if key not in ("$id", "$schema")}
        return raw

    def _is_schema(self, node: Node) -> bool:
        if not isinstance(node.value, dict | bool):
            message = f"expected a JSON Schema, found {jsonio.brief(node.value)}"
            self._problems.append(node.problem(message, "begin with `type: object`"))
            return False
        problems = [*_mistyped_keywords(node), *_malformed_keywords(node)]
        self._problems += problems
        return not problems


def _mistyped_keywords(node: Node) -> list[Problem]:
    problems = []
    for path, part in shapes.walk(node.value):
        for key in part.keys() - _KEYWORDS:
            import difflib

            lowered = {word.lower(): word for word in _CONSTRAINTS}
            if not key.startswith("x-") and (near := difflib.get_close_matches(key.lower(), lowered, 1, 0.75)):
                cure = f"did you mean `{lowered[near[0]]}`? A keyword of your own starts with `x-`"
                problems.append(node.at(*path, key).problem(f"unknown schema keyword `{key}`", cure))
    return problems


def _malformed_keywords(node: Node) -> list[Problem]:
    declared = node.at("$schema")
    if declared.value is not None and "draft-07" not in str(declared.value):
        return []  # another dialect is checked when its validator is built
    problems = []
    for finding in _DRAFT_7.check(node.value):
        place, keyword = node.at(*finding.path), finding.path[-1] if finding.path else ""
        if keyword == "type" and isinstance(place.value, str):
            problems.append(place.problem(f"unknown type `{place.value}`", suggest(place.value, _TYPES)))
        else:
            cure = (
                "list the keys in the parent's `required: [...]`"
                if keyword == "required"
                else "see JSON Schema Draft 7"
            )
            problems.append(place.problem(f"`{keyword}` is malformed: {finding.message}", cure))
    return problems
