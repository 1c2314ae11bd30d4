import itertools
import signal
import threading

import crashes
import pytest
from support import STALL, acts, calls, echoes, ends, file, gives_up, moves, until

TWO_PHASES = {"phases": {"first": {}, "second": {"input": "note"}}, "graph": {"first": "second"}}
INNER = {"type": "run_skill", "skill": "inner", "input": "go", "into": "inner"}
SLOW_UNSAFE = """
import os, time
def mark(artifact):
    with open("marks", "a") as marks: marks.write("x")
    while not os.path.exists("release"): time.sleep(0.02)
    return 1
"""


def with_shell(app, **keys):
    app.configure(permissions={"shell": "allow"})
    app.skill(permissions={"shell": True}, **keys)


def hanging(name):
    return {"kind": "shell", "cmd": f"printf x >> {name}; until [ -e release ]; do sleep 0.02; done"}


def test_a_kill_before_and_after_every_journal_write_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(crashes.Path(crashes.__file__).parent))
    expected, _ = crashes.survive(tmp_path / "calm", iter(()))
    assert expected[1]["tally.txt"] == "++++=4$" and expected[1]["log.txt"] == "before after $"
    # The question splits the run between two processes; each is killed at every write of its own.
    for undisturbed in ([], [{}]):
        for moment in itertools.count():
            kills = iter([*undisturbed, {"fatal_write": moment}])
            outcome, hits = crashes.survive(tmp_path / f"{len(undisturbed)}-{moment}", kills)
            assert outcome == expected, f"killed at {moment}"
            if not hits:
                break
        assert moment > 15


def test_a_run_resumes_on_the_files_and_rules_that_it_started_with(app, llm):
    app.skill(**TWO_PHASES, code="def stamp(a): return 'old'", post=[calls("stamp", "stamp")])
    llm.will(moves("second", {"text": "x"}), STALL, ends())
    app.kill_run("--output-language", "fr")
    assert (app.summary()["status"], app.summary()["current_phase"]) == ("interrupted", "second")
    app.skill(code="def stamp(a): return 'new'")
    app.configure(output_language="de", model="openai/another")
    moved = app.root.rename(app.root.with_name("moved"))
    assert app.resume(cwd=moved).data == {"text": "ok", "stamp": "old"}
    assert llm.frames[2] == llm.frames[1] and llm.requests[2]["model"] == "another"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_run_that_bare_resume_finds(app, llm, number):
    app.skill()
    llm.will(STALL, ends())
    with app.running() as process:
        process.send_signal(number)
        assert b"reyn resume t" in process.communicate()[1] and process.returncode == 130
    assert app.reyn("resume").data == {"text": "ok"}
    app.reyn("resume").exits(0, "No run is interrupted")


@pytest.mark.parametrize(("now", "asked"), [("one", 3), ("two", 4)])
def test_a_read_is_made_again_and_later_work_kept_if_it_is_the_same(app, llm, now, asked):
    app.skill(ops=["file"])
    app.put("fact.txt", "one")
    llm.will(acts(file("read", "fact.txt")), acts(file("glob", "*.txt")), STALL)
    app.kill_run()
    app.put("fact.txt", now)
    llm.always(lambda f: ends() if len(f["control_ir_results"]) == 2 else acts(file("glob", "*.txt")))
    app.resume().ok()
    assert llm.results[0]["content"] == now and app.summary()["calls"] == asked


def test_reads_of_finished_visits_and_sub_skills_stand(app, llm):
    reads = {"preprocessor": [{"type": "run_op", "op": file("read", "fact.txt"), "into": "fact"}]}
    app.skill("inner", phases={"deep": reads})
    app.skill(phases={"first": reads, "second": {"input": "note", "preprocessor": [INNER]}}, graph={"first": "second"})
    app.put("fact.txt", "one")
    llm.will(moves("second", {"text": "x"}), echoes, STALL, ends())
    app.kill_run()
    app.put("fact.txt", "two")
    app.resume().ok()
    assert llm.frames[3] == llm.frames[2]


def test_a_read_stands_once_a_question_follows_it(app, llm):
    app.skill(ops=["file", "ask_user"])
    app.put("fact.txt", "one")
    llm.will(acts(file("read", "fact.txt"), {"kind": "ask_user", "question": "Sure?", "suggestions": ["aye"]}), ends())
    app.run().exits(3, "Sure?", "aye", "reyn resume t --answer")
    app.put("fact.txt", "two")
    app.resume("--retry").exits(2, "no effect in doubt")
    app.resume().exits(3, "Sure?")
    app.resume("--answer", "").ok()
    assert (llm.results[0]["content"], llm.results[1]["answer"]) == ("one", "")
    assert len(app.events("question_asked")) == 1
    app.resume("--answer", "again").exits(2, "finished")


@pytest.mark.parametrize(("choice", "marks", "statuses"), [("--retry", "xx", "ok"), ("--skip", "x", "skipped")])
def test_an_effect_in_doubt_is_left_to_the_user(app, llm, choice, marks, statuses):
    with_shell(app, ops=["shell"])
    llm.will(acts(hanging("marks"), {"kind": "shell", "cmd": "true"}), ends())
    app.kill_run("--allow-shell", when=(app.root / "marks").exists)
    app.put("release", "")
    app.resume().exits(3, "--retry", "--skip")
    app.resume(choice).ok()
    assert (app.read("marks"), {result["status"] for result in llm.results}) == (marks, {statuses})


def test_several_effects_in_doubt_are_settled_one_by_one(app, llm):
    step = {"type": "run_op", "op": hanging("${item}")}
    with_shell(app, post=[{"type": "iterate", "over": "names", "max_parallel": 2, "apply": step, "into": "done"}])
    llm.will(ends({"text": "", "names": ["p", "q", "r"]}))
    app.kill_run("--allow-shell", when=lambda: (app.root / "p").exists() and (app.root / "q").exists())
    app.put("release", "")
    app.resume().exits(3, "--op __post__.0.0 --retry", "--op __post__.0.1 --skip")
    app.resume("--skip").exits(2, "--op")
    app.resume("--op", "__post__.0.1", "--retry").exits(3, "__post__.0.0")
    assert [each["status"] for each in app.resume("--skip").data["done"]] == ["skipped", "ok", "ok"]
    assert [app.read(name) for name in "pqr"] == ["x", "xx", "x"]


@pytest.mark.parametrize("idempotent", [False, True])
def test_unsafe_python_is_an_effect_unless_it_is_idempotent(app, llm, idempotent):
    python = [{"module": "code", "function": "mark", "mode": "unsafe"}]
    app.skill(code=SLOW_UNSAFE, permissions={"python": python}, post=[calls("mark", "n", idempotent=idempotent)])
    llm.will(ends())
    app.kill_run("--allow-unsafe-python", when=lambda: (app.root / "marks").exists() and app.read("marks"))
    app.put("release", "")
    if idempotent:
        assert (app.resume().data["n"], app.read("marks")) == (1, "xx")
    else:
        app.resume().exits(3, "code.mark")
        assert (app.resume("--skip").data, app.read("marks")) == ({"text": "ok"}, "x")


def test_an_outage_lets_the_items_in_flight_end_and_is_no_error(app, llm):
    app.configure(safety={"timeout": {"llm_max_retries": 0}})
    app.skill("inner")
    apply = {"type": "run_skill", "skill": "inner"}
    app.skill(post=[{"type": "iterate", "over": "xs", "apply": apply, "into": "ys", "on_error": "skip"}])
    together = threading.Barrier(3)
    llm.will(ends({"text": "", "xs": ["a", "down", "c"]}))
    llm.always(lambda f: (together.wait(20), 503 if f["input_artifact"]["data"]["text"] == "down" else echoes(f))[1])
    app.run().exits(3, "503")
    llm.always(echoes)
    assert [y["text"] for y in app.resume().data["ys"]] == ["a", "down", "c"] and len(llm.frames) == 5


def test_a_run_has_one_owner_and_can_be_cancelled_from_outside(app, llm):
    app.skill()
    llm.will(STALL)
    with app.running() as process:
        assert app.summary()["status"] == "running"
        app.resume().exits(2, "already running")
        app.reyn("cancel", "t").ok()
        assert b"cancelled" in process.communicate()[1] and process.returncode == 1
    app.resume().exits(1, "cancelled")
    assert len(llm.frames) == len(app.events("workflow_aborted")) == 1


def test_a_paused_run_can_be_cancelled_and_a_finished_one_cannot(app, llm):
    app.skill()
    llm.will(401, ends())
    app.run().exits(3)
    app.reyn("cancel", "t").ok()
    assert app.summary()["status"] == "aborted"
    app.reyn("run", "main", "x", "--run-id", "done").ok()
    app.reyn("cancel", "done").exits(2, "finished")
    app.reyn("cancel", "donr").exits(2, "did you mean `done`")


def test_a_run_id_makes_a_start_repeatable(app, llm):
    app.skill()
    app.skill("other")
    llm.will(ends(), gives_up("never"))
    first = app.run().json
    app.put("reyn/project/main/skill.md", "broken since")
    assert app.run().json == first and len(llm.frames) == 1
    app.run(input="different").exits(2, "another skill or input")
    app.run(skill="other").exits(2, "another skill or input")
    app.reyn("run", "other", "x", "--run-id", "../up").exits(2, "cannot be a run's id")


def test_grants_are_read_afresh(app, llm):
    app.skill(ops=["file"], permissions={"file.write": ["out.txt"]})
    app.reyn("permissions", "grant", "main").ok()
    llm.will(401, ends(None, file("write", "out.txt", content="x")))
    app.run().exits(3)
    app.reyn("permissions", "revoke", "main").ok()
    app.resume().exits(2, "reyn permissions grant main")
    app.reyn("permissions", "grant", "main").ok()
    app.resume().ok()
    assert until(lambda: app.read("out.txt")) == "x"
