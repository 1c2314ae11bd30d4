"""Zones, grants and trust, and the prompts for them."""

import json
import os

import pexpect
import pytest
from op_turns import offering, statuses, tried
from support import REYN, acts, ends, file

from reyn.ops.confined import obstacle

KEY_TEXT = "-----BEGIN EC PRIVATE KEY-----\ncanary\n"


def tree(path):
    return {"path": path, "scope": "recursive"}


def write(path):
    return file("write", path, content="x")


def at_terminal(app, *exchanges, code):
    """Runs `main` in a pseudo-terminal, types each answer at its prompt, and gives all that was shown."""
    child = pexpect.spawn(REYN, ["run", "main", "hi"], cwd=app.root, env=app.env, encoding="utf-8", timeout=60)
    shown = ""
    try:
        for prompt, keys in exchanges:
            child.expect_exact(prompt)
            shown += child.before + prompt
            child.send(keys)
        shown += child.read()
        child.wait()
    finally:
        child.close(force=True)
    assert (child.exitstatus, "Traceback" in shown) == (code, False), shown
    return shown


def test_what_is_never_free(app, llm):
    offering(app, "file")
    secrets = [".env", ".git/config", "a/.hidden/b", "id_ed25519", "tls.KEY", "../far", ".reyn/workspace/other/note"]
    for path in secrets:
        app.put(path, "canary")
    app.put("innocent.txt", KEY_TEXT)
    links = {"out": "../far", "env": ".env", "loop": "loop", "reyn.local.yaml": "mine.yaml"}
    app.put("mine.yaml", "# canary")
    for name, target in links.items():
        (app.root / name).symlink_to(target)
    paths = [*secrets, "innocent.txt", "out", "env", "loop/../out", "reyn.local.yaml", "workspace:../other/note"]
    *reads, found = tried(app, *(file("read", path) for path in paths), file("grep", ".", pattern="c.nary"))
    assert (statuses(reads), found["matches"]) == (["denied"] * len(paths), [])
    assert "canary" not in json.dumps(llm.requests)
    assert len(app.events("permission_denied")) == len(paths)


def test_in_the_home_folder_only_the_workspace_is_free(app):
    offering(app, "file")
    app.put("diary.txt", "")
    ops = file("read", "diary.txt"), file("glob", "*"), write("workspace:a")
    assert statuses(tried(app, *ops, env={"HOME": str(app.root)})) == ["denied", "denied", "ok"]


def test_a_grant_gives_what_was_declared_and_never_the_runtimes_own_files(app):
    own = ["reyn.yaml", "reyn.local.yaml", ".reyn/journal.db", "~/.reyn/config.yaml", "~/.reyn/approvals.json"]
    reads = [{"path": ".env"}, {"path": "~/one"}, tree("~/notes")]
    offering(app, "file", permissions={"file": {"read": reads, "write": [tree("."), *({"path": p} for p in own)]}})
    for path in (".env", "../home/one", "../home/two", "../home/notes/a/b", "../home/notes/.secret", "../home/notes2"):
        app.put(path, "")
    app.reyn("permissions", "grant", "main").exits(0, f"file.read {app.home}/notes/**")
    allowed = [*(file("read", path) for path in (".env", "~/one", "~/notes/a/b")), file("glob", "~/one"), write("a/b")]
    denied = [file("read", path) for path in ("~/two", "~/notes/.secret", "~/notes2", "~/notes/../two")]
    denied += map(write, [*own, "sub/reyn.yaml", ".git/hooks/x", "~/one"])
    assert statuses(tried(app, *allowed, *denied)) == ["ok"] * len(allowed) + ["denied"] * len(denied)


def test_a_grant_is_tied_to_the_folder_and_the_declaration(app, llm):
    llm.always(ends())
    permissions = {"file.write": [tree("out")], "web.fetch": ["localhost"]}
    app.skill(permissions=permissions)
    app.run().exits(2, f"file.write {app.root}/out/**", "reyn permissions grant main")
    assert not llm.requests
    app.reyn("permissions", "grant", "main").ok()
    app.reyn("run", "main", "hi").ok()
    app.skill("copy", permissions=permissions)
    listed = [line.split() for line in app.reyn("permissions", "list").ok().out.splitlines()]
    assert ["main", "web.fetch", "localhost", "granted"] in listed
    assert ["copy", "web.fetch", "localhost", "not", "granted"] in listed

    app.skill(permissions=permissions, required_credentials=["PAY_TOKEN"])
    app.run().exits(2, "export PAY_TOKEN")
    app.run(env={"PAY_TOKEN": "abc"}).exits(2, "web.fetch localhost (with PAY_TOKEN)")
    app.skill(permissions=permissions)
    (app.root / "out").symlink_to(app.home)
    app.run().exits(2, f"file.write {app.home}/**")
    (app.root / "out").unlink()
    app.reyn("permissions", "revoke", "main").exits(0, "Revoked")
    app.run().exits(2, "no grant")


def test_declaring_a_key_is_no_grant_for_it(app):
    app.put("innocent.txt", KEY_TEXT)
    app.skill(permissions={"file.read": [{"path": "innocent.txt"}]})
    app.run().exits(2, "reyn permissions grant")


@pytest.mark.skipif(bool(obstacle()), reason="bubblewrap does not work here")
def test_a_link_made_during_a_run_moves_no_grant(app):
    offering(app, "file", "sandboxed_exec", permissions={"file.write": [tree("out"), tree("out/door")]})
    app.configure(permissions={"file.write": "allow"})
    link = {"kind": "sandboxed_exec", "argv": ["ln", "-s", str(app.home), "out/door"], "write_paths": ["out"]}
    assert statuses(tried(app, link, write("out/door/planted"))) == ["ok", "denied"]


def test_a_picked_skill_gains_nothing_from_its_caller(app, llm):
    out = {"file.write": [tree("out")]}
    offering(app, "run_skill", "file", permissions=out)
    offering(app, "file", name="modest")
    offering(app, "file", name="eager", permissions=out)
    app.reyn("permissions", "grant", "main").ok()

    def pick(skill):
        return acts({"kind": "run_skill", "skill": skill, "input": "hi"})

    llm.will(pick("modest"), acts(write("out/a"), file("read", "absent")), acts(write("workspace:shared")), ends())
    llm.will(pick("eager"), pick("./reyn/project/modest"), acts(file("read", "workspace:shared")), ends())
    app.run().ok()
    assert llm.frames[2]["control_ir_results"][0]["status"] == "denied"
    assert statuses(llm.results) == ["ok", "denied", "denied", "ok"]
    assert not (app.root / "out").exists()


def test_a_projects_own_grants_stop_at_its_folder_until_trusted(app, llm):
    llm.always(ends())
    app.skill(permissions={"file.write": [tree("~/far")]})
    app.configure(permissions={"file.write": "allow"})
    app.run().exits(2, "reyn trust")
    app.reyn("trust").exits(0, "file.write")
    app.reyn("run", "main", "hi").ok()
    app.configure(permissions={"file.write": "allow", "web.fetch": "allow"})
    app.run().exits(2, "reyn trust")
    app.put("../home/.reyn/config.yaml", "permissions: {file.write: deny}")
    app.run().exits(2, "~/.reyn/config.yaml denies")


def test_trust_lapses_when_what_it_covered_changes(app, llm):
    llm.always(ends())
    app.skill()
    app.configure(api_base=llm.url)
    app.reyn("trust").ok()
    app.configure(api_base=llm.url, output_language="ja")
    app.reyn("run", "main", "hi").ok()
    app.configure(api_base=f"{llm.url}/")
    app.run().exits(2, "reyn trust")
    app.configure(api_base=llm.url)
    app.reyn("trust", "--revoke").ok()
    app.run().exits(2, "reyn trust")


def test_links_in_the_state_folder_lead_no_op_outside(app):
    offering(app, "file")
    (app.root / ".reyn").symlink_to(app.home)
    app.reyn("run", "main", "hi").exits(2, ".reyn")
    (app.root / ".reyn").unlink()
    (app.root / ".reyn").mkdir()
    (app.root / ".reyn/workspace").symlink_to(app.home)
    app.run().exits(1, "workspace is a link")
    assert os.listdir(app.home) == []


def test_damaged_or_newer_approvals_grant_nothing(app):
    app.skill(permissions={"file.write": [tree("out")]})
    app.put("../home/.reyn/approvals.json", "{")
    app.run().exits(2, "approvals.json", "delete it")
    app.put("../home/.reyn/approvals.json", '{"version": 99}')
    app.reyn("permissions", "grant", "main").exits(2, "newer")


def test_the_prompts_for_trust_and_a_grant(app, llm):
    llm.always(ends())
    app.skill(permissions={"file.write": [tree("out\nsafe\x1b[2J")]})
    app.configure(api_base=llm.url)
    trust, grant = "Trust them? [y/N] ", "Grant this? [y/N] "
    assert llm.url in at_terminal(app, (trust, "\n"), code=2)
    assert "out\\nsafe\\x1b[2J" in at_terminal(app, (trust, "y\n"), (grant, "n\n"), code=2)
    at_terminal(app, (grant, "\x03"), code=130)
    assert not llm.requests
    at_terminal(app, (grant, "yes\n"), code=0)
    assert "[y/N]" not in at_terminal(app, code=0)


def test_a_question_at_the_terminal(app, llm):
    offering(app, "ask_user")
    ask = acts({"kind": "ask_user", "question": "Which\x1b]0;x\x07 city?", "suggestions": ["Oslo", "Kyoto"]})
    llm.will(ask, ends())
    shown = at_terminal(app, ("Oslo, Kyoto)\r\n> ", "京都\n"), code=0)
    assert (llm.results[0]["answer"], "\x1b]0" in shown) == ("京都", False)
    llm.will(ask, ask)
    assert "--answer" in at_terminal(app, ("Kyoto)\r\n> ", "\x04"), code=3)
    assert "reyn resume" in at_terminal(app, ("Kyoto)\r\n> ", "\x03"), code=130)
