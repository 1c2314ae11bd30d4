"""JSON Schemas of the file formats, from the loader's own types, with the other spellings that it reads."""

from __future__ import annotations

import msgspec

from reyn.jsonio import Json, JsonObject
from reyn.proving.formats import SkillTest
from reyn.runtime.settings import Settings
from reyn.skill.formats import ArtifactFormat, PhaseFormat, SkillFormat
from reyn.skill.op_table import KINDS
from reyn.skill.reader import IGNORED_KEYS

FORMATS = {
    "skill": SkillFormat,
    "phase": PhaseFormat,
    "artifact": ArtifactFormat,
    "settings": Settings,
    "test": SkillTest,
}
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def schema_of(name: str) -> JsonObject:
    (root,), types = msgspec.json.schema_components([FORMATS[name]], ref_template="#/definitions/{name}")
    if name == "phase":
        types["PhaseFormat"]["properties"]["allowed_ops"]["items"] = {"enum": list(KINDS)}
        types["PhaseFormat"]["anyOf"] = [{"required": ["input"]}, {"required": ["input_schema"]}]
    definitions = {title: _spellings(each) for title, each in types.items()}
    bare = [{"$ref": _DRAFT_7, "not": {"required": ["schema"]}}] if name == "artifact" else []
    empty = [{"type": "null"}] if name == "settings" else []
    return {"$schema": _DRAFT_7, "anyOf": [root, *bare, *empty], "definitions": definitions}


def _closed(properties: JsonObject) -> JsonObject:
    closing = {"additionalProperties": False, "patternProperties": {IGNORED_KEYS: True}}
    return {"type": ["object", "null"], "properties": properties} | closing


def _spellings(struct: JsonObject) -> JsonObject:
    required = struct.get("required", [])
    properties = {
        key: _value(held, key not in required or key == "graph") for key, held in struct["properties"].items()
    }
    written = struct | _closed(_with_nested(properties)) | {"type": "object"}
    if required == ["path"]:
        return {"anyOf": [written, {"type": "string"}]}
    if "type" in required:  # a step, which may also be written under its type
        inner = written | {"required": [key for key in required if key != "type"]}
        tag = struct["properties"]["type"]["enum"][0]
        beside = {key: properties[key] for key in ("into", "on_error")}
        return {"anyOf": [written, _closed({tag: inner | {"type": ["object", "null"]}} | beside) | {"required": [tag]}]}
    return written


def _with_nested(properties: JsonObject) -> JsonObject:
    """`file.read` may be written as `file: {read: ...}`."""
    groups: dict[str, JsonObject] = {}
    for key, held in properties.items():
        head, dot, rest = key.partition(".")
        if dot:
            groups.setdefault(head, {})[rest] = held
    return properties | {head: _closed(_with_nested(group)) for head, group in groups.items()}


def _value(schema: Json, may_be_empty: bool) -> Json:
    """A list of one may be written as that one, and an optional key may be left empty."""
    schema = {key: held for key, held in schema.items() if key != "discriminator"}
    if "anyOf" in schema:
        schema["anyOf"] = [_value(branch, False) for branch in schema["anyOf"]]
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _value(schema["additionalProperties"], False)
    others = [_value(schema["items"], False)] if "items" in schema else []
    others += [{"type": "null"}] * may_be_empty
    return {"anyOf": [schema, *others]} if others else schema
