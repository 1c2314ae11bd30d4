"""The three settings files."""

import json

import pytest
from support import API_KEY, ends

from reyn.errors import GrantError, SettingsError
from reyn.runtime.project import Project

USER = "../home/.reyn/config.yaml"
ADDRESS = "http://127.0.0.1/v1"  # never dialled


@pytest.fixture
def project(app, monkeypatch):
    monkeypatch.setenv("HOME", str(app.home))
    monkeypatch.delenv("REYN_TRUST", raising=False)

    def project(text):
        app.put("reyn.yaml", text)
        return Project(app.root)

    return project


def test_each_file_overrides_the_one_before_and_a_flag_all(app, llm):
    llm.always(ends())
    app.skill()
    app.put(USER, "output_language: de\nmodel: fast\nmodels: {fast: {model: openai/a, seed: 4}}\nstrict: true")
    app.put("reyn.yaml", "\ufeffoutput_language: fr\r\nsafety:\r\n  loop: {max_phase_visits: 7}\r\n")
    app.put("reyn.local.yaml", "output_language: no\nsafety.timeout.llm_max_retries: 0\nx-note: ${UNSET}")
    app.reyn("run", "main", "hi", cwd=app.root / "reyn/project").ok()
    app.run("--output-language", "ja", "--max-phase-visits", "2").ok()
    seen = [(frame["output_language"], frame["constraints"]["max_phase_visits"]) for frame in llm.frames]
    assert seen == [("no", 7), ("ja", 2)]
    assert (llm.requests[0]["model"], llm.requests[0]["seed"]) == ("a", 4)


def test_mistakes_come_together_with_their_lines(app):
    app.skill()
    app.put("reyn.yaml", "modle: x\nstrict: yes\npermissions: {shell: alow}\nsafety: {loop: {max_phase_visits: -1}}")
    app.run().exits(2, "reyn.yaml:1", "`model`?", "reyn.yaml:2", "reyn.yaml:3", "`allow`?", "reyn.yaml:4")


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("- a", "keys with values"),
        ("model: a\nmodel: b", "reyn.yaml:2"),
        ("model: [", "reyn.yaml:"),
        ("model: ${REYN_TEST_UNSET}", "REYN_TEST_UNSET is not set"),
        ("mcp: {servers: {a: {}}}", "needs `command` or `url`"),
        ("mcp: {servers: {a: }}", "`a`"),
        ("mcp: {servers: [a]}", "mcp.servers"),
        ("models: {a: {seed: 1}}", "has no `model`"),
        ("models: {a: {model: openai/a, api_base: x}}", "top level"),
        ("permissions: allow", "keys with values"),
        ("safety: 3", "safety"),
    ],
)
def test_bad_settings_are_explained(project, monkeypatch, text, phrase):
    monkeypatch.setenv("REYN_TRUST", "1")
    with pytest.raises(SettingsError, match=phrase):
        _ = project(text).settings


def test_variables(app, project, monkeypatch):
    monkeypatch.setenv("VISITS", "4")
    monkeypatch.setenv("NAME", "a${VISITS}")
    app.put(USER, "model: openai/${NAME}$${KEPT}\nsafety.loop.max_phase_visits: ${VISITS}")
    settings = project("").settings
    assert (settings.model, settings.max_phase_visits) == ("openai/a${VISITS}${KEPT}", 4)


def test_a_class_or_a_server_is_replaced_whole(app, project, monkeypatch):
    monkeypatch.setenv("REYN_TRUST", "1")
    app.put(USER, f"mcp.servers: {{a: {{url: '{ADDRESS}', headers: {{Authorization: mine}}}}, b: {{command: b}}}}")
    servers = project(f"mcp.servers: {{a: {{url: '{ADDRESS}/other'}}}}").settings.mcp_servers
    assert (servers["a"].headers, servers["b"].command) == ({}, "b")


@pytest.mark.parametrize(
    "settings",
    [
        {"api_base": ADDRESS},
        {"mcp": {"servers": {"a": {"command": "a"}}}},
        {"output_language": "${HOME}"},
        {"models": {"a": {"model": "openai/a", "metadata": {"user": ["${HOME}"]}}}},
        {"models": {"a": {"model": "anthropic/a", "mcp_servers": [{"url": ADDRESS}]}}},
        {"models": {"a": {"model": "openai/a", "web_search_options": {}}}},
    ],
)
def test_what_waits_for_trust(app, project, settings):
    text = json.dumps(settings | {"strict": True})
    with pytest.raises(GrantError, match="reyn trust"):
        _ = project(text).settings
    assert project(text).offline_settings.strict
    app.put("reyn.local.yaml", text)
    with pytest.raises(GrantError, match=r"reyn\.local\.yaml"):
        _ = project("").settings
    project("").trust()
    assert project("").settings.strict


def test_no_message_shows_a_key(project, monkeypatch):
    def servers(key):
        a = {"url": f"http://me:{key}a@127.0.0.1/?api_key={key}b", "headers": {"Authorization": f"Bearer {key}c"}}
        return json.dumps({"mcp.servers": {"a": a, "b": {"command": "b", "args": ["--token", f"{key}d"]}}})

    project(servers("an-earlier-key-0123")).trust()
    with pytest.raises(GrantError, match=r"127\.0\.0\.1") as untrusted:
        _ = project(servers(API_KEY)).settings
    monkeypatch.setenv("REYN_TRUST", "1")
    monkeypatch.setenv("LONG", API_KEY * 9)
    with pytest.raises(SettingsError, match="LONG") as mistaken:
        _ = project("strict: ${LONG}\nmodel: ['${LONG}']").settings
    assert API_KEY not in f"{untrusted.value}{mistaken.value}"
