"""`reyn record` and `reyn test`."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import acts, calls, echoes, ends, file, gives_up, moves

from reyn import jsonio
from reyn.proving.cases import as_yaml
from reyn.skill.document import parse_yaml

FOLDER = "reyn/project/main"
TRICKY = [
    "",
    "null",
    "No",
    "1e3",
    "0o7",
    "1_000",
    "12:30",
    "2026-01-02",
    "<<",
    "=",
    "a: b",
    " a\n",
    "a\n\n",
    "a\n b \n",
]
TEXT = st.sampled_from(TRICKY) | st.text() | st.text("a \n#:-\t\r\u2028\x85'\"")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(JSON)
def test_whatever_is_recorded_reads_back_the_same(value):
    assert jsonio.same(parse_yaml(as_yaml({"value": value}), "t.yaml", []).value, {"value": value})


@pytest.fixture
def recorded(app, llm):
    """A run with a parallel iterate, ops, a rejected reply, a question and a postprocessor."""
    app.skill("inner")
    each = {"type": "iterate", "over": "words", "apply": {"type": "run_skill", "skill": "inner"}, "into": "echoes"}
    app.skill(
        phases={"a": {"preprocessor": [calls("split", "words"), each]}, "b": {"input": "note"}},
        graph={"a": "b"},
        ops=["file", "ask_user"],
        code="def split(a): return a['data']['text'].split()\ndef size(a): return len(a['data']['text'])",
        post=[calls("size", "size")],
    )
    app.put("fact.txt", "line one\nline two\n")
    turn = acts(
        file("read", "fact.txt"), file("write", "workspace:x", content="x"), {"kind": "ask_user", "question": "?"}
    )
    llm.will(echoes, echoes, echoes, turn, "oops", moves("b", {}), moves("b", {"text": "on"}), ends())
    app.run(input="x y z").exits(3)
    app.reyn("record", "t").exits(2, "paused")
    app.resume("--answer", "yes").ok()
    assert app.reyn("record", "t", "--name", "whole").ok().out == f"{FOLDER}/tests/whole.yaml\n"
    app.reyn("prune").ok()
    (app.root / "fact.txt").unlink()
    return app


def test_a_recording_replays_with_no_model_key_or_effect(recorded, llm):
    asked = len(llm.requests)
    recorded.configure(api_base="${NOT_SET}", safety={"loop": {"max_phase_visits": 3}})
    recorded.reyn("test", env={"OPENAI_API_KEY": ""}).exits(0, "1 passed, 0 failed")
    assert len(llm.requests) == asked and not list(recorded.root.glob(".reyn/workspace/*"))
    assert "content: |\n" in recorded.read(f"{FOLDER}/tests/whole.yaml")


def test_each_kind_of_change_fails_with_a_short_diff(recorded):
    for path, old, new, phrase in (
        (
            f"{FOLDER}/phases/b.md",
            "Handle b.",
            "Handle it.",
            'frame.instructions: expected "Handle b.", found "Handle it."',
        ),
        (f"{FOLDER}/code.py", "return len(", "return 1 + len(", "output.data.size: expected 2, found 3"),
        (f"{FOLDER}/code.py", ".split()", ".upper().split()", 'input_artifact.data.text: expected "x", found "X"'),
        ("reyn/project/inner/artifacts/note.yaml", '"string"', '"integer"', "candidate_outputs.0.artifact_schema"),
        (f"{FOLDER}/tests/whole.yaml", "version: 1", "version: 2", "newer Reyn"),
    ):
        before = recorded.read(path)
        recorded.put(path, before.replace(old, new))
        assert recorded.reyn("test", "main").exits(1, phrase).out.count("\n") < 8
        recorded.put(path, before)


def test_an_aborted_run_is_a_test_too_and_nothing_is_overwritten(app, llm):
    app.skill(code="def boom(a): raise ValueError('bad luck')", post=[calls("boom", "x")])
    llm.will(ends(), gives_up("cannot"))
    app.run().exits(1)
    app.reyn("run", "main", "x", "--run-id", "u").exits(1)
    for run_id in "tu":
        app.reyn("record", run_id).ok()
    app.reyn("record", "u", "--name", "t").exits(2, "--force")
    app.put(f"{FOLDER}/code.py", "\n\n" + app.read(f"{FOLDER}/code.py"))
    app.reyn("test").exits(0, "2 passed")
    app.put(f"{FOLDER}/code.py", "def boom(a): return 1")
    app.reyn("test").exits(1, "should abort with", "bad luck")


def test_unsafe_python_is_replayed_unless_it_is_allowed(app, llm):
    python = [{"module": "code", "function": "mark", "mode": "unsafe"}]
    app.skill(
        code="def mark(a): return open('m', 'a').write('x')", permissions={"python": python}, post=[calls("mark", "n")]
    )
    llm.will(ends())
    app.run("--allow-unsafe-python").ok()
    app.reyn("record", "t").ok()
    assert app.reyn("test").ok() and app.read("m") == "x"
    assert app.reyn("test", "--allow-unsafe-python").ok() and app.read("m") == "xx"


def test_tests_by_hand(app):
    app.skill(phases={"a": {}, "b": {"input": "note"}}, graph={"a": ["b", "end"]}, ops=["file"])
    app.reyn("test").exits(1, "no tests")
    replies = [{"ops": [file("read", "x")]}, {"next": "b", "data": {"text": "1"}}, {"data": {"text": "2", "more": 1}}]
    good = {"input": "hi", "replies": replies, "ops": [{"result": {"content": "c"}}], "expected": {"text": "2"}}
    for name, change in {
        "good": {"route": ["a", "b"]},
        "route": {"route": ["a"]},
        "short": {"replies": replies[:2]},
        "long": {"replies": replies * 2},
        "invalid": {"replies": [{"next": "b", "data": {"text": 1}}]},
        "no_op": {"ops": []},
        "nothing": {"expected": None},
        "typo": {"replys": []},
    }.items():
        app.put(f"{FOLDER}/tests/{name}.yaml", json.dumps(good | change))
    phrases = (
        "found a -> b",
        "no more replies",
        "never used",
        'not of type "string"',
        "no result for",
        "expects nothing",
    )
    app.reyn("test").exits(1, "1 passed, 7 failed", "did you mean `replies`", *phrases)


def test_the_examples_and_bundled_skills_lint_clean_and_replay(app):
    examples = Path(__file__).parent.parent / "examples"
    names = ("blog_writer", "code_review", "resolve_owners", "ticket_triage")
    names += ("word_stats_demo", "summarize", "summarize_part", "skill_builder", "judge")
    assert app.reyn("lint", *names, cwd=examples).ok().out == ""
    replayed = app.reyn("test", *names, cwd=examples).ok().out
    assert [name for name in names if f"/{name}/tests/" not in replayed] == []
