"""`reyn mcp`, as the official client sees it."""

import asyncio
import json
import signal

import jsonschema
import mcp_types as types
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import Client, MCPError, StdioServerParameters
from support import NOTE, REYN, STALL, acts, calls, echoes, ends, file, gives_up, moves, until

from reyn.mcp_server import schemas
from reyn.skill.schema import Schema

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])
QUESTION = acts({"kind": "ask_user", "question": "Who?", "suggestions": ["Ann"]})
PERSON = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}


def talk(app, conversation, *flags, **options):
    """The server starts outside the project, as it does under a real client."""
    words = ["mcp", "--project", str(app.root), *flags]
    server = StdioServerParameters(command=REYN, args=words, env=app.env, cwd=app.home)

    async def main():
        async with Client(server, read_timeout_seconds=60, **options) as client:
            return await conversation(client)

    return asyncio.run(main())


def call(app, *flags, **options):
    return talk(app, lambda client: client.call_tool("main", {"text": "hi"}), *flags, **options)


async def tools_of(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


@both_protocols
def test_a_skill_is_a_tool_with_progress_and_a_journal(app, llm, mode):
    app.skill(phases={"first": {}, "second": {"input": "note"}}, graph={"first": "second"}, description="Notes.")
    llm.will(moves("second", {"text": "a"}), ends({"text": "b"}))
    seen = []

    async def on_progress(progress, total, message):
        seen.append((progress, message))

    async def conversation(client):
        return await tools_of(client), await client.call_tool("main", {"text": "hi"}, progress_callback=on_progress)

    tools, result = talk(app, conversation, "--model", "openai/other", mode=mode)
    assert list(tools) == ["main"] and tools["main"].description == "Notes."
    assert tools["main"].input_schema["required"] == ["text"]
    assert tools["main"].output_schema["properties"] == NOTE["properties"]
    assert result.structured_content == json.loads(result.content[0].text) == {"text": "b"}
    run_id = result.meta["reyn/run_id"]
    assert app.summary(run_id)["status"] == "finished"
    assert llm.requests[0]["model"] == "other"
    assert [progress for progress, _ in seen] == list(range(1, len(seen) + 1))
    assert {f"run {run_id}: first", f"run {run_id}: second"} == {message for _, message in seen}


@both_protocols
def test_unions_lists_and_references(app, llm, mode):
    people = {"type": "array", "items": {"$ref": "person.yaml"}}
    tree = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}, "any": True}}
    known = {"person": PERSON, "people": people, "tree": tree}
    app.skill(phases={"only": {"input": "people | tree"}}, schemas=known, final_output="people")
    app.skill("trees", phases={"only": {"input": "tree"}}, schemas=known, final_output="tree")
    llm.always(echoes)
    good, bad = {"people": [{"name": "Ann"}]}, [{"people": [{}]}, {"tree": {"kids": [1]}}, {}, {"other": 1}]

    async def conversation(client):
        schema = (await tools_of(client))["main"].input_schema
        check = jsonschema.validators.validator_for(schema)(schema).is_valid
        assert check(good) and check({"tree": {"kids": [{"kids": []}]}})
        assert (await client.call_tool("main", good)).structured_content == good
        assert (await client.call_tool("trees", {"kids": [{}]})).structured_content == {"kids": [{}]}
        for arguments in [*bad, good | {"tree": {}}]:
            result = await client.call_tool("main", arguments)
            assert not check(arguments) and result.is_error and "does not fit" in result.content[0].text

    talk(app, conversation, mode=mode)
    assert len(llm.requests) == 2


def test_the_output_schema_is_as_lenient_as_the_run(app, llm):
    team = {"type": "object", "required": ["lead"], "properties": {"lead": {"$ref": "person.yaml"}}}
    app.skill(schemas={"person": PERSON, "team": team}, final_output="team")
    llm.always(ends({"lead": {}}, type="team"))
    assert call(app).structured_content == {"lead": {}}
    strict = talk(app, tools_of, "--strict")["main"].output_schema
    assert not jsonschema.Draft7Validator(strict).is_valid({"lead": {}})


def test_a_pattern_that_the_client_cannot_read_costs_no_result(app, llm):
    app.skill(schemas={"note": {"type": "object", "properties": {"text": {"pattern": r"^\p{L}+$"}}}})
    llm.will(ends({"text": "né"}))
    assert call(app).structured_content == {"text": "né"}


KEYS = st.sampled_from("ab")
VALUES = st.recursive(st.integers(0, 1), lambda inner: st.dictionaries(KEYS, inner), max_leaves=5)


def compound(inner):
    below = st.dictionaries(KEYS, inner | st.sampled_from([{"$ref": "#"}, {"$ref": "#/definitions/needy"}]))
    optional = {"properties": below, "required": st.lists(KEYS, unique=True), "oneOf": st.lists(inner, min_size=1)}
    return st.fixed_dictionaries({}, optional=optional | dict.fromkeys(("not", "if", "then", "else"), inner))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(compound(st.recursive(st.just({"required": ["a"]}), compound, max_leaves=4)), st.lists(VALUES, min_size=8))
def test_whatever_a_lenient_run_accepts_fits_the_published_schema(raw, values):
    raw = raw | {"definitions": {"needy": {"required": ["b"]}}}
    published = jsonschema.Draft7Validator(schemas._as_object({"out": schemas._widened(raw, lenient=True)}))
    for value in values:
        assert Schema(raw).check(value, lenient=True) or published.is_valid({"out": value})


def test_an_abort_and_a_pause_say_how_to_go_on(app, llm):
    app.skill(ops=["ask_user", "file"])
    llm.will(gives_up("no idea"), QUESTION, acts(file("read", "reyn.yaml")))

    async def conversation(client):
        return [await client.call_tool("main", {"text": "hi"}) for _ in range(3)]

    results = talk(app, conversation, "--max-tokens", "10")
    assert all(result.is_error for result in results)
    (aborted, first), (asked, second), (spent, third) = ((r.content[0].text, r.meta["reyn/run_id"]) for r in results)
    assert "no idea" in aborted and f"reyn show {first}" in aborted
    assert "Who?" in asked and f"reyn resume {second} --answer TEXT" in asked
    assert "--max-tokens" in spent and f"reyn resume {third}" in spent
    llm.will(ends())
    assert app.reyn("resume", second, "--answer", "Ann", "--max-tokens", "0").data == {"text": "ok"}


@both_protocols
def test_questions_are_put_to_a_client_that_can_ask(app, llm, mode):
    app.skill(ops=["ask_user"])
    llm.will(QUESTION, QUESTION, ends(), QUESTION)
    answers, asked = ["Ann", "Bo"], []

    async def elicit(context, params):
        asked.append(params.message)
        if not answers:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"answer": answers.pop(0)})

    async def conversation(client):
        return [await client.call_tool("main", {"text": "hi"}) for _ in range(2)]

    answered, declined = talk(app, conversation, mode=mode, elicitation_callback=elicit)
    assert answered.structured_content == {"text": "ok"} and asked == ["Who?"] * 3
    assert [result["answer"] for result in llm.frames[2]["control_ir_results"]] == ["Ann", "Bo"]
    assert declined.is_error and app.summary(declined.meta["reyn/run_id"])["status"] == "paused"


def test_only_the_operator_chooses_skills_and_allowances(app, llm):
    unsafe = {"python": [{"module": "code", "function": "loud", "mode": "unsafe"}]}
    code = "def loud(artifact):\n    print('noise')\n    return 1"
    app.skill(code=code, post=[calls("loud", "n", mode="unsafe")], permissions=unsafe)
    app.skill("other")
    llm.always(ends())

    async def conversation(client):
        assert list(await tools_of(client)) == ["main", "word_stats_demo"]
        for name in ("other", "reyn/project/other"):
            with pytest.raises(MCPError, match="there is no tool"):
                await client.call_tool(name, {"text": "hi"})
        return await client.call_tool("main", {"text": "hi"})

    refused = talk(app, conversation, "reyn/project/main", "word_stats_demo")
    assert refused.is_error and "--allow-unsafe-python" in refused.content[0].text and not llm.requests
    assert call(app, "--allow-unsafe-python").structured_content == {"text": "ok", "n": 1}


def test_a_broken_skill_hides_no_other(app):
    app.skill("two words")
    app.skill(entry="missing")

    async def conversation(client):
        assert list(await tools_of(client)) == ["two_words"]
        result = await client.call_tool("main", {"text": "hi"})
        assert result.is_error and "skill.md:" in result.content[0].text

    talk(app, conversation)


def test_a_wrong_start_is_explained(app):
    app.skill()
    app.reyn("mcp", cwd=app.home).exits(2, "--project")
    app.reyn("mcp", "mian").exits(2, "did you mean `main`")


def test_a_call_that_is_given_up_leaves_a_run_to_resume(app, llm):
    app.skill()
    llm.will(STALL, ends())

    async def conversation(client):
        stalled = asyncio.ensure_future(client.call_tool("main", {"text": "hi"}))
        await asyncio.to_thread(until, llm.stalled.is_set)
        assert not (await client.call_tool("main", {"text": "beside it"})).is_error
        stalled.cancel()
        await asyncio.to_thread(until, lambda: app.reyn("runs", "--json", "--status", "interrupted").rows)

    talk(app, conversation)
    llm.will(ends())
    assert app.reyn("resume").data == {"text": "ok"}


@pytest.mark.parametrize("ending", ["signal", "end of input"])
def test_it_writes_only_protocol_and_ends_with_a_run_in_flight(app, llm, ending):
    app.skill()
    app.skill("broken", entry="missing")
    llm.will(STALL)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
        {"id": 3, "method": "tools/call", "params": {"name": "main", "arguments": {"text": "hi"}}},
    ]
    with app.spawn("mcp", env={"OTEL_TRACES_EXPORTER": "console"}) as server:
        try:
            server.stdin.write("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages).encode())
            server.stdin.flush()
            until(llm.stalled.is_set)
            server.send_signal(signal.SIGTERM) if ending == "signal" else server.stdin.close()
            assert server.wait(30) == (130 if ending == "signal" else 0)
            out, err = server.stdout.read(), server.stderr.read().decode()
        finally:
            server.kill()
    assert {json.loads(line)["jsonrpc"] for line in out.splitlines()} == {"2.0"}
    assert "`broken` is left out" in err and "invoke_workflow main" in err and "Traceback" not in err
    assert [run["status"] for run in app.reyn("runs", "--json").rows] == ["interrupted"]
