import asyncio
import dataclasses
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest
from support import STALL, calls, echoes, ends, gives_up

import reyn
from reyn.testing import ScriptedModel


@dataclasses.dataclass
class Note:
    text: str


class Counted(pydantic.BaseModel):
    text: str
    size: int = 0


@pytest.fixture(autouse=True)
def inside(app, monkeypatch):
    monkeypatch.chdir(app.root)
    for name, value in app.env.items():
        monkeypatch.setenv(name, value)
    app.skill(code="def size(a): return len(a['data']['text'])", post=[calls("size", "size")], ops=["ask_user"])


def test_the_exports():
    errors = {"Conflict", "Grant", "Input", "NotFound", "Output", "Reyn", "Settings", "Skill", "Store", "Usage"}
    errors = {f"{name}Error" for name in errors | {"WorkflowAborted", "WorkflowPaused"}}
    assert set(reyn.__all__) == errors | {
        "Result",
        "Spend",
        "Wait",
        "run",
        "arun",
        "resume",
        "aresume",
        "stream",
        "astream",
    }
    assert all(getattr(reyn, name) for name in reyn.__all__) and reyn.testing.__all__ == ["ScriptedModel"]
    assert all(issubclass(getattr(reyn, name), reyn.ReynError) for name in errors)


def test_inputs_and_results_may_be_typed(app, llm):
    llm.always(echoes)
    result = reyn.run("main", "four", output_language="fr")
    assert (result.type, result.data, result.spend.calls) == ("main_post", {"text": "four", "size": 4}, 1)
    assert app.summary(result.run_id)["status"] == "finished" and llm.frames[0]["output_language"] == "fr"
    assert reyn.run(app.root / "reyn/project/main", Note("ab"), output=Counted).data == Counted(text="ab", size=2)
    assert reyn.run("main", Counted(text="c"), output=Note).data == Note("c")
    with pytest.raises(reyn.OutputError) as caught:
        reyn.run("main", "x", output=list[int])
    assert reyn.resume(caught.value.run_id).data["text"] == "x"


def test_each_ending_has_its_error(llm):
    for error, skill, input, options in (
        (reyn.NotFoundError, "mian", "x", {}),
        (reyn.InputError, "main", {"text": 1}, {}),
        (reyn.InputError, "main", {"text": "", "n": float("nan")}, {}),
        (reyn.InputError, "main", object(), {}),
        (reyn.UsageError, "main", "x", {"max_token": 1}),
        (reyn.SettingsError, "main", "x", {"model": "nobody/x"}),
    ):
        with pytest.raises(error):
            reyn.run(skill, input, **options)
    llm.will(gives_up("no way"))
    with pytest.raises(reyn.WorkflowAbortedError, match="no way") as caught:
        reyn.run("main", "x", run_id="t")
    assert caught.value.run_id == "t"


def test_a_scripted_model_and_an_answered_question(llm):
    question = {"kind": "ask_user", "question": "Who?"}
    model = ScriptedModel({"ops": [question]}, lambda f: {"data": {"text": f["control_ir_results"][0]["answer"]}})
    with pytest.raises(reyn.WorkflowPausedError) as caught:
        reyn.run("main", "x", model=model)
    paused = pickle.loads(pickle.dumps(caught.value))
    assert (paused.waits[0].reason, str(paused)) == ("question", "Who?")
    assert reyn.resume(paused.run_id, answer="Ada", model=model).data == {"text": "Ada", "size": 3}
    assert len(model.frames) == 2 and not llm.requests
    with pytest.raises(reyn.UsageError, match=r"no reply for the phase `only`.*rejected"):
        reyn.run("main", "x", model=ScriptedModel({"data": {}}))


def test_it_works_in_threads_and_inside_a_running_loop(llm):
    llm.always(echoes)
    words = [f"w{n}" for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert [result.data["text"] for result in pool.map(lambda word: reyn.run("main", word), words)] == words

    async def as_in_a_notebook():
        return [reyn.run("main", "sync"), *await asyncio.gather(*(reyn.arun("main", word) for word in words))]

    assert [result.data["text"] for result in asyncio.run(as_in_a_notebook())] == ["sync", *words]


def test_a_cancelled_call_can_be_resumed_at_once(llm):
    llm.will(STALL, ends())

    async def main():
        task = asyncio.create_task(reyn.arun("main", "x", run_id="t"))
        await asyncio.to_thread(llm.stalled.wait, 20)
        task.cancel()
        await asyncio.wait([task])
        return await reyn.aresume("t")

    assert asyncio.run(main()).data["text"] == "ok"


def test_events_stream(app, llm):
    llm.will(ends(), gives_up("no"))
    live = list(reyn.stream("main", "x", run_id="t"))
    assert (
        live == app.events() == list(reyn.stream("main", "x", run_id="t")) and live[-1]["kind"] == "workflow_finished"
    )

    async def kinds():
        seen = []
        with pytest.raises(reyn.WorkflowAbortedError):
            async for event in reyn.astream("main", "x"):
                seen.append(event["kind"])
        return seen

    assert asyncio.run(kinds())[-1] == "workflow_aborted"


def test_edits_reach_the_next_call(app, llm):
    llm.always(ends())
    reyn.run("main", "x")
    app.put("reyn/project/main/code.py", "def size(a): return -1")
    assert reyn.run("main", "x").data["size"] == -1
    app.configure(model="openai/second")
    shutil.rmtree(app.root / ".reyn")
    assert app.summary(reyn.run("main", "x").run_id) and llm.requests[-1]["model"] == "second"


def test_a_script_exits_quietly(app, llm):
    llm.always(ends())
    script = "import reyn; print(reyn.run('main', 'x').data['size'])"
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("2\n", "")
