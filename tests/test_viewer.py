"""The viewer in headless Chromium, against a real server."""

import json
import os
import re
import threading
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import Error, expect
from served import CHROMIUM, TOKEN, chromium, served
from support import STALL, acts, calls, echoes, ends, file, gives_up, moves, until

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)

ASKS = acts({"kind": "ask_user", "question": "Which one?", "suggestions": ["red", "blue"]})
BRANCHING = {
    "phases": {"draft": {"input": "user_message | note"}, "review": {"input": "note"}, "spare": {"input": "note"}},
    "graph": {"draft": ["review", "spare"], "review": ["draft", "end"]},
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on an uncaught error, a breach of the page's policy, or a request to anywhere else."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}, color_scheme="light") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        page.on("request", lambda it: re.match(r"(blob:)?http://127.0.0.1:|file:", it.url) or faults.append(it.url))
        yield page
    assert faults == []


@pytest.fixture
def server(app):
    app.skill(ops=["ask_user", "file"])
    with served(app) as server:
        yield server


def show(page, server, place=""):
    page.goto(f"{server.url}/#token={TOKEN}&{place}")


def has_status(page, status):
    expect(page.get_by_role("status")).to_have_text(status)


def visit_names(page):
    return page.locator(".visit .name")


def taken_edges(page):
    return set(page.locator(".edge.taken").evaluate_all("all => all.map(it => `${it.dataset.from}>${it.dataset.to}`)"))


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Save {name}").click()
    return json.loads(Path(download.value.path()).read_bytes())


def test_ui_opens_a_browser_that_is_signed_in(app, page):
    opener = app.put("browser", '#!/bin/sh\nprintf %s "$1" > opened.tmp && mv opened.tmp opened\n')
    opener.chmod(0o700)
    with served(app, command="ui", env={"REYN_TOKEN": "", "BROWSER": str(opener)}) as server:
        until((app.root / "opened").exists)
        assert re.search(r"Token: +(\S+)", server.log)[1] not in app.read("opened")
        page.goto(app.read("opened"), wait_until="commit")
        expect(page.locator("#runs")).to_contain_text("No runs yet")
        assert "token" not in page.url
        page.reload()
        expect(page.locator("#runs")).to_contain_text("No runs yet")


def test_it_asks_for_the_token(server, llm, page):
    llm.will(ends())
    page.goto(f"{server.url}/#run={server.start()}")
    for token in ("wröng", f" {TOKEN} "):
        expect(page.get_by_text("That is not this server's token")).to_be_visible(visible=token != "wröng")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
    has_status(page, "finished")
    show(page, server, "run=none")
    expect(page.locator("main")).to_contain_text("there is no run `none`")


def test_runs_are_filtered_paged_and_live(server, app, llm, page):
    app.skill("other")
    llm.always(lambda frame: gives_up("no way") if "bad" in str(frame["input_artifact"]) else echoes(frame))
    app.put("rows.jsonl", '"hi"\n' * 60)
    app.reyn("batch", "main", "rows.jsonl", "--batch-id", "b").ok()
    show(page, server)
    rows = page.locator(".run")
    expect(rows).to_have_count(50)
    bad = server.start("bad", "other")
    expect(rows.first).to_contain_text(f"otheraborted{bad}")
    page.get_by_role("button", name="Older").click()
    expect(rows).to_have_count(11)
    page.get_by_label("Status").select_option("aborted")
    expect(rows).to_have_count(1)
    rows.click()
    expect(page.locator(".detail")).to_contain_text("no way")
    page.get_by_label("Batch").fill("b")
    expect(page.locator("#runs")).to_have_text("No run fits these filters.")
    show(page, server, "skill=other")
    expect(rows).to_have_count(1)
    expect(page.locator("#filters [name=skill]")).to_have_value("other")


def test_the_path_is_drawn_as_it_is_taken(server, app, llm, page):
    app.skill(**BRANCHING, code="def f(a): return 2", post=[calls("f", "n")])
    gate, note = threading.Event(), {"text": "on"}
    llm.will(moves("review", note), lambda _: gate.wait(60) and moves("draft", note), moves("review", note), ends())
    show(page, server, f"run={server.start()}")
    expect(page.locator('.node.chosen[data-status="running"]')).to_have_attribute("data-name", "review")
    assert taken_edges(page) == {"/input>draft", "draft>review"}
    page.locator('.node[data-name="draft"]').click()
    page.get_by_text("Reply", exact=True).click()
    gate.set()
    has_status(page, "finished")
    names = ["Input", "draft#1", "review#2", "draft#3", "review#4", "postprocessor", "Output"]
    expect(visit_names(page)).to_have_text(names)
    assert taken_edges(page) == {"/input>draft", "draft>review", "review>draft", "review>__post__", "__post__>/output"}
    expect(page.locator('.node[data-name="review"] .times')).to_have_text("×2")
    expect(page.locator('.node[data-status="unvisited"]')).to_have_attribute("data-name", "spare")
    # What was being read has stayed as it was.
    expect(page.locator(".detail > header code")).to_have_text("draft.1")
    expect(page.locator(".call .value")).to_contain_text("transition")


def test_a_visit_in_full(app, llm, page):
    app.skill("inner")
    app.skill(phases={"only": {"preprocessor": [{"type": "run_skill", "skill": "inner", "into": "x"}]}}, ops=["file"])
    app.put("fact.txt", "a fact")
    data = {"text": "done", "id": 2**64 + 1}
    llm.will(ends({"text": "within"}), ends({"text": 5}), acts(file("read", "fact.txt")), ends(data))
    app.run("--model", "openai/gpt-4o").ok()
    with served(app, "--no-browser", command="ui") as server:
        show(page, server, "run=t&visit=only.1")
        detail, summary = page.locator(".detail"), app.summary()
        expect(detail.locator(".figures")).to_contain_text(f"Calls4Tokens{summary['input_tokens']:,} in, 200 out")
        expect(detail.locator(".figures")).to_contain_text(f"${summary['cost']:.4f}")
        expect(detail.locator(".decision")).to_have_text("Finishconfidence 0.8it fits")
        expect(detail.locator(".timeline .badge")).to_have_text(["ok", "rejected", "valid", "ok", "valid"])
        expect(detail.locator(".findings")).to_contain_text("artifact.data.text")
        expect(detail.locator(".literal")).to_have_text(str(2**64 + 1))
        assert saved(page, "artifact") == data
        detail.get_by_text("file read fact.txt").click()
        expect(detail).to_contain_text("a fact")
        detail.get_by_text("Frame", exact=True).last.click()
        assert saved(page, "frame") == llm.frames[-1]
        page.get_by_role("option", name="inner").click()
        expect(detail.locator("header code")).to_have_text("only.1.pre.0/only.1")
        detail.get_by_text("Reply", exact=True).click()
        assert saved(page, "reply") == ends({"text": "within"})
        page.get_by_label("Which visits").select_option("With trouble")
        expect(visit_names(page)).to_have_text(["only#1"])


def test_a_run_is_found_read_and_answered_by_keyboard(server, llm, page):
    llm.will(ASKS, ends(), ends({"text": "all blue"}))
    server.reaches(server.start("my input"), "paused")
    server.reaches(server.start(), "finished")
    show(page, server)
    expect(page.locator(".run")).to_have_count(2)
    for key in ("r", "j", "Enter"):
        page.keyboard.press(key)
    has_status(page, "paused")
    for key in ("v", "Home"):
        page.keyboard.press(key)
    expect(page.locator(".detail")).to_contain_text("my input")
    for key in ("End", "a", "Shift+Tab", "Enter"):  # the last suggestion
        page.keyboard.press(key)
    page.keyboard.type(", very dark")
    for _ in range(2):  # what is typed outlives a refresh
        page.wait_for_event("requestfinished", lambda request: "/v1/runs/" in request.url)
    page.keyboard.press("Control+Enter")
    has_status(page, "finished")  # until then the latest row is the visit, which shows the same text
    expect(page.locator(".detail")).to_contain_text("all blue")
    assert llm.results[0]["answer"] == "blue, very dark"
    page.keyboard.press("ArrowUp")
    expect(page.locator(".timeline")).to_contain_text("Answerblue, very dark")
    for key in ("d", "Tab", "Tab", "Tab", "Enter"):  # past Copy and Save
        page.keyboard.press(key)
    expect(page.locator(".call .value")).to_contain_text("Handle only.")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


@pytest.mark.parametrize(("button", "marks"), [("Run it again", "xx"), ("Go on without it", "x")])
def test_resuming_and_an_effect_in_doubt(app, llm, page, button, marks):
    app.skill(ops=["shell"], permissions={"shell": True})
    app.configure(permissions={"shell": "allow"})
    app.env["REYN_TRUST"] = "1"
    llm.will(acts({"kind": "shell", "cmd": "printf x >> marks; test -e release || sleep 60"}), ends())
    app.kill_run("--allow-shell", when=lambda: (app.root / "marks").exists() and app.read("marks"))
    app.put("release", "")
    with served(app, "--no-browser", command="ui") as server:
        show(page, server, "run=t")
        page.get_by_role("button", name="Resume").click()
        expect(page.locator(".waits")).to_contain_text("started with --allow-shell, and this server was not")
    expect(page.locator("#offline")).to_be_visible()
    with served(app, "--no-browser", "--allow-shell", "--port", server.port, command="ui"):
        expect(page.locator("#offline")).to_be_hidden()
        page.get_by_role("button", name="Resume").click()
        page.get_by_role("button", name=button).click()
        has_status(page, "finished")
    assert app.read("marks") == marks


def test_cancelling_asks_first(server, llm, page):
    llm.will(STALL)
    run_id = server.start()
    show(page, server, f"run={run_id}")
    page.get_by_role("button", name="Cancel run").click()
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Cancel run").click()
    assert server.ids("status=running") == [run_id]
    page.get_by_role("button", name="Cancel it").click()
    expect(page.locator(".detail")).to_have_text("Errorthe run was cancelled")


def test_text_stays_text(server, app, llm, page):
    markup, phase = '<img src=x onerror="alert(1)"></script><b>bold', "<b>{a b}#?%"
    app.skill("<b>odd", phases={phase: {"role": "<b>role"}}, ops=["ask_user", "file"])
    last = ends({"text": markup, markup: [markup], "__proto__": {"own": True}})
    last["control"]["reason"]["summary"] = markup
    asks = {"kind": "ask_user", "question": markup, "suggestions": [markup]}
    llm.will(markup, ends({"text": [markup]}), acts(file("read", "<b>file")), acts(asks), last)
    show(page, server, f"run={server.start(markup, '<b>odd')}&visit={quote(phase)}.1")
    expect(page.locator(".waits .text")).to_have_text(markup)
    page.get_by_role("button", name=markup).click()
    assert page.locator("main b, main img").count() == 0
    page.get_by_role("button", name="Answer").click()
    expect(page.locator(".decision .text")).to_have_text(markup)
    while (folded := page.locator(".timeline > li > details:not([open]) > summary")).count():
        folded.first.click()
    expect(page.get_by_role("button", name="Save frame")).to_have_count(5)
    expect(page.locator(".detail")).to_contain_text(re.compile("__proto__1 key.*owntrue"))
    expect(page.locator(".graph")).to_contain_text(phase)
    assert page.locator("b, main img, body script").count() == 0


def test_the_policy_refuses_markup_from_a_string(server, page):
    other = page.context.new_page()  # here a breach is expected
    show(other, server)
    with pytest.raises(Error, match="TrustedHTML"):
        other.evaluate("document.body.innerHTML = '<b>bold</b>'")


def test_light_dark_and_a_narrow_screen(server, llm, page):
    def is_dark():
        return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 100

    llm.will(ends({"text": "long" * 300}))
    server.reaches(server.start(), "finished")
    page.set_viewport_size({"width": 360, "height": 700})
    show(page, server)
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    until(is_dark)
    page.get_by_role("button", name="Light").click()
    page.reload()
    page.locator(".run").click()
    expect(page.locator(".detail")).to_contain_text("longlong")
    expect(page.locator("nav")).to_be_hidden()
    assert not is_dark() and page.locator("main").evaluate("it => it.scrollWidth") == 360
    page.go_back()
    expect(page.locator(".run")).to_be_visible()


class TestLargeRuns:
    """However large the run, the page stays small. `FULL_SIZE=1 pytest -s` times it at full size."""

    FULL = bool(os.environ.get("FULL_SIZE"))

    @pytest.fixture(autouse=True)
    def _open(self, server, page):
        self.page = page
        show(page, server)
        expect(page.locator("#runs")).to_contain_text("No runs yet")

    def run(self, app, *words, stdin="hi"):
        app.reyn(
            *(words or ("run", "main", "--run-id", "t", "--max-phase-visits", "0")), stdin=stdin, timeout=3600
        ).ok()

    def shows(self, label, action, selector, text):
        """Prints the time from an action in the page to the frame that has the text."""
        script = f"""async ([selector, text]) => {{
            const [began, $] = [performance.now(), (it) => document.querySelector(it)];
            {action};
            do await new Promise(requestAnimationFrame);
            while (!$(selector)?.textContent.includes(text) && performance.now() - began < 60000);
            await new Promise(requestAnimationFrame);
            return performance.now() - began;
        }}"""
        print(f"\n{label}: {self.page.evaluate(script, [selector, text]) / 1000:.2f} s", end="")
        expect(self.page.locator(selector).first).to_contain_text(text, timeout=1000)
        assert self.page.locator("*").count() < 4000

    def opens(self, label, place, selector, text):
        self.shows(label, f"location.hash = {json.dumps(place)}", selector, text)

    def opens_a_frame(self, label, text):
        self.shows(label, "$('.call summary').click()", ".call .value", text)

    def test_many_runs(self, app, llm):
        app.skill("rare")
        llm.always(lambda frame: llm.requests.clear() or llm.frames.clear() or ends())
        self.run(app, "run", "rare")
        app.put("rows.jsonl", '"hi"\n' * (100_000 if self.FULL else 200))
        self.run(app, "batch", "main", "rows.jsonl")
        self.opens("many runs: a filter that only the oldest passes", "skill=rare", ".run", "rare")
        self.opens("many runs: the list", "", ".run", "main")

    def test_many_visits(self, app, llm):
        count = 10_000 if self.FULL else 2100  # more than a page of the API
        app.skill(phases={"a": {"input": "user_message | note"}}, graph={"a": ["a", "end"]})
        llm.will(*(moves("a", {"text": f"from {number}"}) for number in range(1, count)), ends())
        self.run(app)
        self.opens("many visits: the run", "run=t", ".times:not(:empty)", f"×{count:,}")
        self.opens("many visits: one", f"run=t&visit=a.{count - 1}", ".detail", f"from {count - 1}")
        self.opens_a_frame("many visits: its frame", f"from {count - 2}")
        expect(self.page.get_by_role("listbox").get_by_role("option", selected=True)).to_be_in_viewport()

    def test_a_long_iterate(self, app, llm):
        count = 5000 if self.FULL else 300
        each = ({"type": "run_skill", "skill": "inner", "input": "${item}"}, calls("f"))
        steps = [{"type": "iterate", "over": "items", "apply": step, "into": "results"} for step in each]
        app.skill("inner")
        app.skill(phases={"only": {"input": "thing", "preprocessor": steps}}, code="def f(item): return 1")
        llm.always(lambda frame: echoes(frame) if "text" in frame["input_artifact"]["data"] else ends())
        self.run(app, stdin=json.dumps({"items": [f"item {number}" for number in range(count)]}))
        self.opens("iterate: the run", "run=t", ".visits", f"inner [{count - 1}]")
        self.opens("iterate: an item", "run=t&visit=only.1.pre.0.250/only.1", ".detail", "item 250")
        self.opens_a_frame("iterate: its frame", "item 250")
        self.opens("iterate: its visit", "run=t&visit=only.1", ".timeline", f"{count - 98:,} events left")
        expect(self.page.locator(".call")).to_have_count(1)
        self.page.get_by_role("button", name="Show more").click()
        expect(self.page.locator(".timeline")).to_contain_text(f"{count - 198:,} events left")

    def test_a_large_graph(self, app, llm):
        names = [f"p{number}" for number in range(200)]
        graph = {name: [*names[n + 1 : n + 3], names[n // 2], "end"] for n, name in enumerate(names)}
        app.skill(phases={name: {"input": "user_message | note"} for name in names}, graph=graph)
        llm.will(*(moves(name, {"text": name}) for name in names[1:]), ends())
        self.run(app)
        self.opens("200 phases: the run", "run=t&visit=p150.151", ".node.chosen", "p150")
        expect(self.page.locator(".node.chosen")).to_be_in_viewport()
        assert len(taken_edges(self.page)) == 201

    def test_a_large_artifact(self, app, llm):
        count = 100_000 if self.FULL else 5000
        data = {"text": "word " * 10 * count, "rows": [{"id": n, "name": f"row {n:024}"} for n in range(count)]}
        llm.will(ends(data))
        self.run(app)
        self.opens("large artifact: the run", "run=t", ".detail", f"{count:,} items")
        self.opens("large artifact: its visit", "run=t&visit=only.1", ".detail", "Call 1")
        self.shows("large artifact: its list", "$('.value summary').click()", ".value", f"row {1:024}")
        assert len(self.page.locator(".detail").inner_text()) < 20_000 and saved(self.page, "artifact") == data
