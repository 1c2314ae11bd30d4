"""Schemas in each provider's dialect, and values on their way back."""

import json

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from wire_checks import assert_in_subset, assert_reply_in_subset, fits, to_wire

from reyn.kernel.calls import Menu
from reyn.models.providers import PROVIDERS
from reyn.models.reading import read_reply
from reyn.models.reply_schema import ReplySchema
from reyn.models.translation import translate
from reyn.skill.op_table import OPS

STRING, NUMBER = {"type": "string"}, {"type": "number"}
OPENAI = PROVIDERS["openai"].dialect


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def assert_round_trip(schema, value):
    for name, provider in PROVIDERS.items():
        wire = translate(schema, provider.dialect)
        assert_in_subset(wire.schema, name)
        undo = wire.undo or (lambda same: same)
        assert undo(to_wire(value, wire.schema)) == value, name
        if "$" not in json.dumps(value):
            assert undo(value) == value, "a reply that ignores the translation is read as it stands"


# Strings and keys that look like the wire form, to catch a value that is mistaken for it.
texts = st.sampled_from(["", "a", "null", "{}", "[1]", '{"a": 1}', "{", "日本語"])
names = st.sampled_from(["a", "b", "type", "properties", "$json", "$omit"])
scalars = st.none() | st.booleans() | st.integers(-3, 3) | st.just(1.5) | texts
anything = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
# Each is a schema, with a strategy for values that keep to its declared properties.
LEAVES = [
    (STRING, texts),
    ({"type": "null"}, st.none()),
    ({"type": "boolean"}, st.booleans()),
    ({"type": "integer", "minimum": 0, "exclusiveMaximum": 9, "multipleOf": 2}, st.sampled_from([0, 8])),
    ({"type": "number", "maximum": 1.5}, st.sampled_from([1.5, -1])),
    ({"type": ["string", "null"], "maxLength": 20}, st.none() | texts),
    ({"type": "string", "pattern": "^[a-c]+$"}, st.just("abc")),
    ({"type": "string", "pattern": r"(?=a)\w\b"}, st.just("ba")),
    (
        {"enum": ["a", 1, True, None, {"a": None}, [1]]},
        st.sampled_from(["a", 1, True, None, {"a": None}, [1]]),
    ),
    ({"const": "{}"}, st.just("{}")),
    (True, anything),
    ({"not": STRING}, st.none() | st.just({"a": None})),
    ({"type": "object"}, st.dictionaries(names, anything, max_size=2)),
    ({"type": "object", "additionalProperties": STRING}, st.dictionaries(names, texts, max_size=2)),
    (record(a=STRING) | {"additionalProperties": True}, st.just({"b": None})),
    (record(a=STRING) | {"patternProperties": {"^b": NUMBER}}, st.just({"b": 1})),
    ({"type": "array"}, st.lists(anything, max_size=2)),
    ({"type": "array", "items": [STRING, NUMBER]}, st.just(["{}", 1, None])),
    ({"$ref": "#/definitions/tree"}, st.sampled_from([{}, {"note": None, "kids": [{"kids": [{}]}]}])),
]
TREE = record(note={"type": ["string", "null"]}, kids={"type": "array", "items": {"$ref": "#/definitions/tree"}})


@st.composite
def objects(draw, inner):
    fields = draw(st.dictionaries(names, inner, min_size=1, max_size=3))
    required = [name for name in fields if draw(st.booleans())]
    values = st.fixed_dictionaries(
        {name: fields[name][1] for name in required},
        optional={name: pair[1] for name, pair in fields.items() if name not in required},
    )
    if draw(st.booleans()):
        return record(required) | {"properties": {name: pair[0] for name, pair in fields.items()}}, values
    members = [{"properties": {name: pair[0]}} for name, pair in fields.items()]
    return {"type": "object", "required": required, "allOf": members}, values


def compounds(inner):
    arrays = inner.map(lambda pair: ({"type": "array", "items": pair[0]}, st.lists(pair[1], max_size=2)))
    unions = st.tuples(st.sampled_from(["anyOf", "oneOf"]), inner, inner).map(
        lambda drawn: ({drawn[0]: [drawn[1][0], drawn[2][0]]}, drawn[1][1] | drawn[2][1])
    )
    return objects(inner) | arrays | unions


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(objects(st.recursive(st.sampled_from(LEAVES), compounds, max_leaves=6)), st.data())
def test_no_valid_value_is_lost(pair, data):
    schema, value = pair[0] | {"definitions": {"tree": TREE}}, data.draw(pair[1])
    assume(fits(schema, value))
    assert_round_trip(schema, value)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (record(a={"type": ["string", "null"]}), {}),
        (record(a={"type": ["string", "null"]}), {"a": None}),
        ({"anyOf": [record(a=STRING), record(["a"], a={"type": "null"})]}, {}),
        ({"anyOf": [record(a=STRING), record(["a"], a={"type": "null"})]}, {"a": None}),
        ({"type": ["object", "string"]}, "{}"),
        (record(["b"], a=STRING), {"b": [1]}),
        (record(a=STRING) | {"if": {"required": ["a"]}, "then": record(["b"], b=NUMBER)}, {"a": "", "b": 1}),
        (record(a=STRING) | {"dependencies": {"a": ["b"]}}, {"a": "", "b": 1}),
        (record(a=STRING) | {"oneOf": [record(["b"], b=NUMBER), record(["c"], c=NUMBER)]}, {"c": 1}),
        (record(a=False, b=STRING), {"b": ""}),
        (record(a={"$ref": "#"}), {"a": {"a": {}}}),
    ],
)
def test_awkward_schemas(schema, value):
    assert fits(schema, value)
    assert_round_trip(schema, value)


def test_what_lies_too_deep_is_free_form():
    schema, value = record(a=STRING), {}
    for _ in range(40):
        schema, value = record(a=schema), {"a": value}
    assert_round_trip(schema, value)


@pytest.mark.parametrize("keyword", ["properties", "allOf", "anyOf"])
def test_references_that_multiply_stay_small(keyword):
    definitions = {"300": STRING}
    for level in range(300):
        inner = {"$ref": f"#/definitions/{level + 1}"}
        definitions[str(level)] = {keyword: dict.fromkeys("abcd", inner) if keyword == "properties" else [inner] * 4}
    wire = translate({"$ref": "#/definitions/0", "definitions": definitions}, OPENAI)
    assert len(json.dumps(wire.schema)) < 500_000


def test_the_plain_forms():
    wire = translate(record(["extra"], note=STRING, extra={"type": "object"}), OPENAI)
    assert wire.undo({"note": None, "extra": '{"a": null}'}) == {"extra": {"a": None}}
    assert wire.undo({"extra": None}) == {"extra": None}, "a wrong null is left for the check to find"
    with pytest.raises(ValueError, match="twice"):
        wire.undo({"extra": '{"a": 1, "a": 2}'})


def test_constraints_are_kept_where_they_can_be():
    schema = record(["n", "code"], n={"type": "integer", "maximum": 5}, code=STRING | {"pattern": r"^\d{3}$"})
    wire = translate(schema, OPENAI).schema
    assert fits(wire, {"n": 5, "code": "123"})
    for wrong in [{"n": 6}, {"code": "12"}, {"other": 1}]:
        assert not fits(wire, {"n": 5, "code": "123"} | wrong)


ROUTES = [
    ("review", "transition", "draft", record(a=STRING)),
    ("end", "finish", "result", {"type": "object"}),
]
FIELDS = ("next_phase", "control_type", "schema_name", "artifact_schema")
MENU = Menu([dict(zip(FIELDS, route, strict=True)) for route in ROUTES], [op.schema.raw for op in OPS])


def decide(type, decision, next_phase, artifact):
    control = {"type": type, "decision": decision, "next_phase": next_phase}
    return {"control": control | {"confidence": 1, "reason": {"summary": "s"}}, "artifact": artifact}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_legal_reply_has_a_wire_form(provider):
    schema = ReplySchema(MENU, PROVIDERS[provider].dialect)
    wire = json.loads(schema.encoded)
    assert_reply_in_subset(wire, provider)
    abort = decide("abort", "abort", None, None)
    for reply in [
        decide("transition", "continue", "review", {"type": "draft", "data": {}}) | {"control_ir": []},
        decide("finish", "finish", None, {"type": "result", "data": {"x": None}}) | {"control_ir": []},
        abort if "anyOf" in wire else abort | {"control_ir": []},
        {"control": None, "artifact": None, "control_ir": [op.example for op in OPS]},
    ]:
        assert schema.undo(to_wire(reply, wire)) == reply


def test_a_root_union_ties_each_route_to_its_artifact():
    wire = json.loads(ReplySchema(Menu(MENU.candidates, []), PROVIDERS["llamacpp"].dialect).encoded)
    assert fits(wire, decide("finish", "finish", None, {"type": "result", "data": {}}))
    assert not fits(wire, decide("finish", "finish", None, {"type": "draft", "data": {}}))


@pytest.mark.parametrize(
    "reply",
    [
        {},
        {"artifact": []},
        {"artifact": {"type": [], "data": 1}},
        {"control_ir": [1, {"kind": {}}]},
        {"control_ir": 1},
    ],
)
def test_a_malformed_reply_is_left_for_the_check(reply):
    assert ReplySchema(MENU, OPENAI).undo(reply) == reply


@pytest.mark.parametrize(
    "shape",
    [
        "%s",
        "\ufeff %s\n",
        "```json\n%s\n```",
        "I filled in {name} [as asked]:\n```\n%s\n```\nThat is all.",
        '<think>perhaps {"a": 1}</think>%s',
    ],
)
def test_a_wrapped_reply_is_found(shape):
    reply = {"text": '``` {"a": 1} <think></think>'}
    assert read_reply(shape % json.dumps(reply)) == reply


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "empty"),
        ("Let us move on.", "no JSON object"),
        ('<think>{"a": 1}', "never closed"),
        ('[{"a": 1}]', "array"),
        ('{"a": 1}\n{"a": 2}', "more than one"),
        ('{"a": NaN}', "NaN"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"a": 1,}', "not valid JSON"),
        ('{control: {"a": 1}', "not valid JSON"),
        ('{"a": {"b": 1}}, "c": 2}', "closing brace"),
        ('{"a": "\\ud800"}', "Unicode"),
    ],
)
def test_nothing_is_repaired(text, reason):
    with pytest.raises(ValueError, match=reason):
        read_reply(text)
