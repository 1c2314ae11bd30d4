"""Kills a run of one demanding skill, resumes it, and checks that nothing was lost or repeated.

Run as a script, it is the long soak:  python tests/crashes.py 1000
"""

import json
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from support import Scratch, ScriptedServer, acts, calls, ends, file, moves

from reyn.journal.store import Store

ITEMS = ["a", "b", "c", "d"]
CODE = f"""
def split(artifact): return {ITEMS}
def count(artifact): return artifact["data"]["tally"]["content"].count("+")
"""
# Starting each process from a warm one makes hundreds of kills affordable.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["reyn.cli", "reyn.cli.session", "reyn.models.openai_chat", "aiohttp", "crashes"])


def append(path, text):
    """An effect that shows if it happens twice."""
    return file("edit", path, old_string="$", new_string=f"{text}$")


def reply(frame):
    data, results = frame["input_artifact"]["data"], frame.get("control_ir_results", [])
    match frame["current_phase"], len(results):
        case "item", 0:
            own = file("write", f"out/{data['text']}.txt", content=data["text"])
            return acts(file("read", "out/fixed.txt"), own, append("out/tally.txt", "+"))
        case "item", _:
            return ends({"text": data["text"].upper() + "".join(result["status"] for result in results)})
        case "gather", 0:
            question = {"kind": "ask_user", "question": "Go on?"}
            return acts(append("out/log.txt", "before "), question, append("out/log.txt", "after "))
        case "gather", _:
            text = " ".join([*(part["text"] for part in data["parts"]), results[1]["answer"]])
            return moves("close", {"text": text}, file("delete", "out/a.txt"))
    return ends(data)


def identity(frame):
    return frame["current_phase"], frame["input_artifact"]["data"]["text"], len(frame.get("control_ir_results", []))


def set_up(folder, llm):
    app = Scratch(folder, llm)
    app.configure(permissions={"file.write": "allow"})
    writes = {"file.write": [{"path": "out", "scope": "recursive"}]}
    each = {"type": "iterate", "over": "names", "into": "parts", "apply": {"type": "run_skill", "skill": "inner"}}
    app.skill("inner", phases={"item": {}}, ops=["file"], permissions=writes)
    app.skill(
        phases={"gather": {"preprocessor": [calls("split", "names"), each]}, "close": {"input": "note"}},
        graph={"gather": "close"},
        ops=["file", "ask_user"],
        permissions=writes,
        code=CODE,
        post=[
            {"type": "run_op", "op": file("read", "out/tally.txt"), "into": "tally"},
            calls("count", "count"),
            {"type": "run_op", "op": append("out/tally.txt", "=${artifact.count}")},
        ],
    )
    for name, content in (("tally", "$"), ("log", "$"), ("fixed", "same")):
        app.put(f"out/{name}.txt", content)
    llm.always(reply)
    return app


def _reyn(root, env, words, fatal_write):
    from reyn.cli import main

    os.chdir(root)
    os.environ.update(env)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(f"../{name}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    commit, moments = Store.commit, iter(range(10**9))

    def maybe_die():
        if next(moments) == fatal_write:
            os.kill(os.getpid(), signal.SIGKILL)

    Store.commit = lambda *arguments: (maybe_die(), commit(*arguments), maybe_die())
    sys.argv = ["reyn", *words]
    main()


def _attempt(app, words, fatal_write=None, after_seconds=None):
    process = _processes.Process(target=_reyn, args=(app.root, app.env, words, fatal_write))
    process.start()
    process.join(60 if after_seconds is None else after_seconds)
    process.kill()
    process.join()
    return process.exitcode


def _committed(app, asked):
    """The calls whose replies are in the journal. Each of this skill's calls has a reply of its own."""
    store = Store(str(app.root), create=False)
    replies = [event.fields["reply"] for event in store.events("t", kinds=["llm_called"])]
    store.close()
    return {identity(frame) for frame in asked if reply(frame) in replies}


def survive(folder, kills):
    """Takes a run to its end. `kills` yields how to kill each attempt. Gives what came out, and the kills that hit."""
    with ScriptedServer().running() as llm:
        app, hits, committed = set_up(folder, llm), 0, set()
        start = words = ["run", "main", "go", "--run-id", "t"]
        while True:
            asked_before = len(llm.frames)
            code = _attempt(app, words, **next(kills, {}))
            repeated = committed & set(map(identity, llm.frames[asked_before:]))
            assert not repeated, f"committed calls were made again: {repeated}"
            said = (folder / "stderr").read_text() if code != -signal.SIGKILL else ""
            assert code in (0, 3, -signal.SIGKILL), said
            if code == 0:
                break
            hits += code == -signal.SIGKILL
            committed = _committed(app, llm.frames)
            words = ["resume", "t", "--answer", "yes"] if code == 3 else start
        kinds = Counter(event.kind for event in Store(str(app.root)).events("t"))
        files = {path.name: path.read_text() for path in (app.root / "out").iterdir()}
        once = {kind: kinds[kind] for kind in ("llm_called", "question_asked", "question_answered", "op_started")}
        return (json.loads((folder / "stdout").read_text()), files, once), hits


def soak(total):
    chance, landed, runs = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        survive(Path(scratch, "warm"), iter(()))
        began = time.monotonic()
        expected, _ = survive(Path(scratch, "calm"), iter(()))
        span = (time.monotonic() - began) / 2
        while landed < total:
            kills = ({"after_seconds": chance.uniform(0, span)} for _ in range(12))
            outcome, hits = survive(Path(scratch, str(runs)), kills)
            assert outcome == expected, f"run {runs}: {outcome}"
            landed, runs = landed + hits, runs + 1
    print(f"{landed} kills in {runs} runs: nothing lost, nothing repeated")


if __name__ == "__main__":
    soak(int(sys.argv[1]))
