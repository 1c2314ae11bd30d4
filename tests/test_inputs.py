"""What is typed or piped to `reyn run`, and the artifact that it becomes."""

import json

import pytest
from support import ends

SCHEMAS = {
    "order": {"type": "object", "required": ["dish"], "properties": {"dish": {"required": ["name"]}}},
    "event": {"type": "object", "required": ["type", "data"]},
    "sizes": {"type": "array", "items": {"type": "number"}},
    "word": {"type": "string"},
    "loose": {"required": ["dish"]},
}
ORDER = {"dish": {"name": "soup"}}


def message(text):
    return {"type": "user_message", "data": {"text": text}}


def run(app, takes, text):
    app.skill(phases={"only": {"input": takes}}, schemas=SCHEMAS)
    app.llm.always(ends())
    return app.reyn("run", "main", stdin=text)


@pytest.mark.parametrize(
    "takes, text, artifact",
    [
        ("user_message", "\ufeffüber ✅", message("über ✅")),
        ("user_message", "1.50", message("1.50")),
        ("user_message", '{"level": "warn"}', message('{"level": "warn"}')),
        ("user_message", "{not JSON", message("{not JSON")),
        ("user_message", '{"text": "bare"}', message("bare")),
        ("order | user_message", json.dumps(message("whole")), message("whole")),
        ("user_message | order", "\ufeff" + json.dumps(ORDER, indent=1) + "\r\n", {"type": "order", "data": ORDER}),
        ("user_message | sizes", "[1, 2.5]", {"type": "sizes", "data": [1, 2.5]}),
        ("event", '{"type": "click", "data": 1}', {"type": "event", "data": {"type": "click", "data": 1}}),
        ("word", "42", {"type": "word", "data": "42"}),
    ],
)
def test_what_an_input_becomes(app, llm, takes, text, artifact):
    run(app, takes, text).ok()
    assert llm.frames[0]["input_artifact"] == artifact


REFUSED = {
    "text for a record": ("loose", "soup, please", ["plain text", "`loose`", "dish"]),
    "nothing": ("order", "", ["empty"]),
    "nested key missing": ("user_message | order", '{"dish": {}}', ["data.dish", '"name"']),
    "another type": ("user_message", json.dumps({"type": "order", "data": ORDER}), ["not `order`"]),
    "trailing comma": ("order", '{"dish": 1,\n}', ["not JSON", "line 2"]),
    "key twice": ("order", '{"dish": 1, "dish": 2}', ["twice"]),
    "not a number": ("sizes", "[NaN]", ["NaN"]),
    "not UTF-8": ("user_message", "café".encode("latin-1"), ["UTF-8"]),
    "too deep": ("user_message", '{"text": "", "a": ' + "[" * 100 + "]" * 100 + "}", ["100 levels"]),
    "far too deep": ("sizes", "[" * 200_000, ["100 levels"]),
    "too large": ("user_message", "x" * (33 << 20), ["32 MiB"]),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_wrong_input_is_refused_before_any_call(app, llm, case):
    takes, text, words = REFUSED[case]
    run(app, takes, text).exits(2, *words)
    assert llm.requests == []
