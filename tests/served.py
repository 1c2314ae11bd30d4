"""A real `reyn serve` in a scratch project, and a client for it."""

import contextlib
import http.client
import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support import until

TOKEN = "a-token-for-tests-51c9"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        assert self.status < 300, self.body
        return json.loads(self.body)

    def fails(self, status, code, phrase=""):
        error = json.loads(self.body).get("error") or {}
        assert (self.status, error.get("code")) == (status, code), self.body
        assert error.keys() == {"code", "message"} and phrase in error["message"], self.body


class Served:
    def __init__(self, process, log):
        self.process, self._log, self.token = process, log, TOKEN
        until(lambda: "oken" in self.log or process.poll() is not None)
        assert process.poll() is None, self.log
        self.url, self.port = re.search(r"Listening on (http://127.0.0.1:(\d+))", self.log).groups()

    @property
    def log(self):
        return self._log.read_text()

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request(
                method, path, content, {name: text for name, text in headers.items() if text is not None}
            )
            yield connection.getresponse()

    def request(self, *arguments):
        with self.open(*arguments) as response:
            return Reply(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body=None, headers=None):
        return self.request("POST", path, body, headers)

    def start(self, input="hi", skill="main"):
        return self.post("/v1/runs", {"skill": skill, "input": input}).json["run_id"]

    def reaches(self, run_id, status):
        until(lambda: self.get(f"/v1/runs/{run_id}").json["status"] == status)
        return self.get(f"/v1/runs/{run_id}").json

    def ids(self, query=""):
        return [run["run_id"] for run in self.get(f"/v1/runs?{query}").json["runs"]]


@contextlib.contextmanager
def served(app, *flags, command="serve", env=None):
    """It is killed on the way out."""
    with tempfile.NamedTemporaryFile(dir=app.home) as log:
        env = {"REYN_TOKEN": TOKEN} | (env or {})
        with app.spawn(command, "--port", "0", *flags, env=env, stderr=log) as process:
            try:
                server = Served(process, Path(log.name))
                yield server
                assert "Traceback" not in server.log, server.log
            finally:
                process.kill()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
