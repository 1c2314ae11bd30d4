import json
import subprocess
import threading

from support import STALL, echoes, gives_up, until


def rows(app, count):
    app.put("in.jsonl", "".join(json.dumps(f"row {n}") + "\n" for n in range(count)))


def texts(done):
    return [row["output"]["data"]["text"] for row in done.rows]


def test_rows_keep_their_order_and_a_bad_one_fails_alone(app, llm):
    app.skill()
    first_may_answer = threading.Event()

    def reply(frame):
        text = frame["input_artifact"]["data"]["text"]
        first_may_answer.wait(20) if text == "slow" else text == "last" and first_may_answer.set()
        return gives_up("not this one") if text == "refused" else echoes(frame)

    llm.always(reply)
    lines = [
        b'\xef\xbb\xbf"slow"',
        b"",
        b"plain words",
        b'{"text": 1}',
        b'"\xff"',
        b'"refused"',
        b'{"text": "a\xe2\x80\xa8b"}',
    ]
    lines.append(b'{"type": "user_message", "data": {"text": "last"}}')
    done = app.reyn("batch", "main", "-", stdin=b"\r\n".join(lines)).exits(
        1, "3 finished, 1 aborted, 3 invalid: 4 calls"
    )
    assert [(row["line"], row["status"]) for row in done.rows] == [
        *(
            (1, "finished"),
            (3, "invalid"),
            (4, "invalid"),
            (5, "invalid"),
            (6, "aborted"),
            (7, "finished"),
            (8, "finished"),
        )
    ]
    assert done.rows[5]["output"]["data"] == {"text": "a\u2028b"} and "line 3" in done.rows[1]["error"]
    app.reyn("batch", "main", "-", stdin='"x"'.encode("utf-16")).exits(2, "UTF-8")
    assert app.reyn("batch", "main", "-").ok().out == ""


def test_a_killed_batch_resumes_without_its_file_and_pays_only_for_unfinished_rows(app, llm):
    app.skill()
    rows(app, 30)
    llm.always(lambda frame: STALL if int(frame["input_artifact"]["data"]["text"][4:]) >= 20 else echoes(frame))
    with app.spawn("batch", "main", "in.jsonl", "--concurrency", "4", "--batch-id", "b") as process:
        until(lambda: len(llm.frames) == 24)
        process.kill()
    (app.root / "in.jsonl").unlink()
    app.reyn("prune").exits(0, "Deleted 0")
    assert app.reyn("runs", "--batches", "--json").rows[0]["status"] == "interrupted"
    llm.always(echoes)
    for words in (["resume"], ["resume", "b"]):
        assert texts(app.reyn(*words).exits(0, "30 calls")) == [f"row {n}" for n in range(30)] and len(llm.frames) == 34
    assert len(app.reyn("runs", "--json", "--batch", "b").rows) == 30
    app.reyn("show", "b").exits(2, "is a batch")
    app.reyn("events", "b").exits(0, "batch_finished")
    app.reyn("prune").exits(0, "Deleted 31")


def test_one_budget_covers_the_whole_batch(app, llm):
    app.skill()
    rows(app, 10)
    llm.always(echoes)
    done = app.reyn("batch", "main", "in.jsonl", "--concurrency", "1", "--max-tokens", "3000", "--batch-id", "b")
    assert [row["status"] for row in done.exits(3, "reyn resume b").rows] == ["finished"] * 3 + ["paused"] * 7
    app.reyn("resume", "b", "--max-tokens", "5000").exits(3, "5 finished")
    assert len(texts(app.reyn("resume", "b", "--max-tokens", "0").ok())) == len(llm.frames) == 10


def test_an_outage_stops_the_batch_and_it_can_be_cancelled(app, llm):
    app.skill()
    rows(app, 200)
    llm.always(401)
    assert (
        len(app.reyn("batch", "main", "in.jsonl", "--concurrency", "4", "--batch-id", "b").exits(3, "401").rows) == 200
    )
    assert len(llm.frames) < 10
    llm.always(STALL)
    with app.spawn("resume", "b", stdout=subprocess.DEVNULL) as process:
        llm.stalled.wait(20)
        app.reyn("cancel", "b").ok()
        assert process.wait(20) == 1
    assert {row["status"] for row in app.reyn("runs", "--json").rows} == {"aborted"}
