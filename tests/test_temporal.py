"""What is particular to the Temporal host. The contract and the steps are tested on it in their own modules."""

import base64
import json
import random
import shutil
import signal
import subprocess
import sys
import threading
import zlib
from collections import Counter

import pexpect
import pytest
from support import API_KEY, REYN, STALL, acts, calls, echoes, ends, file, moves, until

ASK = {"kind": "ask_user", "question": "Which colour?", "suggestions": ["red"]}
LOOP = {"phases": {"loop": {"input": "user_message | note"}}, "graph": {"loop": ["loop", "end"]}}


def each(apply, **keys):
    return {"type": "iterate", "over": "items", "into": "results", "apply": apply} | keys


def over_items(app, *steps, **keys):
    app.skill(phases={"only": {"input": "thing"}}, final_output="thing", post=list(steps), **keys)


def text_of(frame):
    return frame["input_artifact"]["data"]["text"]


def noise(size, seed=0):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def payloads(app, run_id="t"):
    """The history as Temporal holds it, and each of Reyn's payloads in it, decompressed."""
    history = app.temporal("workflow", "show", "-w", run_id, "-o", "json").stdout
    found = [history]

    def unpack(fields):
        if isinstance(data := fields.get("data"), str) and (raw := base64.b64decode(data)).startswith(b"\x01"):
            found.append(zlib.decompress(raw[1:]).decode())

    json.loads(history, object_hook=unpack)
    return found


def test_a_run_reads_as_it_does_on_the_embedded_host(cluster, llm):
    llm.always(echoes)
    cluster.skill("inner")
    over_items(cluster, each({"type": "run_skill", "skill": "inner"}, max_parallel=1))
    input, here = {"items": ["a", "b"]}, ("--temporal", "off")
    live = cluster.run("--events", input=input)
    assert live.json == cluster.run(*here, input=input).json == cluster.run(input=input).json
    assert len(llm.frames) == 6
    cluster.run(input={"items": []}).exits(2, "another skill or input")
    cluster.workers[0].kill()  # reading needs none

    def outline(events):
        return [(event["seq"], event["kind"], event.get("op_invocation_id")) for event in events]

    embedded = outline(cluster.reyn("events", "t", "--json", *here).rows)
    assert outline(cluster.events()) == outline(map(json.loads, live.err.splitlines())) == embedded
    shown = cluster.reyn("show", "t", "--frame", "--json").json
    assert list(shown["frames"].values()) == llm.frames[:3]
    assert (shown["status"], shown["calls"]) == ("finished", 3)
    until(lambda: [row["calls"] for row in cluster.reyn("runs", "--json", "--status", "finished").rows] == [3])
    assert cluster.reyn("runs", "--json", "--skill", "inner").ok().rows == []
    cluster.reyn("show", "other").exits(2, "no run `other`")


def test_a_question_in_a_sub_skill_is_answered_from_another_process_after_a_restart(cluster, llm):
    cluster.skill("inner", ops=["ask_user"])
    cluster.skill(ops=["run_skill"])
    llm.will(acts({"kind": "run_skill", "skill": "inner", "input": "hi"}), acts(ASK))
    llm.always(lambda frame: ends({"text": json.dumps(frame["control_ir_results"])}))
    cluster.run().exits(3, "Which colour?", f"reyn resume t --temporal {cluster.address} --answer")
    until(lambda: cluster.summary()["status"] == "paused")
    cluster.workers[0].kill()
    shutil.rmtree(cluster.root / "reyn")  # the run carries its files
    cluster.worker()
    cluster.resume().exits(3, "Which colour?")
    cluster.resume("--retry").exits(2, "no effect in doubt")
    assert "green" in cluster.resume("--answer", "green").data["text"]
    cluster.resume("--answer", "blue").exits(2, "has ended")
    assert len(llm.frames) == 4
    assert [event["answer"] for event in cluster.events("question_answered")] == ["green"]


def test_a_question_is_asked_at_a_terminal(cluster, llm):
    cluster.skill(ops=["ask_user"])
    llm.will(acts(ASK), ends())
    cluster.worker()
    words = ["run", "main", "hi", "--temporal", cluster.address]
    with pexpect.spawn(REYN, words, cwd=cluster.root, env=cluster.env, timeout=90) as terminal:
        terminal.expect("Which colour?")
        terminal.expect("> ")
        terminal.sendline("green")
        terminal.expect(pexpect.EOF)
    assert (terminal.exitstatus, llm.results[0]["answer"]) == (0, "green")


def test_limits_and_an_outage_pause(cluster, llm):
    cluster.configure(safety={"timeout": {"llm_max_retries": 0}})
    cluster.skill("inner")
    over_items(cluster, each({"type": "run_skill", "skill": "inner"}, max_parallel=1))
    llm.will(echoes, echoes, 503, STALL)
    llm.always(echoes)
    cluster.run("--max-tokens", "1", input={"items": list("abcd")}).exits(3, "--max-tokens")
    cluster.resume("--max-tokens", "0").exits(3, "503")
    cluster.resume("--phase-seconds", "3").exits(3, "--phase-seconds")
    assert cluster.resume("--phase-seconds", "0").data["results"] == [{"text": text} for text in "abcd"]
    assert "".join(map(text_of, llm.frames[1:])) == "abbbcd"
    assert cluster.events("workflow_finished")[0]["spend"]["calls"] == 5


def test_an_effect_in_doubt_pauses_and_is_not_retried(cluster, llm):
    cluster.configure(permissions={"shell": "allow"})
    command = "echo x >> log; until [ -e go ]; do sleep 0.1; done"
    cluster.skill(permissions={"shell": True}, post=[{"type": "run_op", "op": {"kind": "shell", "cmd": command}}])
    llm.always(ends())
    first = cluster.worker("--allow-shell")
    with cluster.running(when=(cluster.root / "log").exists):
        cluster.worker("--allow-shell")
        first.kill()
    cluster.put("go", "")
    cluster.resume().exits(3, "may or may not have taken effect", "--retry")
    cluster.resume().exits(3, "--skip")
    assert cluster.read("log") == "x\n"
    cluster.resume("--retry").ok()
    assert (cluster.read("log"), len(llm.frames)) == ("x\nx\n", 1)


DIES_IN_A_CHANGE = """
import os, sys
from reyn.cli import main
from reyn.ops import file

put = file._put
def put_and_die(*arguments):
    if sys.argv[-1] == "2":
        put(*arguments)
    os.kill(os.getpid(), 9)
file._put = put_and_die
main()
"""


@pytest.mark.parametrize("moment", ["1", "2"], ids=["before", "after"])
def test_a_file_change_is_made_once_when_its_worker_dies(cluster, llm, moment):
    cluster.configure(permissions={"file.write": "allow"})
    cluster.put("list.txt", "|")
    edit = {"type": "run_op", "op": file("edit", "list.txt", old_string="|", new_string="${item}|")}
    over_items(cluster, each(edit, max_parallel=3), permissions={"file.write": [{"path": "list.txt"}]})
    llm.always(echoes)
    cluster.starts_a_worker = False
    words = ["worker", "--temporal", cluster.address, "--shared-disk", "--concurrency", moment]
    doomed = subprocess.Popen([sys.executable, "-c", DIES_IN_A_CHANGE, *words], cwd=cluster.root, env=cluster.env)
    cluster.workers.append(doomed)
    with cluster.running(input={"items": list("abc")}, when=doomed.poll):
        cluster.worker("--shared-disk")
    assert [result["status"] for result in cluster.resume().data["results"]] == ["ok"] * 3
    assert sorted(cluster.read("list.txt")) == list("abc|")


def test_a_client_grants_itself_nothing(cluster, llm):
    llm.always(ends())
    shell = {"type": "run_op", "op": {"kind": "shell", "cmd": "touch made"}}
    cluster.skill(permissions={"shell": True}, post=[shell])
    cluster.skill("reader", ops=["file"])
    cluster.skill("plain")
    plain = cluster.worker()
    cluster.run("--allow-shell").exits(2, "on the worker", "--allow-shell")
    cluster.run(skill="reader").exits(2, "--shared-disk")
    cluster.run("--model", "local/./weights", skill="plain").exits(2, "a client cannot name")
    plain.send_signal(signal.SIGTERM)
    assert plain.wait(60) == 0

    cluster.worker("--allow-shell")
    cluster.run().exits(2, "reyn permissions grant main")
    cluster.reyn("permissions", "grant", "main").ok()
    other = shutil.copytree(cluster.root, cluster.root.with_name("other"))
    changed = other / "reyn/project/main/skill.md"
    changed.write_text(changed.read_text().replace("touch made", "touch planted"))
    cluster.run(cwd=other).exits(2, "its files are not those of the worker's")
    assert not llm.frames
    cluster.run().ok()
    assert [(cluster.root / name).exists() for name in ("made", "planted")] == [True, False]


def test_a_granted_run_outlasts_an_edit_but_not_its_grant(cluster, llm):
    cluster.skill(ops=["ask_user", "file"], permissions={"file.write": [{"path": "out.txt"}]})
    cluster.reyn("permissions", "grant", "main").ok()
    llm.will(acts(ASK), ends(None, file("write", "out.txt", content="done")))
    cluster.run().exits(3)
    cluster.put("reyn/project/main/phases/only.md", "---\ninput: user_message\n---\nChanged.")
    cluster.reyn("permissions", "revoke", "main").ok()
    cluster.resume("--answer", "red").exits(3, "no grant")
    cluster.reyn("permissions", "grant", "main").ok()
    cluster.resume().ok()
    assert (cluster.read("out.txt"), llm.frames[-1]["instructions"]) == ("done", "Handle only.")


def test_no_key_enters_a_history(cluster, llm):
    secret = "credential-5f0c2a9e71"
    cluster.configure(permissions={"shell": "allow"})
    shell = {"type": "run_op", "op": {"kind": "shell", "cmd": "echo [$TOKEN]"}, "into": "said"}
    cluster.skill(permissions={"shell": True}, required_credentials=["TOKEN"], post=[shell])
    cluster.worker("--allow-shell", env={"TOKEN": secret})
    llm.will(401, ends())
    cluster.run(env={"OPENAI_API_KEY": ""}).exits(3, "401")
    assert cluster.resume().data["said"]["stdout"] not in ("[]\n", f"[{secret}]\n")
    stored = "".join(payloads(cluster))
    assert ("echo [$TOKEN]" in stored, secret in stored, API_KEY in stored) == (True, False, False)


def test_cancelling_a_running_and_a_paused_run(cluster, llm):
    cluster.skill("inner")
    cluster.skill(post=[{"type": "run_skill", "skill": "inner", "input": "hi"}], ops=["ask_user"])
    llm.will(ends(), STALL, acts(ASK))
    with cluster.running() as client:
        cluster.reyn("cancel", "t").ok()
        assert client.wait(60) == 1
    cluster.reyn("run", "main", "hi", "--run-id", "p").exits(3)
    cluster.reyn("cancel", "p").ok()
    cluster.reyn("resume", "p").exits(1, "cancelled")
    cluster.reyn("cancel", "p").exits(2, "has ended", "reyn show p --temporal")
    until(
        lambda: (
            json.loads(cluster.temporal("workflow", "list", "-q", "ExecutionStatus='Running'", "-o", "json").stdout)
            == []
        )
    )


def test_a_long_loop_continues_as_new(cluster, llm):
    cluster.skill(**LOOP, ops=["ask_user"])
    text = noise(300_000)
    llm.will(*[moves("loop", {"text": text})] * 12, acts(ASK), ends())
    cluster.run().exits(3)
    assert cluster.resume("--answer", "red").data == {"text": "ok"}
    assert "continuedExecutionRunId" in payloads(cluster)[0]
    assert [event["visit"] for event in cluster.events("phase_started")] == list(range(1, 14))
    until(lambda: [row["calls"] for row in cluster.reyn("runs", "--json").rows] == [14])


def test_large_values_are_compressed_spread_out_or_refused(cluster, llm):
    llm.always(echoes)
    code = "import base64, random\ndef same(text): return text\n"
    code += "def grow(_): return base64.b64encode(random.randbytes(3_000_000)).decode()"
    cluster.skill()
    assert len(cluster.reyn("run", "main", stdin="word " * 2_000_000).data["text"]) == 10_000_000
    cluster.reyn("run", "main", stdin=noise(3_000_000)).exits(2, "MB when compressed")

    wide = each({"type": "run_skill", "skill": "main", "input": "${artifact.text}"})
    del wide["into"]
    cluster.skill("wide", phases={"only": {"input": "thing"}}, final_output="thing", post=[wide])
    cluster.reyn("run", "wide", stdin=json.dumps({"text": noise(900_000), "items": [0] * 8})).ok()
    cluster.skill("grows", code=code, post=[calls("grow", "text", on_error="skip")])
    cluster.run(skill="grows").exits(1, "__post__.0", "MB when compressed")


def test_an_iterate_of_5000_items(cluster, llm):
    llm.always(echoes)
    over_items(cluster, each(calls("double"), max_parallel=50), code="def double(number): return 2 * number")
    cluster.worker(), cluster.worker()
    done = cluster.run(input={"items": list(range(5000))}, timeout=900)
    assert done.data["results"] == list(range(0, 10_000, 2))


def test_items_in_child_workflows_pause_fail_and_see_the_artifact(cluster, llm):
    cluster.configure(safety={"timeout": {"llm_max_retries": 0}})
    cluster.skill("inner")
    llm.will(echoes)
    outages = ["x103"]
    llm.always(lambda frame: (outages.pop() and 503) if text_of(frame) in outages else echoes(frame))
    apply = {"type": "run_skill", "skill": "inner", "input": "${artifact.prefix}${item.n}"}
    over_items(cluster, each(apply, on_error="skip"))
    items = [{"n": n} if n % 20 == 3 else {} for n in range(130)]
    cluster.run(input={"prefix": "x", "items": items}).exits(3, "503")
    assert cluster.resume().data["results"] == [{"text": f"x{n}"} for n in range(3, 130, 20)]
    assert (len(llm.frames), len(cluster.events("step_failed"))) == (9, 123)


def test_killing_one_of_two_workers_under_200_runs(cluster, llm):
    cluster.skill(**LOOP)
    stalled, go_on = [], threading.Event()

    def answer(frame):
        visit = frame["execution"]["current_visit"]
        if visit == 2 and not go_on.is_set():
            stalled.append(text_of(frame))
            go_on.wait(300)
        return (ends if visit == 3 else lambda data: moves("loop", data))({"text": text_of(frame)})

    llm.always(answer)
    cluster.configure(safety={"timeout": {"llm_call_seconds": 600}})
    doomed, _ = cluster.worker("--concurrency", "150"), cluster.worker("--concurrency", "150")
    cluster.put("rows.jsonl", "".join(f'"{n}"\n' for n in range(200)))
    with cluster.spawn("batch", "main", "rows.jsonl", "--concurrency", "200") as batch:
        until(lambda: len(set(stalled)) == 200, 240)
        doomed.kill()
        go_on.set()
        out, err = batch.communicate(timeout=400)
    assert [json.loads(row)["output"]["data"]["text"] for row in out.splitlines()] == list(map(str, range(200))), err
    asked = Counter((text_of(frame), frame["execution"]["current_visit"]) for frame in llm.frames)
    repeated = {visit for (_, visit), times in asked.items() if times > 1}
    assert (len(asked), repeated) == (600, {2}), "only the calls that died with the worker are made again"


def test_a_batch_has_one_budget_and_resumes_where_it_ran(cluster, llm):
    cluster.skill()
    llm.always(echoes)
    words = ("batch", "main", "-", "--batch-id", "b", "--concurrency", "1", "--max-tokens", "1")
    first = cluster.reyn(*words, stdin='"a"\n"b"\n{\n"c"\n').exits(1, "--max-tokens")
    assert [row["status"] for row in first.rows] == ["finished", "paused", "invalid", "paused"]
    cluster.reyn("resume", "b", "--temporal", "off").exits(2, f"--temporal {cluster.address}")
    cluster.reyn("resume", "b").exits(1, "--max-tokens")
    second = cluster.reyn("resume", "b", "--max-tokens", "0")
    assert [row["status"] for row in second.rows] == ["finished", "finished", "invalid", "finished"]
    assert list(map(text_of, llm.frames)) == list("abc")
    until(lambda: len(cluster.reyn("runs", "--json", "--batch", "b").rows) == 3)


PROGRAM = """
import sys, reyn, reyn.testing
try:
    reyn.run("main", "hi", run_id="t", temporal=sys.argv[1])
except reyn.WorkflowPausedError as pause:
    print(pause.waits[0].message, reyn.resume(pause.run_id, answer="red", temporal=sys.argv[1]).data)
print([event["kind"] for event in reyn.stream("main", "hi", temporal=sys.argv[1])][-1])
try:
    reyn.run("main", "hi", model=reyn.testing.ScriptedModel(), temporal=sys.argv[1])
except reyn.UsageError as error:
    print(error)
"""


def test_the_python_api_and_the_setting(cluster, llm):
    cluster.skill(ops=["ask_user"])
    llm.will(acts(ASK))
    llm.always(ends())
    cluster.worker()
    command = [sys.executable, "-c", PROGRAM, cluster.address]
    done = subprocess.run(command, cwd=cluster.root, env=cluster.env, capture_output=True, text=True, timeout=120)
    expected = ["Which colour? {'text': 'ok'}", "workflow_finished", "a model object cannot be sent to a worker"]
    assert done.stdout.splitlines()[:3] == expected, done.stderr

    def show():
        return subprocess.run([REYN, "show", "t"], cwd=cluster.root, env=cluster.env, capture_output=True, text=True)

    cluster.configure(temporal=cluster.address)
    assert "reyn trust" in show().stderr
    cluster.reyn("trust").ok()
    assert "finished" in show().stdout


def test_with_no_worker_the_client_says_so_and_the_run_waits(cluster, llm):
    cluster.skill()
    llm.always(ends())
    cluster.starts_a_worker = False
    with cluster.spawn("run", "main", "hi", "--run-id", "t") as client:
        assert b"waiting for a worker" in client.stderr.readline()
        client.send_signal(signal.SIGINT)
        assert client.wait(60) == 130
    cluster.worker()
    assert cluster.resume().data == {"text": "ok"}


def test_bad_addresses(app):
    app.skill()
    app.run("--temporal", "localhost").exits(2, "HOST:PORT")
    app.reyn("worker").exits(2, "--temporal")


def test_a_batch_never_takes_the_runs_of_another_with_its_id(cluster, llm):
    cluster.skill()
    llm.always(echoes)
    cluster.reyn("batch", "main", "-", "--batch-id", "b", stdin='"mine"\n').ok()
    assert cluster.reyn("runs", "--batches", "--json").json["calls"] == 1
    cluster.reyn("show", "b").exits(2, "is a batch")
    until(lambda: cluster.reyn("runs", "--json").rows)
    (cluster.root / ".reyn/journal.db").unlink()  # as on another machine
    cluster.reyn("batch", "main", "-", "--batch-id", "b", stdin='"yours"\n').exits(2, "another --batch-id")
    cluster.reyn("run", "main", "hi", "--run-id", "c.1").ok()
    cluster.reyn("batch", "main", "-", "--batch-id", "c", stdin='"yours"\n').exits(3)
    assert cluster.reyn("resume", "c").exits(1, "another --batch-id").rows[0]["status"] == "aborted"


def test_an_answer_that_no_worker_takes_can_be_interrupted(cluster, llm):
    cluster.skill(ops=["ask_user"])
    llm.will(acts(ASK))
    worker = cluster.worker()
    cluster.run().exits(3)
    worker.kill()
    for words in (("resume", "t", "--answer", "red"), ("cancel", "t")):
        with cluster.spawn(*words) as client:
            assert b"waiting for a worker" in client.stderr.readline()
            client.send_signal(signal.SIGINT)
            assert (b"Traceback" in client.communicate(timeout=60)[1], client.returncode) == (False, 130)
