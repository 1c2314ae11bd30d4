"""Steps before and after a phase."""

import json
import random
import threading

import pytest
from support import NOTE, OBJECT, calls, echoes, ends, gives_up, moves

pytestmark = pytest.mark.both_hosts

CODE = """\
def seven(artifact): return 7
def same(value): return value
def kind(artifact): return artifact["type"]
def count(artifact): return {"count": 3}
def pair(artifact): return {"left": 1, "right": "r"}
def wreck(artifact): artifact["data"].clear(); return True
def fail(artifact): raise KeyError("out of flour")
def halve(item): return 10 // item
def wide(item): return "x" * (12 << 20)
"""
INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def record(closed=False, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return schema | ({"additionalProperties": False} if closed else {})


def each(over, apply, into=None, **fields):
    return {"type": "iterate", "over": over, "apply": apply} | ({"into": into} if into else {}) | fields


def sub(into=None, **fields):
    return {"type": "run_skill", "skill": "inner"} | ({"into": into} if into else {}) | fields


def before(app, *steps, data, schema=OBJECT):
    phases = {"only": {"input": "given", "preprocessor": steps}}
    app.skill(phases=phases, final_output="thing", schemas={"given": schema}, code=CODE)
    app.llm.always(echoes)
    return app.run(input=data)


def after(app, *steps, data, schema=OBJECT):
    post = {"output_schema": schema, "steps": steps}
    app.skill(phases={"only": {"input": "thing"}}, final_output="thing", postprocessor=post, code=CODE)
    app.llm.always(echoes)
    return app.run(input=data)


either = pytest.mark.parametrize("place", [before, after])


@either
def test_results_land_where_paths_say(app, place):
    done = place(
        app,
        calls("seven", "data.a.b"),
        {"python": {"module": "./code.py", "function": "seven", "output_schema": INTEGER}, "into": "a.c"},
        calls("seven", "old"),
        calls("seven", "list.1"),
        calls("seven", "data.data"),
        calls("pair"),
        calls("wreck", "wrecked"),
        each("list", calls("same"), "copy"),
        data={"old": "x", "list": [0, 0]},
    )
    landed = {"a": {"b": 7, "c": 7}, "old": 7, "list": [0, 7], "data": 7, "left": 1, "right": "r", "wrecked": True}
    assert done.data == landed | {"copy": [0, 7]}


@either
def test_only_a_schema_unwraps_a_result(app, place):
    done = place(
        app,
        calls("count", "own.count", output_schema=record(count=INTEGER)),
        calls("count", "wider.count", output_schema=record(count=INTEGER, more=INTEGER)),
        calls("count", "received.count"),
        calls("count", "open.count"),
        calls("count", "whole.count"),
        calls("count", "unknown.count"),
        data={},
        schema=record(
            received=record(count=INTEGER), open={"additionalProperties": INTEGER}, whole=record(count=OBJECT)
        ),
    )
    flat, kept = {"count": 3}, {"count": {"count": 3}}
    assert done.data == {"own": flat, "received": flat, "open": flat, "wider": kept, "whole": kept, "unknown": kept}


@either
def test_skip_writes_nothing_and_empty_writes_what_is_known(app, place):
    app.skill("inner")
    empty = {"on_error": "empty"}
    done = place(
        app,
        calls("fail", "kept", on_error="skip"),
        calls("fail", "no.parent", on_error="skip"),
        calls("seven", "kept.inside", on_error="skip"),
        calls("fail", "unknown", **empty),
        calls("fail", "number", output_schema=INTEGER, **empty),
        calls("seven", "text", output_schema=STRING, **empty),
        calls("fail", "tags", output_schema=record(tags={"type": "array"}), **empty),
        sub("object", input="${artifact.absent}", **empty),
        each("kept", calls("same"), "list", **empty),
        {"type": "validate", "schema": False, "on_error": "skip"},
        data={"kept": "mine"},
    )
    assert done.data == {
        "kept": "mine",
        "unknown": None,
        "number": None,
        "text": "",
        "tags": [],
        "object": {},
        "list": [],
    }
    assert len(app.events("step_failed")) == 10


@pytest.mark.parametrize(
    "step, words",
    [
        (calls("fail", "x"), ["only.md:", "code.fail", "out of flour"]),
        (calls("seven"), ["needs an `into`"]),
        (calls("seven", "xs.key", on_error="empty"), ["only.md:", "cannot be written"]),
        ({"type": "validate", "schema": record(required=["title"])}, ["title"]),
        (each("xs", {"type": "validate", "schema": {"minimum": 1}}), ["item 1", "minimum"]),
        (each("xz", calls("same"), "ys"), ["nothing at `data.xz`"]),
        (each("xs", calls("wide"), "ys", max_parallel=1), ["32 MiB"]),
    ],
)
def test_a_failed_step_aborts_before_the_model_is_called(app, llm, step, words):
    before(app, step, data={"xs": [1, 0, 2, 3]}).exits(1, *words)
    assert (llm.requests, app.summary()["status"]) == ([], "aborted")


@either
def test_a_failed_check_applies_the_writers_policy(app, place):
    done = place(
        app,
        calls("seven", "kept", on_error="skip"),
        calls("seven", "emptied", on_error="empty"),
        calls("seven", "made.a", on_error="skip"),
        calls("seven", "deep.er.a", on_error="skip"),
        calls("pair", on_error="skip"),
        each("xs", calls("same"), "fewer", on_error="skip"),
        each("xs", calls("same"), "holed", on_error="empty"),
        data={"kept": "mine", "xs": [1, "two", 3]},
        schema=record(
            kept=STRING,
            emptied=STRING,
            made=record(required=["a", "b"]),
            deep=record(er=record(a=STRING)),
            right=INTEGER,
            fewer={"items": INTEGER},
            holed={"items": {"type": ["integer", "null"]}},
        ),
    )
    assert done.data == {"kept": "mine", "xs": [1, "two", 3], "emptied": "", "fewer": [1, 3], "holed": [1, None, 3]}


def test_a_closed_output_schema_sheds_a_skippable_key(app):
    assert after(app, calls("seven", "extra", on_error="skip"), data={}, schema=record(closed=True)).data == {}


@pytest.mark.parametrize("policy", ["fail", "skip", "empty"])
def test_no_policy_lets_a_wrong_result_out(app, policy):
    schema = record(required=["n"], n={"type": "integer", "maximum": 5})
    assert after(app, calls("seven", "n", on_error=policy), data={}, schema=schema).exits(1, "does not fit").out == ""


def test_keys_that_steps_write_are_neither_required_nor_refused(app):
    stats = record(closed=True, required=["n"], n=INTEGER)
    schema = record(closed=True, required=["stats", "left"], stats={"$ref": "#/definitions/stats"}, left=INTEGER)
    steps = calls("seven", "stats.n"), calls("seven", "stats.m"), calls("pair", output_schema=record(left=INTEGER))
    done = before(app, *steps, data={}, schema=schema | {"definitions": {"stats": stats}})
    assert done.data == {"stats": {"n": 7, "m": 7}, "left": 1, "right": "r"}


def test_a_later_dialect_keeps_the_keywords_beside_a_ref(app):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": "#/$defs/base", "required": ["who"]}
    schema["$defs"] = {"base": record(required=["n"])}
    before(app, calls("seven", "n"), data={}, schema=schema).exits(2, '"who"')
    assert before(app, calls("seven", "n"), data={"who": 1}, schema=schema).data == {"who": 1, "n": 7}


def test_into_data_replaces_the_payload_and_its_schema(app):
    done = before(app, calls("pair", "data"), calls("kind", "was"), data={"text": "x"}, schema=NOTE)
    assert done.data == {"left": 1, "right": "r", "was": "given"}


def test_a_preprocessor_runs_once_a_visit_and_is_as_lenient_as_the_reply(app, llm):
    phases = {"a": {}, "b": {"input": "team", "preprocessor": [calls("seven", "n")]}}
    app.skill(phases=phases, graph={"a": "b"}, schemas={"team": record(lead=record(required=["name"]))}, code=CODE)
    llm.will(moves("b", {"lead": {}}, type="team"), "no JSON", ends())
    app.run().ok()
    assert llm.frames[2]["input_artifact"]["data"] == {"lead": {}, "n": 7}
    assert len(app.events("step_completed")) == 1


def test_the_postprocessor_is_never_lenient(app, llm):
    app.skill(postprocessor={"output_schema": "note"}, schemas={"note": record(lead=record(required=["name"]))})
    llm.will(ends({"lead": {}}))
    app.run().exits(1, "data.lead", '"name"')


@pytest.mark.parametrize(
    "post, type",
    [
        ({"output_schema": "thing", "output_name": "label"}, "thing"),
        ({"output_schema": OBJECT, "output_name": "label"}, "note"),
        ({"output_schema": OBJECT, "steps": [{"validate": {"schema": "note"}}]}, "main_post"),
    ],
)
def test_the_type_of_the_result(app, llm, post, type):
    app.skill(postprocessor=post)
    llm.will(ends())
    assert app.run().json == {"type": type, "data": {"text": "ok"}}
    ids = [event["op_invocation_id"] for event in app.events("step_completed")]
    assert ids == (["__post__.0"] if "steps" in post else [])


def test_references_keep_types_and_never_expand_data(app):
    app.skill("inner", phases={"only": {"input": "thing"}}, final_output="thing")
    data = {"n": 2, "rows": [{"id": None}], "trap": "${artifact.n}"}
    template = {"n": "${artifact.data.n}", "said": "${artifact.n} of ${artifact.rows}", "trap": ["${artifact.trap}"]}
    done = after(
        app,
        sub("whole"),
        sub("built", input=template | {"literal": "$${artifact.n} costs $5"}),
        each("rows", sub(input={"at": "${index}", "id": "${item.id}", "n": "${artifact.n}"}), "rows_built"),
        each("rows", sub(), "rows_whole"),
        data=data,
    )
    assert done.data == data | {
        "whole": data,
        "built": {"n": 2, "said": '2 of [{"id":null}]', "trap": ["${artifact.n}"], "literal": "${artifact.n} costs $5"},
        "rows_built": [{"at": 0, "id": None, "n": 2}],
        "rows_whole": data["rows"],
    }


def test_iterate_gives_the_same_at_any_width(app):
    chance = random.Random(11)
    lists = {f"xs{n}": [chance.randrange(3) for _ in range(n)] for n in (0, 1, 9)}
    steps, expected = [], dict(lists)
    for name, items in lists.items():
        for width in (1, 4):
            for policy in ("skip", "empty"):
                into = f"{name}_{width}_{policy}"
                steps.append(each(name, calls("halve"), into, max_parallel=width, on_error=policy))
                expected[into] = [10 // item if item else None for item in items if item or policy == "empty"]
    nested = each("grid", each("_iter.item", calls("halve"), on_error="skip"), "grid")
    assert after(app, *steps, nested, data=lists | {"grid": [[5, 0], []]}).data == expected | {"grid": [[2], []]}


def test_items_run_together_and_the_first_by_index_names_the_failure(app, llm):
    app.skill("inner", ops=["ask_user"])
    app.skill(phases={"only": {"input": "thing", "preprocessor": [each("xs", sub(), "ys")]}})
    together = threading.Barrier(3, timeout=30)

    def answer(frame):
        together.wait()
        text = frame["input_artifact"]["data"]["text"]
        return ends() if text == "fine" else gives_up(text)

    llm.always(answer)
    app.run(input={"xs": ["fine", "burnt", "raw"]}).exits(1, "item 1", "burnt")
    assert [frame["available_control_ops"] for frame in llm.frames] == [[]] * 3


def test_no_policy_swallows_a_pause(app, llm):
    app.skill("inner", graph={"only": ["only", "end"]})
    app.skill(post=[each("xs", sub(), "ys", on_error="skip")])
    llm.will(ends({"text": "", "xs": ["a"]}), moves("only", {"text": "b"}, type="user_message"), ends())
    app.run("--max-phase-visits", "1").exits(3)
    assert app.resume("--max-phase-visits", "2").data["ys"] == [{"text": "ok"}]


def test_validate_and_lint_plan_give_findings(app):
    phases = [{"name": "a", "input_artifact": "user_message"}, {"name": "b", "input_artifact": "draft"}]
    sound = {"entry_phase": "a", "phases": phases, "transitions": [{"from": "a", "to": ["b", "end"]}]}
    sound |= {"artifacts": [{"name": "draft"}], "final_output": {"name": "draft"}}
    plans = [
        sound,
        sound | {"transitions": [{"from": "a", "to": ["a", "b"]}]},
        sound | {"transitions": [{"from": "a", "to": ["c"]}]},
        sound | {"artifacts": []},
        sound | {"phases": 3},
    ]
    validate = {"type": "validate", "schema": {"items": record(phases={"type": "array"})}, "target": "plans"}
    data = after(
        app, each("plans", {"type": "lint_plan"}, "lint"), validate | {"into": "found"}, data={"plans": plans}
    ).data
    assert data["lint"] == [
        [],
        ["the phases form a cycle: a -> a"],
        ["a transition names the unknown phase `c`", "the phase `b` is unreachable from `a`"],
        ["the artifact `draft` is used but not declared"],
        ['plan.phases: 3 is not of type "array"'],
    ]
    assert data["found"] == [{"path": "4.phases", "message": '3 is not of type "array"'}]


def test_a_skill_that_calls_itself_meets_the_depth_limit(app, llm):
    app.skill(phases={"only": {"preprocessor": [{"type": "run_skill", "skill": "main", "into": "x"}]}})
    app.run().exits(1, "16 levels")
    assert llm.requests == []


def test_too_many_items_are_refused_before_any_runs(app):
    app.skill(phases={"only": {"input": "thing", "preprocessor": [each("xs", calls("fail"), "ys")]}}, code=CODE)
    app.reyn("run", "main", stdin=json.dumps({"xs": [0] * 100_001})).exits(1, "limit of 100,000")
