"""`shell` and `sandboxed_exec`."""

import os
from http.server import BaseHTTPRequestHandler

import pytest
from op_turns import all_kept_and_sent, offering, processes_naming, statuses, tried
from support import API_KEY, acts, ends, file, serving, until

from reyn.ops.confined import obstacle

needs_bubblewrap = pytest.mark.skipif(bool(obstacle()), reason="bubblewrap does not work here")
SHELL = ("--run-id", "t", "--allow-shell")
TOKEN = "ghp_4f9c2e7a1b8d6035aa"


def shell(cmd, **fields):
    return {"kind": "shell", "cmd": cmd} | fields


def confined(script, **fields):
    return {"kind": "sandboxed_exec", "argv": ["sh", "-c", script]} | fields


def commander(app, permissions=None, **header):
    offering(app, "shell", "sandboxed_exec", "file", permissions={"shell": True} | (permissions or {}), **header)
    app.configure(permissions={"shell": "allow", "file.write": "allow"})


@pytest.fixture
def nap():
    """A length of sleep by which this test's processes can be told from all others."""
    return f"30.{int.from_bytes(os.urandom(6))}"


def test_results_and_limits(app):
    commander(app)
    (app.root / "below").mkdir()
    plain, failed, slow, flood, piped, binary, killed, *odd = tried(
        app,
        shell("pwd; cat; echo 警告 >&2", timeout=1e300),
        shell("echo why >&2; exit 7"),
        shell("echo begun; sleep 30", timeout=0.5),
        shell("yes | head -c 5000000"),
        shell("yes | head -1"),
        shell(r"printf 'a\377'"),
        shell("kill -9 0"),
        shell("a\0b"),
        shell("#" * 300_000),
        shell("sleep 30", timeout=1e-9),
        flags=SHELL,
        cwd=app.root / "below",
    )
    assert (plain["returncode"], plain["stdout"], plain["stderr"]) == (0, f"{app.root}\n", "警告\n")
    assert (failed["status"], failed["returncode"], failed["error"]) == ("error", 7, "it exited with 7. why")
    assert (slow["stdout"], "time limit" in slow["error"]) == ("begun\n", True)
    assert (flood["status"], len(flood["stdout"]), flood["truncated"]) == ("ok", 100_000, True)
    assert (piped["stderr"], binary["stdout"], killed["returncode"]) == ("", "a\ufffd", 137)
    assert statuses(odd) == ["error"] * 3


def test_a_command_gets_only_its_credentials_and_gives_none_away(app):
    commander(app, required_credentials=["DEPLOY_TOKEN"])
    app.put("leak.txt", f"key={API_KEY}")
    given, listed, cut, *_ = tried(
        app,
        shell('printf %s "$DEPLOY_TOKEN" | wc -c'),
        shell("env"),
        shell('yes | head -c 99985; echo "$DEPLOY_TOKEN"'),
        shell('echo "$DEPLOY_TOKEN$(printf %490s)" >&2; exit 1'),
        file("read", "leak.txt"),
        flags=SHELL,
        env={"DEPLOY_TOKEN": TOKEN, "OTHER_SECRET": "unrelated"},
    )
    assert int(given["stdout"]) == len(TOKEN)
    assert "DEPLOY_TOKEN=[redacted]" in listed["stdout"] and cut["stdout"].endswith("[redacted]")
    kept = all_kept_and_sent(app)
    for secret in (TOKEN[:9], TOKEN[-9:], API_KEY, "OTHER_SECRET", "OPENAI_API_KEY"):
        assert secret.encode() not in kept


def test_nothing_outlives_its_op(app, llm, nap):
    commander(app)
    app.put("detach", f"setsid sleep {nap} &\nsleep {nap} &\nsleep 0.1")
    tried(app, shell("sh detach"), shell("sh detach; sleep 30", timeout=0.3), flags=SHELL)
    assert statuses(llm.results) == ["ok", "error"]
    assert processes_naming(nap) == []


@pytest.mark.parametrize("kind", [shell, pytest.param(confined, marks=needs_bubblewrap)])
def test_nothing_outlives_a_killed_host(app, llm, nap, kind):
    commander(app)
    llm.will(acts(kind(f"trap '' TERM HUP; setsid sleep {nap} & sleep {nap}")))
    app.kill_run("--allow-shell", when=lambda: len(processes_naming(f"sleep\0{nap}")) == 2)
    until(lambda: not processes_naming(nap), 10)


@needs_bubblewrap
def test_a_confined_program_has_its_lists_alone(app):
    commander(app, {"file.write": [{"path": "out", "scope": "recursive"}, {"path": "report"}]})
    app.put("in/a.txt", "alpha")
    for path in (".env", "in/server.pem", "reyn.local.yaml", "../far.txt"):
        app.put(path, "# private")
    app.put("in/deploy", "-----BEGIN RSA PRIVATE KEY-----\n# private")
    (app.root / "in/link").symlink_to(app.root.parent / "far.txt")
    allowed = [
        confined("cat in/a.txt > out/b.txt", read_paths=["in"], write_paths=["out"]),
        confined("cat out/b.txt > report", read_paths=[".", "report"], write_paths=["report"]),
        {"kind": "sandboxed_exec", "argv": ["cp", "report", "workspace:c"]}
        | {"read_paths": ["."], "write_paths": ["workspace:"]},
        confined("grep -R '# priv''ate' . ..; ls .reyn", read_paths=["."]),
    ]
    failing = [
        confined("cat in/a.txt"),
        confined("echo x > in/a.txt", read_paths=["in"]),
        confined("echo x > stray"),
        confined("echo x > /stray"),
        confined("true", read_paths=["absent"]),
        {"kind": "sandboxed_exec", "argv": ["no-such-program"]},
        {"kind": "sandboxed_exec", "argv": [""]},
    ]
    denied = [confined("true", read_paths=[path]) for path in ("..", ".env", "in/link", "in/deploy", "~")]
    denied += [confined("true", write_paths=["out/made", path]) for path in ("in", ".", "", ".reyn")]
    results = tried(app, *allowed, *failing, *denied, flags=SHELL)
    assert statuses(results) == ["ok"] * len(allowed) + ["error"] * len(failing) + ["denied"] * len(denied)
    assert (results[3]["stdout"], app.read(".reyn/workspace/t/c"), app.read("in/a.txt")) == ("", "alpha", "alpha")
    assert os.listdir(app.root / "out") == ["b.txt"]


@needs_bubblewrap
def test_a_confined_program_has_a_network_only_where_permitted(app):
    class Page(BaseHTTPRequestHandler):
        pass

    with serving(Page) as address:
        argv = ["bash", "-c", f"exec 3<>/dev/tcp/127.0.0.1/{address.rpartition(':')[2]}"]
        ops = [{"kind": "sandboxed_exec", "argv": argv, "network": network} for network in (False, True)]
        offering(app, "sandboxed_exec")
        assert statuses(tried(app, *ops)) == ["error", "denied"]
        commander(app)
        assert statuses(tried(app, *ops, flags=["--allow-shell"])) == ["error", "ok"]


@needs_bubblewrap
def test_confined_programs_share_a_folder_and_file_ops_wait_for_them(app, llm):
    def program(own, other):
        script = f"cd $0; touch {own}; until [ -e {other} ]; do sleep 0.01; done; sleep 0.3; touch {own}.done"
        return {"kind": "sandboxed_exec", "argv": ["sh", "-c", script, "workspace:"], "write_paths": ["workspace:"]}

    def reply(frame):
        if "control_ir_results" in frame:
            return ends({"text": str(frame["control_ir_results"][0].get("count"))})
        if (own := frame["input_artifact"]["data"]["text"]) != "look":
            return acts(program(own, "ab".replace(own, "")) | {"timeout": 20})
        until(lambda: len(list(app.root.glob(".reyn/workspace/t/?"))) == 2)
        return acts(file("glob", "workspace:*.done"))

    offering(app, "sandboxed_exec", "file", name="part")
    step = {"type": "iterate", "over": "items", "apply": {"type": "run_skill", "skill": "part"}, "into": "seen"}
    app.skill(post=[step], final_output="thing")
    llm.will(ends({"items": [{"text": text} for text in ("a", "b", "look")]}, type="thing"))
    llm.always(reply)
    assert app.run().data["seen"][2] == {"text": "2"}


def test_without_bubblewrap_it_is_refused(app):
    offering(app, "sandboxed_exec")
    (result,) = tried(app, {"kind": "sandboxed_exec", "argv": ["/bin/touch", "made"]}, env={"PATH": str(app.home)})
    assert "install the package `bubblewrap`" in result["error"]
    assert not (app.root / "made").exists()
