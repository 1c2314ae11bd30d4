"""`mcp`, against a real server process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from op_turns import all_kept_and_sent, offering, processes_naming, statuses, tried
from support import acts, ends, until

SCRIPT = str(Path(__file__).with_name("mcp_tool_server.py"))
STDIO = {"command": sys.executable, "args": [SCRIPT]}
TOKEN = "tok-91d27c55e0b34f68"


def call(tool, server="tools", **args):
    return {"kind": "mcp", "server": server, "tool": tool, "args": args}


@pytest.fixture
def connect(app):
    def connect(server):
        offering(app, "mcp", permissions={"mcp": ["tools"]})
        app.configure(mcp={"servers": {"tools": server, "other": STDIO}}, permissions={"mcp": "allow"})
        app.env |= {"REYN_TRUST": "1", "TOOLS_SECRET": TOKEN}

    return connect


def test_over_standard_input_and_output(app, llm, connect):
    connect(STDIO | {"env": {"GIVEN": "${TOOLS_SECRET}"}})
    added, variables, flood, refused, *failed, again = tried(
        app,
        *(call("add", a=2, b=3), call("variables"), call("flood"), call("refuse")),
        *(call("add", a="x"), call("absent"), call("add", "other", a=1, b=1), call("crash")),
        call("add", a=1, b=1),
    )
    (offered,) = llm.frames[0]["available_control_ops"]
    assert "Adds two numbers." in offered["description"] and '"required":["a","b"]' in offered["description"]
    assert (added["content"], added["tool"], again["content"]) == ("5", "add", "2")
    assert "GIVEN=[redacted]" in variables["content"] and "OPENAI_API_KEY" not in variables["content"]
    assert (len(flood["content"]), flood["truncated"], "not today" in refused["error"]) == (100_000, True, True)
    assert statuses(failed) == ["error", "error", "denied", "error"]
    assert TOKEN.encode() not in all_kept_and_sent(app)


def test_over_http(app, connect):
    with subprocess.Popen([sys.executable, SCRIPT, "http"], stdout=subprocess.PIPE) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
            connect({"url": url, "headers": {"Authorization": "Bearer ${TOOLS_SECRET}"}})
            added, header, flood, *failed = tried(
                app, call("add", a=2, b=3), call("authorization"), call("flood"), call("crash"), call("add", a=1, b=1)
            )
        finally:
            server.kill()
    assert (added["content"], header["content"], flood["truncated"]) == ("5", "Bearer [redacted]", True)
    assert statuses(failed) == ["error", "error"]


def test_a_server_that_does_not_start_pauses_the_run(app, llm, connect):
    connect({"command": "sh", "args": ["-c", "echo refused ${TOOLS_SECRET} >&2"]})
    app.run().exits(3, "MCP server `tools`", "refused [redacted]")
    connect({"command": "no-such-program"})
    app.resume().exits(3, "cannot run no-such-program")
    connect({"command": "sh", "args": ["-c", "cat > /dev/null"], "timeout": 0.3})
    app.resume().exits(3, "MCP server `tools`")
    assert not llm.requests


def test_a_killed_host_takes_the_server_along_and_leaves_the_call_in_doubt(app, llm, connect):
    nap = f"30.{int.from_bytes(os.urandom(6))}"
    connect(STDIO | {"args": [SCRIPT, nap]})
    llm.will(acts(call("linger", seconds=nap)), ends())
    app.kill_run(when=lambda: processes_naming(f"sleep\0{nap}"))
    until(lambda: not processes_naming(nap), 10)
    app.resume().exits(3, "--retry", "--skip")
    app.resume("--skip").ok()
    assert (statuses(llm.results), processes_naming(nap)) == (["skipped"], [])
