"""The docs' examples, run as they are written.

A fenced block with `title=PATH` is saved there. In a `console` block each `$` line is run, and must exit with 0
unless its comment says `exits N`.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import cli_reference
import pytest
from support import REYN, ends, moves

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def plausible(frame):
    """A valid reply to any frame whose fields are text. It takes the last route, unless the input is a happy one."""
    candidate = frame["candidate_outputs"][0 if "love" in str(frame["input_artifact"]) else -1]
    data = dict.fromkeys(candidate["artifact_schema"]["required"], "some words")
    if candidate["next_phase"] == "end":
        return ends(data, type=candidate["schema_name"])
    return moves(candidate["next_phase"], data, type=candidate["schema_name"])


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search(r"^```(console|\w+ title=)", page.read_text(), re.M)],
    ids=lambda page: page.name,
)
def test_examples_work(app, llm, page):
    if "curl " in page.read_text() and not shutil.which("curl"):
        pytest.skip("there is no `curl` on PATH")
    (app.home / ".reyn").mkdir()
    (app.root / "reyn.yaml").rename(app.home / ".reyn/config.yaml")
    app.env["PATH"] = os.path.dirname(REYN) + os.pathsep + app.env["PATH"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        app.env["PORT"] = str(free.getsockname()[1])
    llm.always(plausible)
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            app.put(title, text)
        if title == "reyn.yaml":
            app.reyn("lint").ok()
        scripts = [f"{sys.executable} {title}"] if language == "python" and title and "/" not in title else []
        for command in re.findall(r"^\$ (.*)", text, re.MULTILINE) if language == "console" else scripts:
            done = subprocess.run(command, shell=True, cwd=app.root, env=app.env, capture_output=True, text=True)
            expected = re.search(r"#.* exits (\d)", command)
            assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stdout}{done.stderr}"
    assert app.reyn("lint").ok().out == ""
    for skill in (app.root / "reyn/project").glob("*/"):
        if "user_message" in app.reyn("graph", skill.name).ok().out:
            app.reyn("run", skill.name, "one\n\ntwo", "--model", "openai/test-model").exits(0)
    if list(app.root.glob("reyn/**/tests/**/*.yaml")):
        app.reyn("test").ok()


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_command_reference_is_current():
    assert cli_reference.PAGE.read_text() == cli_reference.page(), "run: python tests/cli_reference.py"
