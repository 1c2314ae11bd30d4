"""Independent checks of a translated schema: is it in a provider's subset, and can it carry a value."""

import json
import re

import jsonschema_rs

SHAPE = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "description"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
COUNTS = {"minItems", "maxItems"}
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
GRAMMAR = BOUNDS | COUNTS | {"minLength", "maxLength", "pattern", "format"}
# What each provider's documentation lists, beyond SHAPE.
KEYWORDS = {
    "openai": BOUNDS | COUNTS | {"multipleOf", "pattern", "format"},
    "azure": set(),
    "openrouter": set(),
    "anthropic": {"minItems", "pattern", "format"},
    "gemini": COUNTS | {"minimum", "maximum", "format"},
    "ollama": GRAMMAR,
    "llamacpp": GRAMMAR,
    "vllm": GRAMMAR,
}
ALL_REQUIRED = {"openai", "azure", "openrouter"}


def nodes(schema, depth=0):
    depth += schema.get("type") in ("object", "array")
    yield schema, depth
    held = [schema.get("items"), schema.get("additionalProperties")]
    for child in [*schema.get("properties", {}).values(), *schema.get("anyOf", []), *held]:
        if isinstance(child, dict):
            yield from nodes(child, depth)


def assert_in_subset(schema, provider):
    for node, depth in nodes(schema):
        assert set(node) <= SHAPE | KEYWORDS[provider], node
        assert set(node) == {"anyOf"} or isinstance(node["type"], str), node
        assert all(not isinstance(value, dict | list) for value in node.get("enum", []))
        assert not re.search(r"\(\?[=!<]|\\[b1-9]", node.get("pattern", ""))
        kind = node.get("type")
        if provider in ALL_REQUIRED | {"anthropic"}:
            assert kind != "object" or node["additionalProperties"] is False, node
            assert kind != "array" or "items" in node, node
            assert node.get("format", "date") in FORMATS | ({"uri"} if provider == "anthropic" else set())
        if provider in ALL_REQUIRED:
            assert kind != "object" or node["required"] == list(node["properties"]), node
            assert depth <= 10
        if provider == "anthropic":
            assert node.get("minItems", 0) <= 1
        if provider == "gemini":
            assert "enum" not in node or kind in ("string", "number", "integer")
        if provider in ("ollama", "llamacpp"):
            assert kind != "object" or "additionalProperties" in node
            assert kind == "integer" or not BOUNDS & set(node)
            assert re.fullmatch(r"\^.*\$", node.get("pattern", "^$"))
            assert node.get("format") not in ("uri", "email")
        if provider == "vllm":
            assert not ({"pattern", "format"} & set(node) and {"minLength", "maxLength"} & set(node))


def assert_reply_in_subset(schema, provider):
    """The rules for a whole request, as well as those for each node."""
    assert_in_subset(schema, provider)
    every = [node for node, _ in nodes(schema)]
    if provider not in ("ollama", "llamacpp", "vllm"):
        assert schema["type"] == "object"
    if provider in ALL_REQUIRED:
        for node in every:
            objects = [branch["properties"] for branch in node.get("anyOf", []) if "properties" in branch]
            openings = [json.dumps(next(iter(fields.items()))) for fields in objects]
            assert len(set(openings)) == len(openings)
    if provider == "anthropic":
        fields = [(node, name, field) for node in every for name, field in node.get("properties", {}).items()]
        assert sum(name not in node["required"] for node, name, _ in fields) <= 24
        assert sum("anyOf" in node for node in every) <= 16


def fits(schema, value):
    return jsonschema_rs.Draft7Validator(schema, validate_formats=False).is_valid(value)


class NoForm(ValueError):
    pass


def to_wire(value, schema):
    """`value` as a model would write it, going by the wire schema alone. Raises NoForm."""
    for branch in schema.get("anyOf", [schema]):
        try:
            written = _as_branch(value, branch)
        except NoForm:
            continue
        if fits(branch, written):
            return written
    raise NoForm(value)


def _as_branch(value, schema):
    properties = schema.get("properties", {})
    if "JSON text" in schema.get("description", ""):
        if not isinstance(value, dict | list):
            raise NoForm
        return {"$json": json.dumps(value)} if properties else json.dumps(value)
    if "$omit" in properties:
        raise NoForm
    if isinstance(value, list) and "items" in schema:
        return [to_wire(item, schema["items"]) for item in value]
    if not isinstance(value, dict) or schema["type"] != "object":
        return value
    written = {name: to_wire(field, properties[name]) if name in properties else field for name, field in value.items()}
    for name in set(schema.get("required", [])) - set(value):
        branches = properties[name].get("anyOf", [])
        if any("$omit" in branch.get("properties", {}) for branch in branches):
            written[name] = {"$omit": True}
        elif {"type": "null"} in branches:
            written[name] = None
    return written
