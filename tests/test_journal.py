"""The store, and the commands that read and tidy it."""

import json
import os
import random
import resource
import sqlite3
import stat
from contextlib import closing

import pexpect
from hypothesis import given, settings
from hypothesis import strategies as st
from support import REYN, acts, calls, echoes, ends, file, gives_up, moves

from reyn.journal import blobs

LOOP = {"phases": {"go": {"input": "thing"}}, "graph": {"go": ["go", "end"]}}


def noise(length):
    return random.Random(length).randbytes(length // 2).hex()


def database(app):
    return app.root / ".reyn/journal.db"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.recursive(
        st.none() | st.integers() | st.sampled_from(["", "a" * 2400, "b" * 8000]),
        lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc0"), inner),
    )
)
def test_any_value_comes_back_from_its_blobs(value):
    spilled = {}
    assert blobs.unpack(blobs.pack({"value": value}, spilled), spilled.__getitem__) == {"value": value}


def test_a_large_value_is_stored_once_and_pruned_with_its_last_run(app, llm):
    app.skill(**LOOP)
    text = noise(1_000_000)
    llm.will(*(moves("go", {"text": text, "round": n}, type="thing") for n in range(12)), ends({"text": text}), 401)
    assert app.reyn("run", "main", stdin=json.dumps({"text": text})).data["text"] == text
    assert database(app).stat().st_size < 1_300_000
    app.reyn("run", "main", "--run-id", "t", stdin=json.dumps({"text": text})).exits(3)
    app.reyn("prune").exits(0, "Deleted 1")
    llm.will(echoes)
    assert app.resume().data["text"] == text
    app.put(".reyn/workspace/t/left.txt", "x")
    app.reyn("prune", "--older-than", "1d").exits(0, "Deleted 0")
    assert app.reyn("prune", "--dry-run").out == "t\n"
    app.reyn("prune").exits(0, "Deleted 1")
    assert database(app).stat().st_size < 100_000 and not (app.root / ".reyn/workspace/t").exists()


def test_the_state_is_private_and_ignores_itself(app, llm):
    app.skill()
    app.reyn("runs").exits(0, "No runs")
    assert not (app.root / ".reyn").exists()
    llm.will(ends())
    app.run(cwd=app.root / "reyn/project").ok()
    assert stat.S_IMODE((app.root / ".reyn").stat().st_mode) == 0o700 and app.read(".reyn/.gitignore") == "*\n"


def test_processes_share_a_fresh_store(app, llm):
    app.skill()
    llm.always(echoes)
    processes = [app.spawn("run", "main", f"text {n}") for n in range(6)]
    assert [json.loads(each.communicate()[0])["data"]["text"] for each in processes] == [f"text {n}" for n in range(6)]
    assert len(app.reyn("runs", "--json", "--status", "finished").rows) == 6


def test_a_newer_or_damaged_store_is_named_and_left_alone(app, llm):
    app.skill()
    llm.always(ends({"text": noise(9000)}))
    app.run().ok()
    sound = database(app).read_bytes()
    with closing(sqlite3.connect(database(app))) as db:
        db.execute("PRAGMA user_version = 99")
    newer = database(app).read_bytes()
    flipped = sound.replace(noise(9000)[:20].encode(), b"0" * 20)
    for content, phrase in ((newer, "newer Reyn"), (b"not a database" * 99, "damaged"), (flipped, "damaged")):
        database(app).write_bytes(content)
        app.run().exits(1, phrase)
        app.reyn("events", "t").exits(1, phrase)
        assert database(app).read_bytes() == content


def test_a_full_disk_harms_nothing_that_was_committed(app, llm):
    app.skill(**LOOP)
    llm.will(moves("go", {"n": 1}, type="thing"), *[ends({"text": noise(900_000)})] * 2)
    full = app.run(input={}, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    assert full.exits(1, "disk may be full").out == ""
    app.resume().ok()
    assert [frame["execution"]["total_steps"] for frame in llm.frames] == [1, 2, 2]


def test_show_tells_each_visit_and_rebuilds_its_frames(app, llm):
    app.skill("inner")
    steps = [calls("salt", "salt"), {"type": "run_skill", "skill": "inner", "into": "inner"}]
    phases = {"a": {"preprocessor": steps}, "b": {"input": "note"}}
    app.skill(phases=phases, graph={"a": "b"}, ops=["file"], code="import random\ndef salt(a): return random.random()")
    app.put("fact.txt", "one")
    llm.will(ends(), acts(file("read", "fact.txt")), "not JSON", moves("b", {"text": "handed on"}), 401, ends())
    app.run().exits(3)
    app.resume("--max-phase-visits", "7").ok()
    app.put("fact.txt", "changed since")
    app.reyn("show", "t").exits(0, "a.1", "in inner", 'rejected: "not JSON"', "file read fact.txt: ok", "handed on")
    frames = app.reyn("show", "t", "--frame", "--json").json["frames"]
    assert list(frames.values()) == llm.frames[:4] + llm.frames[5:]
    app.reyn("show", "t", "--visit", "b.2", "--frame").exits(0, '"max_phase_visits": 7')
    app.reyn("show", "t", "--visit", "b.3").exits(2, "did you mean `b.2`")


def test_runs_and_events_filter(app, llm):
    app.skill()
    app.skill("other")
    llm.will(ends(), gives_up("no"))
    app.run().ok()
    app.reyn("run", "other", "x", "--run-id", "u").exits(1)

    def ids(*flags):
        return [row["run_id"] for row in app.reyn("runs", "--json", *flags).ok().rows]

    assert (ids(), ids("--skill", "main"), ids("--status", "aborted")) == (["u", "t"], ["t"], ["u"])
    assert (ids("--limit", "1"), ids("--since", "1h"), ids("--since", "0")) == (["u"], ["u", "t"], [])
    app.reyn("runs").exits(0, "STATUS", "aborted")
    app.reyn("runs", "--since", "yesterday").exits(2, "7d")
    assert [event["seq"] for event in app.events()] == list(range(1, 7))
    assert app.reyn("events", "t", "--kind", "phase_completed").out.count("\n") == 1
    assert app.reyn("events", "t", "--phase", "absent").out == ""


def test_a_models_text_cannot_steer_the_terminal(app, llm):
    app.skill()
    text = "\x1b]0;title\x07\x9b31m\u202e"
    llm.will(ends({"text": text}), gives_up(text))
    outputs = [app.run(), app.reyn("run", "main", "x", "--run-id", "u"), app.reyn("show", "u"), app.reyn("events", "u")]
    assert outputs[0].data["text"] == text
    assert not any(set(done.out + done.err) & set("\x1b\x07\x9b\u202e") for done in outputs)


def test_progress_is_live_on_a_terminal_and_plain_in_a_pipe(app, llm):
    app.skill(code="def one(a): return 1", post=[calls("one", "n")])
    llm.always(ends())
    piped = app.run().exits(0, "[only] -> end: it fits", "ran python code.one", "1 call, 1,050 tokens")
    assert "\x1b" not in piped.err
    assert json.loads(app.reyn("run", "main", "x", "--events").err.splitlines()[0])["kind"] == "workflow_started"
    screen = pexpect.run(f"{REYN} run main x", cwd=os.fspath(app.root), env=app.env | {"TERM": "xterm"}).decode()
    assert "\x1b[" in screen and "python code.one" in screen and '"n": 1' in screen


def test_what_a_clone_ships_in_the_state_folder_is_not_obeyed(app, llm):
    app.skill()
    llm.will(401, ends())
    app.run("--allow-unsafe-python").exits(3)
    database(app).chmod(0o644)
    app.resume().exits(2, "chmod 600")
    database(app).chmod(0o600)
    app.resume().ok()
    precious = app.put("../outside/t/precious", "x")
    (app.root / ".reyn/workspace").symlink_to(precious.parent.parent)
    app.reyn("prune").exits(1, "is a link")
    assert precious.exists()
