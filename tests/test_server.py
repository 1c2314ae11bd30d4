import json
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from served import TOKEN, served
from support import STALL, acts, echoes, ends, gives_up, moves, until

SSE = {"Accept": "text/event-stream"}
ASKS = acts({"kind": "ask_user", "question": "Which one?", "suggestions": ["red", "blue"]})
TWO_PHASES = {"phases": {"first": {}, "second": {"input": "note"}}, "graph": {"first": ["second"]}}


@pytest.fixture
def server(app):
    app.skill(ops=["ask_user"])
    with served(app) as server:
        yield server


def streamed(response):
    for line in response:
        if line.startswith(b"id: "):
            event = json.loads(response.readline().removeprefix(b"data: "))
            assert event["seq"] == int(line[4:])
            yield event


def test_a_run_from_start_to_output(server, app, llm):
    gate = threading.Event()
    llm.will(lambda frame: gate.wait(30) and echoes(frame), gives_up("no way"))
    started = server.post("/v1/runs", {"skill": "main", "input": "héllo"})
    run_id = started.json["run_id"]
    assert (started.status, started.json["status"], started.json["output"]) == (202, "running", None)
    assert started.headers["Location"] == f"/v1/runs/{run_id}"
    assert app.summary(run_id)["status"] == "running"
    gate.set()
    assert server.reaches(run_id, "finished")["output"] == {"type": "note", "data": {"text": "héllo"}}
    aborted = server.reaches(server.start(), "aborted")
    assert aborted["output"] is None and "no way" in aborted["error"]


def test_token_host_and_origin(server):
    for path, operations in server.get("/openapi.json").json["paths"].items():
        for method in operations:
            path = re.sub(r"\{\w+\}", "x", path)
            server.request(method.upper(), path, None, {"Authorization": None}).fails(401, "bad_token")
    for wrong in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
        server.get("/v1/runs", {"Authorization": wrong}).fails(401, "bad_token")
    server.get(f"/v1/runs?token={TOKEN}", {"Authorization": None}).fails(401, "bad_token")
    for path in ("/", "/v1/runs"):
        for host in ("elsewhere.test", f"localhost.elsewhere.test:{server.port}", ""):
            server.get(path, {"Host": host}).fails(403, "bad_host")
        for origin in ("http://elsewhere.test", "null", "http://127.0.0.1:1"):
            server.get(path, {"Origin": origin}).fails(403, "bad_origin")
    assert server.get("/v1/runs", {"Origin": server.url}).json["runs"] == []
    assert server.get("/v1/runs", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}).status == 200
    with socket.create_connection(("127.0.0.1", server.port)) as raw:  # a token pasted with its carriage return
        raw.sendall(f"GET /v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    assert TOKEN not in server.log


def test_a_made_token_an_allowed_host_and_bad_flags(app):
    with served(app, "--allow-host", "Reyn.test", env={"REYN_TOKEN": ""}) as server:
        server.get("/v1/runs", {"Authorization": "Bearer "}).fails(401, "bad_token")
        server.token = re.search(r"Token: +(\S{40,})", server.log)[1]
        assert server.get("/v1/runs", {"Host": "reyn.test", "Origin": "https://reyn.test"}).status == 200
        app.reyn("serve", "--port", server.port).exits(2, "cannot listen", "--port")
    app.reyn("serve", "--host", "").exits(2, "it is empty")
    app.reyn("serve", "--port", "0", env={"REYN_TOKEN": "two words"}).exits(2, "REYN_TOKEN")


def test_bad_requests_start_nothing(server, app, llm):
    app.skill("shelly", permissions={"shell": True})
    app.put("reyn/project/broken/skill.md", "---\nname: broken\n---\n")
    app.put("loose/skill.md", app.read("reyn/project/main/skill.md"))
    for body in (b"{", b"[]", b"\xff", b'{"skill":"main","skill":"main","input":1}', b'{"skill":"main","input":NaN}'):
        server.post("/v1/runs", body).fails(400, "bad_request")
    for field, value in {"model": "openai/other", "allow_shell": True, "max_tokens": 0, "run_id": "x"}.items():
        server.post("/v1/runs", {"skill": "main", "input": "hi", field: value}).fails(400, "bad_request", field)
    for path in ("reyn/project/main", str(app.root / "reyn/project/main"), "../project/main", "loose", "", "é" * 199):
        server.post("/v1/runs", {"skill": path, "input": "hi"}).fails(404, "not_found")
    server.post("/v1/runs", {"skill": "main", "input": {"text": 1}}).fails(422, "bad_input")
    server.post("/v1/runs", {"skill": "broken", "input": "hi"}).fails(422, "bad_skill", "skill.md:")
    server.post("/v1/runs", {"skill": "shelly", "input": "hi"}).fails(403, "not_granted", "--allow-shell")
    server.post("/v1/runs", None, {"Content-Length": str(1 << 30)}).fails(413, "too_large")
    server.post("/v1/runs", (b" " * (1 << 20) for _ in range(33))).fails(413, "too_large")
    server.get("/v1/runs?status=done").fails(400, "bad_request")
    server.get("/v1/runs/none").fails(404, "not_found")
    server.get("/viewer/../api.py").fails(404, "not_found")
    server.request("DELETE", "/v1/runs").fails(405, "bad_method")
    assert (server.ids(), llm.requests) == ([], [])
    skills = {skill["name"]: skill for skill in server.get("/v1/skills").json["skills"]}
    assert list(skills["main"]["input"]) == ["user_message"] and "skill.md:" in skills["broken"]["error"]


def test_an_idempotency_key_starts_one_run_across_restarts(app, llm):
    app.skill()
    llm.always(echoes)
    body, key = {"skill": "main", "input": "hi"}, {"Idempotency-Key": "order 17"}
    with served(app) as server, ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: server.post("/v1/runs", body, key), range(16)))
        assert Counter(reply.status for reply in replies) == {202: 1, 200: 15}
        (run_id,) = {reply.json["run_id"] for reply in replies}
        output = server.reaches(run_id, "finished")["output"]
    with served(app) as server:
        assert server.post("/v1/runs", body, key).json["output"] == output
        for other in ({"input": "ho"}, {"input": 5}, {"skill": "word_stats_demo"}):
            server.post("/v1/runs", body | other, key).fails(409, "conflict", "Idempotency-Key")
        assert server.ids() == [run_id] and len(llm.requests) == 1


def test_listing_filters_and_pages(server, app, llm):
    app.skill("other")
    llm.always(lambda frame: gives_up("no") if "bad" in str(frame["input_artifact"]) else echoes(frame))
    good = [server.reaches(server.start(), "finished")["run_id"] for _ in range(4)]
    bad = server.reaches(server.start("bad", "other"), "aborted")["run_id"]
    assert server.ids() == server.ids("status=aborted&status=finished") == [bad, *reversed(good)]
    assert server.ids("status=aborted") == server.ids("skill=other") == [bad]
    page = server.get("/v1/runs?skill=main&limit=2").json
    last = server.get(f"/v1/runs?skill=main&limit=2&before={page['next']}").json
    assert ([run["run_id"] for run in page["runs"] + last["runs"]], last["next"]) == (good[::-1], None)


def test_answering_and_cancelling(server, llm):
    llm.will(ASKS, ends(), ASKS, STALL)
    run_id = server.start()
    (wait,) = server.reaches(run_id, "paused")["waits"]
    assert (wait["reason"], wait["message"], wait["suggestions"]) == ("question", "Which one?", ["red", "blue"])
    server.post(f"/v1/runs/{run_id}/resume", {"decision": "retry"}).fails(409, "conflict")
    assert server.post(f"/v1/runs/{run_id}/answer", {"answer": "blue", "op": wait["op_id"]}).status == 202
    assert server.reaches(run_id, "finished")["waits"] == [] and llm.results[0]["answer"] == "blue"
    for action, body in {"answer": {"answer": "red"}, "resume": None, "cancel": None}.items():
        server.post(f"/v1/runs/{run_id}/{action}", body).fails(409, "conflict", "finished")

    paused = server.reaches(server.start(), "paused")["run_id"]
    running = server.start()
    until(llm.stalled.is_set)
    server.post(f"/v1/runs/{running}/resume").fails(409, "conflict", "already running")
    for run_id in (paused, running):
        assert server.post(f"/v1/runs/{run_id}/cancel").json["error"] == "the run was cancelled"


@pytest.mark.parametrize("driver", ["the server", "another process"])
def test_events_stream_live_and_resume(server, app, llm, driver):
    gate = threading.Event()
    llm.will(lambda frame: gate.wait(30) and ends({"text": "two\n\ndata: lines"}))
    process = app.spawn("run", "main", "hi") if driver == "another process" else None
    run_id = until(server.ids)[0] if process else server.start()
    path, seen = f"/v1/runs/{run_id}/events", []
    with server.open("GET", path, None, SSE) as response:
        for event in streamed(response):
            seen.append(event)
            if event["kind"] == "context_built":
                gate.set()
    assert seen[-1]["output"]["data"] == {"text": "two\n\ndata: lines"}
    assert seen == server.get(path).json["events"] == app.events(run_id=run_id)
    with server.open("GET", f"{path}?after=1", None, SSE | {"Last-Event-ID": "3"}) as response:
        assert list(streamed(response)) == seen[3:]
    assert server.get(path, SSE | {"Last-Event-ID": str(len(seen))}).status == 204
    assert server.get(f"{path}?after=1&limit=2").json == {"events": seen[1:3], "next": 3}
    assert server.get(f"{path}?kind=workflow_finished").json == {"events": seen[-1:], "next": None}
    assert not process or process.communicate()[0]


def test_visits_frames_and_the_stored_graph(server, app, llm):
    step = {"type": "run_skill", "skill": "main", "into": "inner"}
    app.skill("outer", **TWO_PHASES | {"phases": {"first": {"preprocessor": [step]}, "second": {"input": "note"}}})
    llm.will(ends(), "not JSON", moves("second", {"text": "on"}), ends())
    run = f"/v1/runs/{server.reaches(server.start(skill='outer'), 'finished')['run_id']}"
    app.skill("outer")
    assert [(it["name"], it["next_phases"]) for it in server.get(f"{run}/graph").json["phases"]] == [
        ("first", ["second"]),
        ("second", []),
    ]
    page = server.get(f"{run}/visits").json
    outline = [(visit["key"], visit["depth"], visit["rejected"]) for visit in page["visits"]]
    assert outline == [("first.1", 0, 1), ("first.1.pre.0/only.1", 1, 0), ("second.2", 0, 0)]
    assert server.get(f"{run}/visits?after={page['settled_seq']}").json["visits"] == []
    server.get(f"{run}/visits?after=4").fails(404, "not_found")
    assert server.get(f"{run}/visits/first.1").json["calls"][0]["findings"]
    assert list(server.get(f"{run}/visits/first.1.pre.0%2Fonly.1/frames").json["frames"].values()) == llm.frames[:1]
    assert list(server.get(f"{run}/visits/first.1/frames").json["frames"].values()) == llm.frames[1:3]
    for key in ("first.9", "first", "first.1.call.0", "first.1.pre.0", "first.9/frames"):
        server.get(f"{run}/visits/{key}").fails(404, "not_found")


def test_each_visit_is_as_the_command_line_tells_it(server, app, llm):
    inner = {"type": "run_skill", "skill": "main", "input": "x", "into": "inner"}
    items = {"type": "iterate", "over": "items", "apply": {"type": "run_skill", "skill": "middle"}, "into": "each"}
    app.skill("middle", post=[inner])
    app.skill("outer", phases={"only": {"input": "thing", "preprocessor": [items]}}, post=[inner])
    llm.always(ends())
    app.run(skill="outer", input={"items": list("abcdefghijkl")}).ok()
    visits = app.reyn("show", "t", "--json").json["visits"]
    assert len(visits) == 39
    assert [server.get(f"/v1/runs/t/visits/{quote(visit['key'], safe='')}").json for visit in visits] == visits


def test_the_operator_alone_sets_model_and_budget(app, llm):
    app.skill(**TWO_PHASES)
    llm.will(moves("second", {"text": "on"}), ends())
    with served(app, "--max-tokens", "10", "--model", "openai/chosen") as server:
        run_id = server.start()
        assert server.reaches(run_id, "paused")["waits"][0]["reason"] == "budget"
        server.post(f"/v1/runs/{run_id}/resume", {"max_tokens": 0}).fails(400, "bad_request")
        server.post(f"/v1/runs/{run_id}/resume")
        assert server.reaches(run_id, "paused")["calls"] == 1
    with served(app, "--max-tokens", "0") as server:
        server.post(f"/v1/runs/{run_id}/resume")
        server.reaches(run_id, "finished")
    assert [request["model"] for request in llm.requests] == ["chosen"] * 2


@pytest.mark.parametrize("flag", ["--allow-shell", "--allow-unsafe-python"])
def test_a_run_with_an_allowance_needs_a_server_with_it(app, llm, flag):
    app.skill()
    llm.will(STALL, ends())
    app.kill_run(flag)
    with served(app) as server:
        until(lambda: "t is not resumed" in server.log)
        server.post("/v1/runs/t/resume").fails(403, "not_granted", flag)
        server.post("/v1/runs/t/answer", {"answer": "yes"}).fails(403, "not_granted", flag)
    assert len(llm.requests) == 1
    with served(app, flag) as server:
        server.reaches("t", "finished")


def test_batches_are_left_alone(app, llm):
    app.skill()
    llm.will(STALL)
    app.put("rows.jsonl", '"hi"\n')
    with app.spawn("batch", "main", "rows.jsonl", "--batch-id", "b") as batch:
        until(llm.stalled.is_set)
        batch.kill()
    with served(app) as server:
        (row,) = server.ids("batch=b&status=interrupted")
        for run_id in (row, "b"):
            server.post(f"/v1/runs/{run_id}/resume").fails(409, "conflict", "reyn resume b")
        assert server.get("/v1/runs/b/visits").json["visits"] == []
    assert len(llm.requests) == 1


def test_the_cap_on_runs_and_sigterm(app, llm):
    app.skill()
    llm.always(STALL)
    with served(app, "--max-runs", "3") as server:
        ids = [server.start() for _ in range(3)]
        refused = server.post("/v1/runs", {"skill": "main", "input": "hi"})
        refused.fails(429, "too_many_runs")
        assert refused.headers["Retry-After"]
        until(lambda: len(llm.requests) == 3)
        with server.open("GET", f"/v1/runs/{ids[0]}/events", None, SSE):
            server.process.send_signal(signal.SIGTERM)
            assert server.process.wait(30) == 0
    llm.always(echoes)
    with served(app, "--no-browser", command="ui") as viewer:
        assert viewer.ids("status=interrupted") == ids[::-1]
    with served(app, "--max-runs", "1") as server:
        until(lambda: len(server.ids("status=finished")) == 3)
        assert re.findall("resumed|finished", server.log) == ["resumed", "finished"] * 3


def test_killed_with_200_runs_in_flight(app, llm):
    app.skill(**TWO_PHASES)
    killed = threading.Event()

    def reply(frame):
        if frame["current_phase"] == "first":
            return moves("second", frame["input_artifact"]["data"])
        return echoes(frame) if killed.is_set() else STALL

    def asked(phase):
        return Counter(it["input_artifact"]["data"]["text"] for it in llm.frames if it["current_phase"] == phase)

    llm.always(reply)
    with served(app) as server, ThreadPoolExecutor(8) as pool:
        texts = [f"row {number}" for number in range(200)]
        ids = list(pool.map(server.start, texts))
        until(lambda: len(asked("second")) == 200)
        assert len(server.ids("status=running&limit=1000")) == 200
    killed.set()
    with served(app) as server:
        until(lambda: len(server.ids("status=finished&limit=1000")) == 200, 60)
        runs = [server.get(f"/v1/runs/{run_id}").json for run_id in ids]
    assert [(run["output"]["data"]["text"], run["calls"]) for run in runs] == [(text, 2) for text in texts]
    assert asked("first") == Counter(texts)


@pytest.mark.skipif(not shutil.which("schemathesis"), reason="there is no `schemathesis` command on PATH")
def test_schemathesis_finds_no_fault(server, app, llm):
    llm.will(ends(), ASKS)
    llm.always(echoes)
    ids = [server.reaches(server.start(), status)["run_id"] for status in ("finished", "paused")]
    # Real ids and names take it past the first 404.
    known = {"path.run_id": [*ids, "none"], "path.key": ["only.1", "none"], "body.skill": ["main"]}
    config = [f"[dictionaries.d{n}]\nvalues = {json.dumps(values)}" for n, values in enumerate(known.values())]
    config += ["[parameters]", *(f'"{it}" = {{dictionary = "d{n}", probability = 0.8}}' for n, it in enumerate(known))]
    app.put("schemathesis.toml", "\n".join(config))
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command = ["schemathesis", "run", f"{server.url}/openapi.json", "--seed=1"]
    command += ["--max-examples=15", "--phases=examples,coverage,fuzzing", f"--checks={checks}"]
    command += ["--header", f"Authorization: Bearer {TOKEN}"]
    done = subprocess.run(command, cwd=app.root, env=app.env, capture_output=True, text=True)
    assert done.returncode == 0 and "Tested: 12" in done.stdout, done.stdout + done.stderr
    assert len(server.ids()) > 2
