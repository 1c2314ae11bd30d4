import json

from support import echoes, ends


def dataset(app, *rows):
    app.put("cases.jsonl", "\ufeff" + "\r\n".join(json.dumps(row) for row in rows) + "\r\n\r\n")


def test_models_are_scored_side_by_side(app, llm):
    app.skill()
    dataset(app, *({"input": word, "expected": {"text": word}, "route": ["only"]} for word in "abcd"))
    llm.will("not JSON")
    llm.always(lambda frame: ends({"text": "a"}) if llm.requests[-1]["model"] == "poor" else echoes(frame))
    models = ("--model", "openai/good", "--model", "openai/poor")
    done = app.reyn("eval", "main", "cases.jsonl", *models).exits(1, "line 2 on openai/poor", 'expected "b", found "a"')
    assert [line.split()[:5] for line in done.out.splitlines()[-2:]] == [
        ["openai/good", "4/4", "100.0%", "1", "5,250"],
        ["openai/poor", "1/4", "25.0%", "0", "4,200"],
    ]
    rows = app.reyn("eval", "main", "cases.jsonl", *models, "--threshold", "0.25", "--json").ok().rows
    assert [row["pass_rate"] for row in rows] == [1, 0.25]


def test_a_rubric_is_judged_by_a_model(app, llm):
    app.skill()
    dataset(app, {"input": "thanks", "rubric": "It is polite."}, {"input": "go away", "rubric": "It is polite."})

    def reply(frame):
        if frame["current_phase"] == "only":
            return echoes(frame)
        return ends(
            {"evidence": "tone", "passed": frame["input_artifact"]["data"]["output"]["text"] == "thanks"},
            type="verdict",
        )

    llm.always(reply)
    app.reyn("eval", "main", "cases.jsonl", "--judge", "openai/judge").exits(1, "1/2", "rubric: tone", "judging")
    assert sorted(request["model"] for request in llm.requests) == ["judge", "judge", "test-model", "test-model"]


def test_bad_or_missing_cases_cost_nothing_and_an_outage_is_no_score(app, llm):
    app.skill()
    dataset(app)
    app.reyn("eval", "main", "cases.jsonl").exits(1, "no cases")
    dataset(
        app,
        {"input": "a", "expect": {}},
        {"input": "a"},
        {"input": {"text": 1}, "route": ["only"]},
        [],
        {"input": "a", "route": ["x"]},
    )
    app.reyn("eval", "main", "cases.jsonl").exits(
        2, "did you mean `expected`", *(f"cases.jsonl:{n}:" for n in range(1, 6))
    )
    assert not llm.requests
    dataset(app, {"input": "a", "route": ["only"]})
    llm.will(401)
    assert app.reyn("eval", "main", "cases.jsonl").exits(3, "401").out == ""


def test_a_score_names_the_models_that_earned_it(app, llm):
    app.configure(models={"careful": "openai/big"})
    dataset(app, {"input": "a", "expected": {"text": "a"}})
    llm.always(echoes)
    app.skill(phases={"only": {"model_class": "careful"}})
    app.reyn("eval", "main", "cases.jsonl", "--model", "openai/small").exits(2, "never be asked")
    assert app.reyn("eval", "main", "cases.jsonl", "--json").json["model"] == "openai/big"
    app.skill(phases={"only": {"model_class": "careful"}, "spare": {}}, graph={"only": ["spare", "end"]})
    score = app.reyn("eval", "main", "cases.jsonl", "--model", "openai/small", "--json").json
    assert score["model"] == "openai/small + openai/big"
