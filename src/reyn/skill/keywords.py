"""Mistakes in the keywords of an author's JSON Schema."""

from __future__ import annotations

import re
from functools import cache

from reyn import jsonio
from reyn.errors import Problem, suggest
from reyn.jsonio import Json
from reyn.skill import shapes
from reyn.skill.document import Node
from reyn.skill.reader import IGNORED_KEYS
from reyn.skill.schema import Schema

# A mistyped one of these would be ignored, and check nothing.
CONSTRAINTS = {
    *("type", "properties", "required", "items", "enum", "const", "additionalProperties", "pattern", "format"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "multipleOf"),
    *("anyOf", "oneOf", "allOf", "$ref"),
}
_KEYWORDS = {
    *CONSTRAINTS,
    *("description", "title", "default", "definitions", "$defs", "examples", "$schema", "$id", "$comment"),
    *("minProperties", "maxProperties", "patternProperties", "additionalItems", "unevaluatedProperties"),
    *("exclusiveMinimum", "exclusiveMaximum", "prefixItems", "propertyNames", "minContains", "maxContains"),
    *("if", "then", "else", "not", "contains", "dependencies", "dependentSchemas", "dependentRequired"),
    *("unevaluatedItems", "contentSchema", "example"),
}
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_DIALECTS = {
    "draft-04": "http://json-schema.org/draft-04/schema#",
    "draft-06": "http://json-schema.org/draft-06/schema#",
    "draft-07": DRAFT_7,
    "2019-09": "https://json-schema.org/draft/2019-09/schema",
    "2020-12": "https://json-schema.org/draft/2020-12/schema",
    "json-schema.org/schema": "https://json-schema.org/draft/2020-12/schema",
}


def dialect(schema: Json) -> str | None:
    """The address of its meta-schema; None where `$schema` names none."""
    declared = str(shapes.member(schema, "$schema", DRAFT_7))
    return next((address for name, address in _DIALECTS.items() if name in declared), None)


def mistakes(node: Node) -> list[Problem]:
    if not isinstance(node.value, dict | bool):
        return [node.problem(f"expected a JSON Schema, found {jsonio.brief(node.value)}", "begin with `type: object`")]
    return [*_unknown_keywords(node), *_malformed_keywords(node)]


def _unknown_keywords(node: Node) -> list[Problem]:
    """JSON Schema ignores what it does not know, so only those keys are faults that were surely meant to check."""
    problems, parts = [], list(shapes.walk(node.value))
    pointed_into = {name for _, part in parts for name in str(part.get("$ref")).split("/")}
    for path, part in parts:
        for key in part.keys() - _KEYWORDS - pointed_into:
            if part[key] is None and part.keys() & {"description", "title"}:
                message = f"`{key}` is read as a key, since a comma inside `{{…}}` ends the text before it"
                problems.append(node.at(*path, key).problem(message, "put the whole text in quotes"))
            elif not re.match(IGNORED_KEYS, key) and (cure := _cure(key, part[key])):
                cure += " A keyword of your own starts with `x-`"
                problems.append(node.at(*path, key).problem(f"unknown schema keyword `{key}`", cure))
    return problems


def _cure(key: str, value: Json) -> str | None:
    import difflib

    lowered = {word.lower(): word for word in (*CONSTRAINTS, *(["schema"] if isinstance(value, dict) else []))}
    if key != "schema" and (near := difflib.get_close_matches(key.lower(), lowered, 1, 0.75)):
        return f"did you mean `{lowered[near[0]]}`?"
    if shapes.member(value, "type") in _TYPES:
        return "if it is a field, move it under `properties:`."
    return None


@cache
def _meta_schema(address: str) -> Schema:
    return Schema({"$schema": address, "$ref": address})


def _malformed_keywords(node: Node) -> list[Problem]:
    if not (address := dialect(node.value)):
        declared = node.at("$schema")
        return [
            declared.problem(f"unknown dialect {jsonio.brief(declared.value)}", f"write `{DRAFT_7}`, or a later one")
        ]
    problems = []
    for finding in _meta_schema(address).check(node.value):
        place, keyword = node.at(*finding.path), finding.path[-1] if finding.path else ""
        is_field = finding.path[-2:-1] == ("properties",)
        if is_field:
            cure = f"give the field a schema, as in `{keyword}: {{type: string}}`, or check its indentation"
        elif keyword == "type" and isinstance(place.value, str):
            problems.append(place.problem(f"unknown type `{place.value}`", suggest(place.value, _TYPES)))
            continue
        elif keyword == "type":
            cure = f'choose from: {", ".join(_TYPES[:-1])}, "null" (in quotes)'
        elif keyword == "required":
            cure = "list the keys in the object's own `required: [...]`"
        else:
            cure = "give it a value that JSON Schema allows there; numbers take no quotes"
        problems.append(place.problem(f"`{keyword}` is malformed: {finding.message}", cure))
    return problems
