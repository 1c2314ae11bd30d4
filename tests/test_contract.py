"""What a model is told, and which of its replies are accepted."""

import json
import random

import pytest
from support import NOTE, acts, ends, file, gives_up, moves

pytestmark = pytest.mark.both_hosts

AGAIN = moves("loop", {"text": "again"})


def looping(app, schema=NOTE, **keys):
    """A phase that can come back to itself, so that one run meets many replies."""
    phases = {"start": {}, "loop": {"input": "note"}}
    app.skill(phases=phases, graph={"start": "loop", "loop": ["loop", "end"]}, schemas={"note": schema}, **keys)


def with_control(reply, **fields):
    return reply | {"control": reply["control"] | fields}


def verdicts(app, llm, replies, *flags, good=AGAIN):
    """For each reply its findings as one text, or None where it was accepted."""
    pending, found, visits = list(replies), [], []

    def answer(frame):
        is_retry = frame["execution"] in visits
        visits.append(frame["execution"])
        if is_retry:
            found[-1] = llm.requests[-1]["messages"][-1]["content"]
        if is_retry or frame["current_phase"] == "start":
            return good
        if not pending:
            return ends(good["artifact"]["data"])
        found.append(None)
        return pending.pop(0)

    llm.always(answer)
    app.run("--max-phase-visits", "0", *flags).ok()
    return found


def test_the_frame_follows_the_run(app, llm):
    app.skill(
        phases={
            "plan": {"role": "planner"},
            "cook": {"input": "note | thing", "description": "When there\nis a plan."},
        },
        graph={"plan": ["cook"], "cook": ["plan", "end"]},
        finish_criteria="It tastes good",
        final_output_description="The dish.",
    )
    to_plan = moves("plan", {"text": "もう一度"}, type="user_message")
    llm.will(moves("cook", {"text": "first-plan"}), to_plan, moves("cook", {"n": 1}, type="thing"), ends())
    assert app.run("--output-language", "fr").json == {"type": "note", "data": {"text": "ok"}}

    first = llm.frames[0]
    route = {"next_phase": "cook", "control_type": "transition", "description": "When there is a plan."}
    assert first == {
        "current_phase": "plan",
        "current_phase_role": "planner",
        "instructions": "Handle plan.",
        "input_artifact": {"type": "user_message", "data": {"text": "hi"}},
        "execution": {"path": [], "current_visit": 1, "total_steps": 1},
        "candidate_outputs": [
            route | {"schema_name": "note", "artifact_schema": NOTE},
            route | {"schema_name": "thing", "artifact_schema": {"type": "object"}},
        ],
        "finish_criteria": ["It tastes good"],
        "constraints": {"max_phase_visits": 25},
        "available_control_ops": [],
        "output_language": "fr",
    }
    assert list(first)[-2:] == ["input_artifact", "execution"]
    last = llm.frames[3]
    assert last["execution"] == {"path": ["plan", "cook", "plan"], "current_visit": 2, "total_steps": 4}
    assert (last["current_phase_role"], last["input_artifact"]) == (None, {"type": "thing", "data": {"n": 1}})
    assert last["candidate_outputs"][-1]["description"] == "The dish."
    assert "もう一度" in llm.requests[2]["messages"][1]["content"]
    assert "first-plan" not in json.dumps(llm.requests[3])
    assert [event["next_phase"] for event in app.events("phase_completed")] == ["cook", "plan", "cook", None]


def test_the_path_keeps_the_latest_hundred_visits(app, llm):
    looping(app)
    llm.will(*[AGAIN] * 104, ends())
    app.run("--max-phase-visits", "0").ok()
    assert llm.frames[-1]["execution"] == {"path": ["loop"] * 100, "current_visit": 104, "total_steps": 105}


def test_the_visit_cap_pauses_before_the_call(app, llm):
    looping(app)
    llm.will(AGAIN, AGAIN, AGAIN, ends())
    app.run("--max-phase-visits", "2").exits(3, "`loop`", "--max-phase-visits")
    assert (len(llm.requests), app.summary()["status"]) == (3, "paused")
    assert app.resume("--max-phase-visits", "3").data == {"text": "ok"}
    assert len(llm.requests) == 4


def test_only_three_triples_are_legal(app, llm):
    looping(app)
    triples = [
        (type, decision, next_phase)
        for type in ("transition", "finish", "abort", "revise")
        for decision in ("continue", "finish", "abort", "revise")
        for next_phase in ("loop", "start", "end", None)
        if (type, decision, next_phase) not in (("finish", "finish", None), ("abort", "abort", None))
    ]
    replies = [with_control(AGAIN, type=a, decision=b, next_phase=c) for a, b, c in triples]
    accepted = [triple for triple, found in zip(triples, verdicts(app, llm, replies), strict=True) if not found]
    assert accepted == [("transition", "continue", "loop")]


def test_each_fault_is_named_to_the_model_and_logged(app, llm):
    looping(app)
    text = json.dumps(AGAIN)
    faults = [
        (with_control(AGAIN, confidence=-0.1), "control.confidence"),
        (with_control(AGAIN, confidence="0.5"), "control.confidence"),
        (with_control(AGAIN, confidence=True), "control.confidence"),
        (with_control(AGAIN, reason="because"), "control.reason"),
        (with_control(AGAIN, next_phase=["loop"]), "control.next_phase"),
        (AGAIN | {"control": None}, "control: it is missing"),
        (AGAIN | {"artifact": None}, "artifact:"),
        (AGAIN | {"artifact": {"type": "note"}}, "artifact:"),
        (AGAIN | {"control_ir": {}}, "control_ir"),
        (AGAIN | {"remark": "x"}, "remark"),
        (moves("loop", {"text": "x"}, type="thing"), "artifact.type"),
        (moves("loop", {"text": 7}), "artifact.data.text"),
        (moves("loop", {"text": "x"}, file("write", "workspace:a", content="")), "control_ir.0"),
        (acts(), "control: it is missing"),
        (text.replace("0.8", "NaN"), "NaN"),
        (text.replace("0.8", "1e999"), "1e999"),
        (text.replace('"text":', '"text": "one", "text":'), "twice"),
        (text.replace('"again"', "[" * 150 + "]" * 150), "100 levels"),
        (text.replace("again", "\\ud83d"), "Unicode"),
        (text[:-1] + ",}", "not valid JSON"),
        (f"{text}\n{text}", "more than one"),
        ("Let me think about it.", "no JSON object"),
    ]
    found = verdicts(app, llm, [reply for reply, _ in faults])
    assert [(words, said) for (_, words), said in zip(faults, found, strict=True) if words not in (said or "")] == []
    assert len(app.events("validation_error")) == len(faults)


def test_a_wrapped_reply_is_read_as_it_stands(app, llm):
    looping(app)
    data = {"text": '``` </think> {"a": 1}', "extra": [1.5, None, 10**30]}
    text = json.dumps({key: value for key, value in moves("loop", data).items() if key != "control_ir"})
    llm.will(text, f"```json\n{text}\n```", f"Sure, {{name}}:\n{text}", f'<think>{{"a": 1}}</think>{text}', ends())
    app.run().ok()
    assert [frame["input_artifact"]["data"] for frame in llm.frames[1:]] == [data] * 4


def test_the_third_invalid_reply_fails_the_phase_with_every_finding(app, llm):
    app.skill(schemas={"note": {"required": ["title"], "properties": {"pages": {"items": {"type": "integer"}}}}})
    llm.always(with_control(ends({"pages": [1, "two"]}), confidence=2))
    done = app.run().exits(1, "control.confidence", '"title"', "artifact.data.pages.1")
    assert (done.out, app.summary()["status"]) == ("", "aborted")
    assert llm.frames == [llm.frames[0]] * 3
    assert [message["role"] for message in llm.requests[1]["messages"][-3:]] == ["user", "assistant", "user"]


def test_an_abort_needs_no_artifact_and_runs_no_ops(app, llm):
    app.skill(ops=["file"])
    llm.will(gives_up("nothing to cook", file("write", "workspace:a", content="")) | {"artifact": {}})
    app.run().exits(1, "nothing to cook")
    assert app.events("op_started", "op_completed", "validation_error") == []


PERSON = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
TEAM = {
    "type": "object",
    "allOf": [{"required": ["text"]}],
    "properties": {
        "lead": {"$ref": "#/definitions/person"},
        "crew": {"type": "array", "items": PERSON, "maxItems": 2},
        "guest": {"anyOf": [PERSON, {"type": "null"}]},
        "pay": {"oneOf": [{"required": ["card"]}, {"required": ["cash"]}]},
        "open": {"not": {"required": ["secret"]}},
        "required": {"type": "integer"},
        "sub": {"$ref": "#"},
    },
    "definitions": {"person": PERSON},
}
# For each key: values that always pass, that pass only leniently, and that never pass.
TEAM_VALUES = {
    "lead": ([{"name": "A"}], [{}], [{"name": 1}, []]),
    "crew": ([[], [{"name": "A"}]], [[{}]], [[{}, {}, {}], [{"name": 1}]]),
    "guest": ([None, {"name": "A"}], [{}], [{"name": 1}, 3]),
    "pay": ([{"card": 1}], [{}], [{"card": 1, "cash": 1}]),
    "open": ([{}], [], [{"secret": 1}]),
    "required": ([1], [], ["x"]),
    "sub": ([{"text": ""}], [{}], [{"lead": 1}]),
}


def team_cases():
    """Data, each with its worst grade: 0 always passes, 1 passes leniently, 2 never passes."""
    graded = {
        key: [(key, value, grade) for grade, values in enumerate(grades) for value in values]
        for key, grades in TEAM_VALUES.items()
    }
    chance = random.Random(5)
    picks = [[each] for options in graded.values() for each in options]
    picks += [[chance.choice(graded[key]) for key in chance.sample(list(graded), 3)] for _ in range(30)]
    cases = [({"text": ""} | {key: value for key, value, _ in pick}, max(each[2] for each in pick)) for pick in picks]
    return [*cases, ({}, 2)]


def passes(app, llm, cases, *flags):
    looping(app, TEAM)
    return [not found for found in verdicts(app, llm, [moves("loop", data) for data, _ in cases], *flags)]


def test_leniency_forgives_nested_required_and_nothing_else(app, llm):
    cases = team_cases()
    assert passes(app, llm, cases) == [grade < 2 for _, grade in cases]
    assert llm.frames[0]["candidate_outputs"][0]["artifact_schema"] == TEAM


def test_strict_enforces_required_at_every_depth(app, llm):
    cases = team_cases()
    assert passes(app, llm, cases, "--strict") == [grade == 0 for _, grade in cases]


def test_strictness_from_the_settings_reaches_a_sub_skill(app, llm):
    app.configure(strict=True)
    app.skill("inner", schemas={"note": TEAM})
    app.skill(post=[{"type": "run_skill", "skill": "inner", "into": "team"}])
    llm.will(ends(), ends({"text": "", "lead": {}}), ends({"text": ""}))
    assert app.run().data == {"text": "ok", "team": {"text": ""}}
