from support import API_KEY, ends


def test_doctor_tells_where_each_setting_came_from_and_tries_each_model(app, llm):
    (app.home / ".reyn").mkdir()
    (app.home / ".reyn/config.yaml").write_text("strict: true\nmcp: {servers: {x: {command: go, env: {KEY: hush}}}}")
    app.put("reyn.local.yaml", "\nmodels:\n  big: openai/large\n")
    llm.will(ends({"word": "hello"}, type="word"), 401)
    done = app.reyn("doctor").exits(1, "model openai/test-model: answered", "model big: FAILED", "safe Python: ")
    rows = {line.split()[0]: line.split()[1:] for line in done.out.splitlines() if line}
    assert f"openai/large at {llm.url}, with the key in OPENAI_API_KEY" in done.out
    assert rows["strict"] == ["true", "~/.reyn/config.yaml:1"]
    assert rows["models.big"] == ["openai/large", "reyn.local.yaml:3"]
    assert rows["safety.loop.max_phase_visits"] == ["25", "default"]
    assert "hush" not in done.out and API_KEY not in done.out and not (app.root / ".reyn").exists()
