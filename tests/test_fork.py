from support import acts, calls, ends, file, gives_up, moves

LOOP = {"phases": {"a": {}, "b": {"input": "note"}}, "graph": {"a": "b", "b": ["b", "end"]}}


def test_a_mended_postprocessor_is_retried_with_no_model_call(app, llm):
    app.skill(code="def f(a): return 1 / 0", post=[calls("f", "n")])
    llm.will(ends())
    app.run().exits(1, "ZeroDivisionError")
    app.skill(code="def f(a): return 2", post=[calls("f", "n")])
    assert app.reyn("fork", "t", "--at", "__post__", "--run-id", "u").data == {"text": "ok", "n": 2}
    assert (len(llm.requests), app.summary()["status"], app.summary("u")["calls"]) == (1, "aborted", 0)
    app.reyn("record", "u").ok()
    app.reyn("test").exits(0, "1 passed")
    app.reyn("show", "u").exits(0, "forked from t")


def test_a_fork_goes_on_from_a_visit_on_new_files_and_another_model(app, llm):
    app.skill(**LOOP)
    llm.will(moves("b", {"text": "1"}), moves("b", {"text": "2"}), gives_up("stuck"), 401)
    app.run("--output-language", "fr").exits(1)
    app.put("reyn/project/main/phases/b.md", "---\n{input: note, allowed_ops: []}\n---\nTry harder.")
    app.reyn("fork", "t", "--at", "b", "--model", "openai/better", "--run-id", "u").exits(3, "at b.3")
    llm.always(ends())
    app.reyn("resume", "u").ok()
    assert llm.frames[-1] == llm.frames[2] | {"instructions": "Try harder."} and llm.requests[-1]["model"] == "better"
    app.reyn("fork", "u", "--at", "b.2").ok()
    assert llm.frames[-1]["input_artifact"]["data"] == {"text": "1"}


def test_a_fork_that_cannot_work_is_refused(app, llm):
    app.skill(**LOOP)
    llm.will(moves("b", {"text": "1"}), gives_up("stuck"))
    app.run().exits(1)
    app.reyn("fork", "t", "--at", "__post__").exits(2, "never reached")
    app.reyn("fork", "t", "--at", "b", "--run-id", "t").exits(2, "exists")
    app.skill(**LOOP, schemas={"note": {"required": ["title"]}})
    app.reyn("fork", "t", "--at", "b").exits(2, "no longer fits", "title")
    assert len(llm.requests) == 2


def test_a_fork_gets_the_workspace_as_it_stood(app, llm):
    app.skill(**LOOP, ops=["file"])
    first = [file("write", "workspace:kept", content="k"), file("write", "workspace:log", content="a")]
    later = [
        file("edit", "workspace:log", old_string="a", new_string="ab"),
        file("write", "workspace:late", content=""),
    ]
    llm.will(
        moves("b", {"text": ""}, *first), ends(None, *later), acts(file("grep", "workspace:", pattern="^")), ends()
    )
    app.run().ok()
    app.reyn("fork", "t", "--at", "b", "--run-id", "u").ok()
    assert {match["path"]: match["text"] for match in llm.results[0]["matches"]} == {
        "workspace:kept": "k",
        "workspace:log": "a",
    }
    assert app.read(".reyn/workspace/t/log") == "ab" and not (app.root / ".reyn/workspace/u/late").exists()
