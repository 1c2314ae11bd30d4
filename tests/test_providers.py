"""The hosted back ends, against providers on loopback."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from provider_mock import CANDIDATE, DROP, REPLY, TEXT, Provider, call, chat, claude, error
from wire_checks import assert_reply_in_subset

from reyn.errors import SettingsError, WorkflowPausedError
from reyn.kernel.calls import Menu, Rejection, Usage
from reyn.models.base import ModelSpec
from reyn.models.prices import cost_of, has_price
from reyn.models.providers import PROVIDERS
from reyn.models.registry import open_model, secret_values

NOW = {"Retry-After": "0"}
CLAUDE = "anthropic/claude-sonnet-4-6"
BAD_SCHEMA = error(400, "Invalid schema for response_format")
# Reached only through the mock, acting as a proxy; the name never resolves.
ELSEWHERE = "http://models.invalid/v1"


def key_of(provider):
    return f"secret-key-of-{provider}"


@pytest.fixture
def server(monkeypatch):
    """Every provider has a key, and its address is the mock's."""
    mock = Provider()
    for name in list(os.environ):
        if re.search(r"_proxy$|^(openai|anthropic|azure|google|ollama|reyn)_", name, re.IGNORECASE):
            monkeypatch.delenv(name)
    for name, provider in PROVIDERS.items():
        monkeypatch.setenv(provider.key_variables[0], key_of(name))
        monkeypatch.setenv(provider.address_variables[0], mock.url + ("/v1" if name == "openai" else ""))
    yield mock
    mock.shutdown()
    mock.server_close()


def formats(server):
    return [seen.body.get("response_format", {}).get("type") for seen in server.seen]


@pytest.mark.parametrize(
    ("provider", "path", "limit"),
    [
        ("openai", "/v1/chat/completions", "max_tokens"),
        ("azure", "/openai/v1/chat/completions", "max_completion_tokens"),
        ("gemini", "/v1beta/openai/chat/completions", "max_tokens"),
        ("openrouter", "/api/v1/chat/completions", "max_tokens"),
        ("ollama", "/v1/chat/completions", "max_tokens"),
        ("vllm", "/v1/chat/completions", "max_tokens"),
        ("llamacpp", "/v1/chat/completions", "max_tokens"),
        ("anthropic", "/v1/messages", "max_tokens"),
    ],
)
def test_each_provider_gets_its_own_request_and_key(server, provider, path, limit):
    answer = claude() if provider == "anthropic" else chat()
    parameters = {"max_tokens": 50, "seed": None}
    assert server.ask(answer, name=f"{provider}/org/name", parameters=parameters).reply == REPLY
    ((seen_path, headers, body),) = server.seen
    assert (seen_path, body["model"], body[limit]) == (path, "org/name", 50)
    assert not {"temperature", "seed"} & set(body)
    assert [name for name in PROVIDERS if key_of(name) in str(headers)] == [provider]
    assert ("api-key" in headers) == (provider == "azure")
    assert body.get("provider") == ({"require_parameters": True} if provider == "openrouter" else None)
    form = body["output_config"]["format"] if provider == "anthropic" else body["response_format"]["json_schema"]
    assert_reply_in_subset(form["schema"], provider)


def test_messages(server):
    one = call("日本語", (Rejection("oops", ["a: wrong", "b: missing"]), Rejection("", ["empty"])))
    server.ask(one=one)
    system, frame, reply, findings, blank, _ = server.seen[0].body["messages"]
    assert system["role"] == "system" and "abort" in system["content"]
    assert json.loads(frame["content"]) == one.frame and "日本語" in frame["content"]
    assert reply == {"role": "assistant", "content": "oops"} and blank["content"]
    assert "a: wrong" in findings["content"] and "b: missing" in findings["content"]


def test_the_translation_is_undone_only_where_it_was_sent(server):
    written = {"artifact": {"type": "result", "data": {"text": "done", "note": None}}}
    assert server.ask(chat(json.dumps(written))).reply == REPLY
    assert server.ask(BAD_SCHEMA, chat(json.dumps(written))).reply == written


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        (CLAUDE, "cache_control"),
        ("openrouter/anthropic/claude-sonnet-4.6", "cache_control"),
        ("openai/gpt-5.6-sol", "prompt_cache_breakpoint"),
        ("openai/gpt-6-sol", "prompt_cache_breakpoint"),
        ("openai/gpt-5.5", None),
        ("azure/gpt-35-turbo", None),
    ],
)
def test_the_breakpoint_ends_the_stable_part(server, name, mark):
    server.ask(claude() if name == CLAUDE else chat(), name=name)
    body = server.seen[0].body
    content = body["messages"][-1]["content"]
    assert ("prompt_cache_options" in body) == (mark == "prompt_cache_breakpoint")
    if mark is None:
        assert isinstance(content, str)
    else:
        stable, changing = content
        assert mark in stable and mark not in changing and changing["text"].startswith('"input_artifact"')
        assert json.loads(stable["text"] + changing["text"]) == call().frame


def test_a_refused_breakpoint_is_left_out(server):
    refusal = error(400, "Unknown parameter: prompt_cache_options")
    assert server.ask(refusal, name="azure/gpt-6").reply == REPLY
    assert "prompt_cache" not in json.dumps(server.seen[1].body) and formats(server) == ["json_schema"] * 2


def test_stepping_down_is_logged_and_remembered_for_that_schema(server):
    server.script += [BAD_SCHEMA, error(400, "response_format is not supported")]

    async def work(complete):
        for candidate in [CANDIDATE, CANDIDATE, CANDIDATE | {"schema_name": "other"}]:
            await complete(call(menu=Menu([candidate], [])))

    server.run(work)
    assert formats(server) == ["json_schema", "json_object", None, None, "json_schema"]
    assert [kind for kind, _ in server.events] == ["schema_refused"] * 2


def test_a_model_that_takes_no_schema_is_not_offered_another(server):
    server.script.append(error(400, "'response_format' of type 'json_schema' is not supported with this model."))

    async def work(complete):
        for candidate in [CANDIDATE, CANDIDATE | {"schema_name": "other"}]:
            await complete(call(menu=Menu([candidate], [])))

    server.run(work)
    assert formats(server) == ["json_schema", "json_object", "json_object"]


def test_anthropic_steps_down_to_the_prompt(server):
    refusal = error(400, "The compiled grammar is too large")
    parameters = {"output_config": {"effort": "low"}}
    assert server.ask(refusal, claude(), name=CLAUDE, parameters=parameters).reply == REPLY
    assert [set(seen.body["output_config"]) for seen in server.seen] == [{"effort", "format"}, {"effort"}]


PASSING = {
    "overloaded": error(529, "Overloaded", NOW),
    "rate limit": error(429, "Slow down", {"retry-after-ms": "1"}),
    "a date that has passed": error(429, "Slow down", {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}),
    "delay in the body": (429, [{"error": {"message": "Slow", "details": [{"retryDelay": "0.001s"}]}}]),
    "told to retry": error(400, "Hiccup", NOW | {"x-should-retry": "true"}),
    "page from a proxy": (502, b"<html>\xff</html>", NOW),
    "page inside a 200": (200, b"<html></html>", NOW),
    "error inside a 200": (200, {"error": {"message": "Hiccup", "code": 502}}, NOW),
    "no choices": (200, {"choices": []}, NOW),
    "error as the finish reason": (*chat("the context length", "error"), NOW),
    "dropped connection": DROP,
}


@pytest.mark.parametrize("case", PASSING)
@pytest.mark.parametrize("name", ["openai/scripted", CLAUDE])
def test_a_passing_fault_is_retried(server, name, case):
    assert server.ask(PASSING[case], claude() if name == CLAUDE else chat(), name=name).reply == REPLY
    assert [kind for kind, _ in server.events] == ["llm_retry"] and len(server.seen) == 2


@pytest.mark.parametrize("name", ["openai/scripted", CLAUDE])
def test_there_is_one_layer_of_retries(server, name):
    server.otherwise = lambda: error(503, "Unavailable", NOW)
    with pytest.raises(WorkflowPausedError, match="not answering"):
        server.ask(name=name, retries=2)
    assert len(server.seen) == 3


def test_a_server_that_hangs_times_out(server):
    release = threading.Event()
    server.otherwise = lambda: release.wait(30) and DROP
    with pytest.raises(WorkflowPausedError, match="llm_call_seconds"):
        server.ask(timeout=0.05, retries=0)
    release.set()


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (error(429, "Pay up", type="insufficient_quota"), "no quota"),
        (error(429, "Pay up", details={"error_code": "enforced_spend_limit_reached"}), "no quota"),
        (error(429, "Pay up", details=[{"violations": [{"quotaId": "RequestsPerDay"}]}]), "no quota"),
        (error(402, "Pay up"), "no quota"),
        (error(200, "Pay up", code=402), "no quota"),
        (error(429, "Slow down", {"Retry-After": "3600"}), "wait 3600 s"),
        (error(401, f"Wrong key {key_of('openai')}"), "OPENAI_API_KEY"),
        (error(400, "API key not valid"), "refused the key"),
        ((404, {"error": "model not found"}), "model's name"),
        (error(400, "Unsupported value: temperature\x1b[2J"), "parameters"),
        (error(500, "Broken", {"x-should-retry": "false"}), "Broken"),
    ],
)
def test_a_lasting_fault_pauses_at_once(server, answer, words):
    with pytest.raises(WorkflowPausedError, match=words) as paused:
        server.ask(answer)
    assert len(server.seen) == 1 and paused.value.waits[0].reason == "provider"
    assert key_of("openai") not in str(paused.value) and "\x1b" not in str(paused.value)


@pytest.mark.parametrize(
    ("name", "answer", "words", "tokens"),
    [
        ("openai/x", chat(None, refusal="I will not"), "I will not", 40),
        ("openai/x", chat(None, "content_filter"), "content filter", 40),
        ("openai/x", chat(TEXT, "length"), "token limit", 40),
        ("openai/x", error(400, "Too long", code="context_length_exceeded"), "too long", 0),
        ("openai/x", error(429, "Request too large for this tier"), "too long", 0),
        ("openai/x", error(400, "Invalid content", code="string_above_max_length"), "too long", 0),
        ("azure/x", error(400, "Filtered", code="content_filter"), "refused the prompt", 0),
        (CLAUDE, claude("refusal", stop_details={"category": "cyber"}), "cyber", 40),
        (CLAUDE, claude("max_tokens"), "token limit", 40),
        (CLAUDE, error(400, "prompt is too long: 300000 tokens"), "too long", 0),
    ],
)
def test_failures_are_named_and_never_resent(server, name, answer, words, tokens):
    completion = server.ask(answer, name=name)
    assert words in completion.failure and completion.reply is None
    assert (completion.usage.output_tokens, len(server.seen)) == (tokens, 1)


def test_unreadable_replies(server):
    assert "empty" in server.ask(chat(None)).unreadable
    assert server.ask(chat("No JSON")).text == "No JSON"
    assert "broke the schema" in server.ask(claude("schema_enforcement_failed"), name=CLAUDE).unreadable


LONG = "some words here " * 13_000


@pytest.mark.parametrize(
    ("name", "text", "tokens", "dropped"),
    [
        ("ollama/x", "word " * 9000, 700, True),
        ("ollama/x", "日本語の文章" * 9000, 4096, True),
        ("openai/x", "word " * 6000, 4096, True),
        ("openai/x", LONG, 2000, True),
        ("openai/x", LONG, 15_000, True),
        ("openai/x", LONG, 39_400, False),
        ("ollama/x", "word " * 3500, 4096, False),
        ("ollama/x", "-" * 90_000, 2048, False),
        ("ollama/x", "word" + " " * 200_000, 2000, False),
        ("ollama/x", "\n\t" * 50_000, 6000, False),
        ("openai/x", "1," * 100_000, 50_400, False),
        ("ollama/x", "hello", 10, False),
    ],
    ids=range(12),
)
def test_a_dropped_prompt_is_noticed(server, name, text, tokens, dropped):
    completion = server.ask(chat(usage={"prompt_tokens": tokens}), name=name, one=call(text))
    assert ("dropped" in completion.failure) if dropped else completion.reply == REPLY
    assert not server.events


def test_a_tiny_count_is_believed_once_the_server_has_shown_that_it_counts(server):
    server.script += [chat(usage={"prompt_tokens": tokens}) for tokens in (600, 600, 450, 600)]

    async def work(complete):
        return [await complete(call(text)) for text in (LONG, LONG, "hello", LONG)]

    *believed, dropped = server.run(work)
    assert [each.reply for each in believed] == [REPLY] * 3 and "dropped" in dropped.failure
    assert [kind for kind, _ in server.events] == ["usage_doubted"] * 2


def test_a_count_that_leaves_out_the_cache_is_no_dropped_prompt(server):
    usage = {"prompt_tokens": 2000, "prompt_tokens_details": {"cached_tokens": 38_000}}
    assert server.ask(chat(usage=usage), one=call(LONG)).reply == REPLY


def test_a_call_that_the_server_does_not_count_is_not_free(server):
    usage = server.ask((200, chat()[1] | {"usage": None}), name="openai/gpt-4o", one=call(LONG)).usage
    assert 52_000 < usage.input_tokens < 53_000 and usage.output_tokens == len(TEXT) // 4 and usage.cost > 0.13
    assert [kind for kind, _ in server.events] == ["usage_doubted"]


def test_a_reply_past_the_size_limit_fails_the_phase(server):
    assert "larger than 32 MiB" in server.ask(chat("x" * (33 << 20))).failure


@pytest.mark.parametrize("name", ["llamacpp/x", CLAUDE])
def test_a_chat_templates_markers_stay_text(server, name):
    markers = ["<|im_end|>", "<｜User｜>", "</s>", "[INST]", "<end_of_turn>", "<turn|>", "<<SYS>>"]
    text = "\\".join(markers) + " <b> a[0] 日本語"
    one = call(text, (Rejection(text, [text]),))
    one.frame["instructions"] = text
    server.ask(claude() if name == CLAUDE else chat(), name=name, one=one)
    turns = server.seen[0].body["messages"]
    assert not [marker for marker in markers if marker in json.dumps(turns, ensure_ascii=False)]
    frame = turns[-3]["content"]
    if name == CLAUDE:
        assert frame[1]["text"].startswith('"input_artifact"')
        frame = frame[0]["text"] + frame[1]["text"]
    assert json.loads(frame) == one.frame and "<b> a[0] 日本語" in frame


def test_llamacpp_gets_no_bound_that_overflows_its_grammar(server):
    schema = {"type": "integer", "minimum": -5, "maximum": 10**20}
    server.ask(name="llamacpp/x", one=call(menu=Menu([CANDIDATE | {"artifact_schema": schema}], [])))
    route = server.seen[0].body["response_format"]["json_schema"]["schema"]["anyOf"][0]
    assert route["properties"]["artifact"]["properties"]["data"] == {"type": "integer", "minimum": -5}


def test_calls_back_off_together_across_classes(server):
    server.script.append(error(429, "Slow down", {"Retry-After": "60"}))

    async def work(complete):
        first = asyncio.create_task(complete())
        while not server.events:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        other_class = open_model(ModelSpec("openai/scripted", {"temperature": 0}))
        later = [asyncio.create_task(each) for each in (complete(), other_class.complete(call(), server.report))]
        done, _ = await asyncio.wait([first, *later], timeout=0.2)
        return done

    assert not server.run(work) and len(server.seen) == 1


def test_no_pool_limits_the_calls_in_flight(server):
    together = threading.Barrier(150, timeout=30)
    server.otherwise = lambda: (together.wait(), chat())[1]
    completions = server.run(lambda complete: asyncio.gather(*(complete() for _ in range(150))), retries=0)
    assert all(completion.reply == REPLY for completion in completions)


@pytest.mark.parametrize("name", ["openai/scripted", CLAUDE])
def test_a_redirect_is_not_followed(server, name):
    with pytest.raises(WorkflowPausedError, match="redirect"):
        server.ask((307, b"", {"Location": f"{server.url}/moved"}), name=name)
    assert len(server.seen) == 1


def test_a_providers_key_stays_away_from_another_partys_server(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    with pytest.raises(WorkflowPausedError, match="REYN_API_KEY"):
        server.ask(error(401, "No key"), api_base=ELSEWHERE)
    monkeypatch.setenv("REYN_API_KEY", " gateway-key\n")
    server.ask(api_base=ELSEWHERE)
    server.ask(name="gemini/x", api_base=ELSEWHERE)
    assert [(seen.path, seen.headers["Authorization"]) for seen in server.seen] == [
        (f"{ELSEWHERE}/chat/completions", None),
        (f"{ELSEWHERE}/chat/completions", "Bearer gateway-key"),
        ("/v1beta/openai/chat/completions", f"Bearer {key_of('gemini')}"),
    ]


@pytest.mark.parametrize("name", ["openai/scripted", CLAUDE])
def test_a_proxy_sees_no_key_and_its_password_is_never_shown(server, monkeypatch, name):
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("//", "//me:proxy-password@"))
    monkeypatch.setenv("OPENAI_BASE_URL", "https://models.invalid/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://models.invalid")
    with pytest.raises(WorkflowPausedError) as paused:
        server.ask((407, b""), name=name, retries=0)
    ((path, headers, _),) = server.seen
    assert path == "models.invalid:443" and headers["Proxy-Authorization"] and "secret" not in str(headers)
    assert "407" in str(paused.value) and "proxy-password" not in str(paused.value)


@pytest.mark.parametrize(
    ("spec", "environment", "words"),
    [
        (ModelSpec("gpt-6"), {}, "provider/name"),
        (ModelSpec("opnai/x"), {}, "did you mean `openai`"),
        (ModelSpec("openai/x"), {"OPENAI_API_KEY": "", "OPENAI_BASE_URL": ""}, "OPENAI_API_KEY"),
        (ModelSpec("anthropic/x"), {"ANTHROPIC_API_KEY": ""}, "ANTHROPIC_API_KEY"),
        (ModelSpec("llamacpp/x"), {"LLAMACPP_API_BASE": ""}, "LLAMACPP_API_BASE"),
        (ModelSpec("openai/x"), {"OPENAI_API_KEY": "secret\nmore"}, "line break"),
        (ModelSpec("openai/x", api_base="localhost:8000"), {}, "api_base is not an http"),
        (ModelSpec("openai/x", api_base="http://localhost:port"), {}, "api_base is not an http"),
        (ModelSpec("openai/x", api_base="http://me:secret@localhost"), {}, "password"),
        (ModelSpec("openai/x", api_base=ELSEWHERE), {"ALL_PROXY": "socks5://localhost:1"}, "ALL_PROXY"),
        (ModelSpec("openai/x", {"stream": True}), {}, "`stream`"),
        (ModelSpec("openai/x", {"api_key": "secret"}), {}, "OPENAI_API_KEY"),
        (ModelSpec("openai/x", {"api_base": ELSEWHERE}), {}, "OPENAI_BASE_URL"),
    ],
)
def test_bad_settings_are_named_before_any_call(server, monkeypatch, spec, environment, words):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=words) as refused:
        open_model(spec)
    assert "secret" not in str(refused.value)


def test_ollamas_own_spelling_of_its_address(server, monkeypatch):
    monkeypatch.delenv("OLLAMA_BASE_URL")
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    assert server.ask(name="ollama/x").reply == REPLY


def test_secret_values_leave_out_stand_ins(server, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "EMPTY")
    assert set(secret_values()) == {key_of(name) for name in PROVIDERS if name != "vllm"}


def test_usage_and_cost(server):
    usage = server.ask(claude(), name=CLAUDE).usage
    # Dollars a million tokens: 3 in, 0.30 read from the cache, 3.75 written to it, 15 out.
    assert usage == Usage(900, 40, 700, 100, pytest.approx((100 * 3 + 700 * 0.3 + 100 * 3.75 + 40 * 15) / 1e6))
    counts = {"prompt_tokens": 900, "completion_tokens": 40, "total_tokens": 1000, "cost": 0.5}
    counts["prompt_tokens_details"] = {"cached_tokens": 800}
    assert server.ask(chat(usage=counts), name="openrouter/a/b").usage == Usage(900, 100, 800, 0, 0.5)
    assert server.ask(chat(usage=counts)).usage.cost is None
    assert server.ask(name="vllm/x").usage.cost is None


def test_which_models_have_a_price():
    assert all(map(has_price, [CLAUDE, "openai/gpt-4o", "gemini/gemini-2.5-pro"]))
    assert not any(map(has_price, ["openai/scripted", "openai/gpt-unheard-of", "azure/mine", "nobody/x", "ollama/x"]))
    assert cost_of("openai/gpt-4o", Usage(1_000_000, 0)) == 2.5


def test_an_unpriced_call_loads_neither_prices_nor_an_sdk():
    script = """if True:
        import os, sys, provider_mock
        server = provider_mock.Provider()
        os.environ["OPENAI_BASE_URL"] = server.url
        assert server.ask().reply
        print(*sys.modules)
    """
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parent, text=True)
    assert not {"genai_prices", "anthropic", "pydantic"} & set(loaded.split())
