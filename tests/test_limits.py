"""Model classes, budgets and time limits."""

from support import STALL, ends, moves

LOOP = {"phases": {"go": {}}, "graph": {"go": ["go", "end"]}}
AGAIN = moves("go", {"text": "x"}, type="user_message")


def test_a_token_budget_pauses_and_calls_count_once_across_resumes(app, llm):
    app.skill(**LOOP)
    llm.will(AGAIN, AGAIN, AGAIN, ends())
    app.run("--max-tokens", "2000").exits(3, "--max-tokens")
    app.resume().exits(3, "--max-tokens")
    assert len(llm.frames) == 2
    app.resume("--max-tokens", "0").ok()
    summary = app.summary()
    assert (summary["calls"], summary["output_tokens"], summary["cost"]) == (4, 200, None)


def test_a_cost_cap_bites_or_is_refused(app, llm):
    app.skill(**LOOP)
    llm.will(AGAIN, ends())
    for unpriced in ("openai/test-model", "ollama/some-model", "local/HuggingFaceTB/SmolLM2-135M-Instruct"):
        app.run("--max-cost", "1", "--model", unpriced).exits(2, "no price is known")
    app.run("--max-cost", "0.00001", "--model", "openai/gpt-4o").exits(3, "--max-cost")
    app.resume("--model", "openai/test-model").exits(2, "--max-cost 0")
    app.resume("--max-cost", "5").ok()
    costs = [event["usage"]["cost"] for event in app.events("llm_called")]
    assert min(costs) > 0 and app.summary()["cost"] == sum(costs)


def test_a_sub_skills_calls_count_for_its_caller(app, llm):
    app.skill("inner")
    app.skill(phases={"only": {"preprocessor": [{"type": "run_skill", "skill": "inner", "into": "inner"}]}})
    llm.always(ends())
    app.run("--max-tokens", "10").exits(3)
    app.resume("--max-tokens", "0").ok()
    visits = app.reyn("show", "t", "--json").json["visits"]
    assert [(visit["skill"], visit["spend"]["calls"]) for visit in visits] == [("main", 2), ("inner", 1)]


def test_a_slow_phase_pauses(app, llm):
    app.configure(safety={"timeout": {"phase_seconds": 2}})
    app.skill()
    llm.will(STALL, ends())
    app.run().exits(3, "`only`", "phase_seconds")
    app.resume("--phase-seconds", "0").ok()


def test_a_phases_class_wins_where_it_is_configured(app, llm):
    app.configure(models={"strong": {"model": "openai/big", "temperature": 0.2}, "cheap": "openai/small"})
    phases = {"a": {"model_class": "strong"}, "b": {"input": "note", "model_class": "unheard_of"}}
    app.skill(phases=phases, graph={"a": "b"})
    llm.will(moves("b", {"text": "x"}), ends())
    app.run("--model", "chaep").exits(2, "did you mean `cheap`")
    app.run("--model", "cheap").exits(0, "`strong` wins over cheap", "`unheard_of` is not under `models`")
    assert [(request["model"], request.get("temperature")) for request in llm.requests] == [
        ("big", 0.2),
        ("small", None),
    ]


def test_a_missing_key_is_named_before_anything_runs(app, llm):
    app.configure(models={"strong": "gemini/some-model"})
    app.skill(phases={"a": {}, "b": {"input": "note", "model_class": "strong"}}, graph={"a": "b"})
    app.run(env={"GEMINI_API_KEY": "", "GOOGLE_API_KEY": ""}).exits(2, "GEMINI_API_KEY")
    assert not llm.frames


def test_the_way_on_names_the_limit_and_an_edit_since(app, llm):
    app.skill(phases={"a": {}, "b": {"input": "note"}}, graph={"a": "b"})
    llm.will(moves("b", {"text": "x"}), ends())
    app.run("--max-tokens", "1").exits(3, "reyn resume t --max-tokens N")
    app.put("reyn/project/main/phases/b.md", app.read("reyn/project/main/phases/b.md") + "And more.")
    app.resume("--max-tokens", "0").exits(0, "phases/b.md has changed", "reyn fork t")
    assert llm.frames[-1]["instructions"] == "Handle b."
    app.reyn("events", "t", "--kind", "llm_call").exits(0, "No event")
