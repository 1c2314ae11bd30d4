"""A model server that follows a script, and a scratch project that drives the real `reyn` command."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

REYN = str(Path(sys.executable).with_name("reyn"))
API_KEY = "sk-test-7c1f0e55d2a94b36"
OBJECT = {"type": "object"}
NOTE = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
STALL = "<no answer>"


def _decided(type, decision, next_phase, artifact, ops, reason="it fits"):
    control = {"type": type, "decision": decision, "next_phase": next_phase}
    return {
        "control": control | {"confidence": 0.8, "reason": {"summary": reason}},
        "artifact": artifact,
        "control_ir": list(ops),
    }


def moves(phase, data, *ops, type="note"):
    return _decided("transition", "continue", phase, {"type": type, "data": data}, ops)


def ends(data=None, *ops, type="note"):
    return _decided("finish", "finish", None, {"type": type, "data": {"text": "ok"} if data is None else data}, ops)


def gives_up(reason, *ops):
    return _decided("abort", "abort", None, None, ops, reason)


def acts(*ops):
    return {"control_ir": list(ops)}


def echoes(frame):
    """Finishes with the data that came in."""
    return ends(frame["input_artifact"]["data"], type=frame["candidate_outputs"][-1]["schema_name"])


def file(op, path, **fields):
    return {"kind": "file", "op": op, "path": path} | fields


def calls(function, into=None, **fields):
    return {"type": "python", "module": "code", "function": function} | ({"into": into} if into else {}) | fields


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def serving(handler):
    """A loopback server for the handler class. Gives its address."""

    class Quiet(ThreadingHTTPServer):
        request_queue_size = 2048

        def handle_error(self, request, address):
            if not isinstance(sys.exception(), OSError | json.JSONDecodeError):  # a client was killed
                super().handle_error(request, address)

    handler.log_message = lambda *_: None
    with Quiet(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class ScriptedServer:
    """Speaks OpenAI's chat API. A reply is an object, raw text, an HTTP status, STALL, or a function of the frame."""

    def __init__(self):
        self.requests, self.frames, self._queue, self._default = [], [], [], 404
        self.stalled, self.released = threading.Event(), threading.Event()
        self.url = None

    def will(self, *replies):
        self._queue += replies

    def always(self, reply):
        self._default = reply

    def answer(self, request):
        content = next(message["content"] for message in request["messages"] if message["role"] == "user")
        frame = json.loads(content if isinstance(content, str) else "".join(part["text"] for part in content))
        self.requests.append(request)
        self.frames.append(frame)
        reply = self._queue.pop(0) if self._queue else self._default
        reply = reply(frame) if callable(reply) else reply
        if reply == STALL:
            self.stalled.set()
            self.released.wait(120)
            reply = 500
        if isinstance(reply, int):
            return reply, {"error": {"message": f"scripted status {reply}"}}
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        usage = {"prompt_tokens": len(json.dumps(request)) // 4 // 1000 * 1000 + 1000, "completion_tokens": 50}
        return 200, {"choices": [{"index": 0, "finish_reason": "stop", "message": message}], "usage": usage}

    @contextlib.contextmanager
    def running(self):
        script = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                status, body = script.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                encoded = json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(encoded)))
                self.end_headers()
                self.wfile.write(encoded)

        with serving(Handler) as address:
            self.url = f"{address}/v1"
            yield self
            self.released.set()

    @property
    def results(self):
        """The op results in the latest frame."""
        return self.frames[-1]["control_ir_results"]


@dataclass
class Done:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err
        return self

    @property
    def json(self):
        return json.loads(self.ok().out)

    @property
    def data(self):
        return self.json["data"]

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def exits(self, code, *phrases):
        said = self.out + self.err
        assert (self.code, "Traceback" in said) == (code, False), said
        for phrase in phrases:
            assert phrase in said, said
        return self


class Scratch:
    """A project and a home of their own. `run` always uses the id `t`."""

    def __init__(self, folder, llm):
        self.root, self.home, self.llm = folder / "app", folder / "home", llm
        self.home.mkdir(parents=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("REYN_", "OTEL_"))}
        self.env = inherited | {"HOME": str(self.home), "OPENAI_BASE_URL": llm.url, "OPENAI_API_KEY": API_KEY}
        # Without bytecode, each of thousands of processes would compile the source again.
        self.env |= {"no_proxy": "127.0.0.1,localhost", "PYTHONDONTWRITEBYTECODE": ""}
        self.configure()

    def put(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.encode() if isinstance(content, str) else content)
        return target

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def configure(self, **settings):
        self.put("reyn.yaml", json.dumps({"model": "openai/test-model"} | settings, indent=1))

    def skill(self, name="main", *, phases=None, schemas=None, code=None, post=None, ops=None, **header):
        """By default one phase, `only`, which takes text and ends with a `note`.

        Each function in `code` is permitted, `post` is a list of steps, and `ops` is what every phase allows.
        """
        phases, folder = phases or {"only": {}}, f"reyn/project/{name}"
        header = {"name": name, "entry": next(iter(phases)), "final_output": "note", "graph": {}} | header
        if post is not None:
            header["postprocessor"] = {"output_schema": OBJECT, "steps": post} | header.get("postprocessor", {})
        if code:
            self.put(f"{folder}/code.py", code)
            functions = [line[4 : line.index("(")] for line in code.splitlines() if line.startswith("def ")]
            python = [{"module": "code", "function": function} for function in functions]
            header["permissions"] = {"python": python} | header.get("permissions", {})
        self.put(f"{folder}/skill.md", f"---\n{json.dumps(header, indent=1)}\n---\n")
        for phase, keys in phases.items():
            keys = {"input": "user_message", "allowed_ops": ops or []} | keys
            self.put(f"{folder}/phases/{phase}.md", f"---\n{json.dumps(keys, indent=1)}\n---\nHandle {phase}.\n")
        for type, schema in ({"note": NOTE, "thing": OBJECT} | (schemas or {})).items():
            self.put(f"{folder}/artifacts/{type}.yaml", json.dumps(schema, indent=1))

    def spawn(self, *args, env=None, **popen):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([REYN, *args], env=self.env | (env or {}), **({"cwd": self.root} | pipes | popen))

    def reyn(self, *args, stdin=b"", timeout=120, **keys):
        with self.spawn(*args, **keys) as process:
            try:
                out, err = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
            finally:
                process.kill()
        return Done(process.returncode, out.decode(), err.decode())

    def _run_words(self, input, flags, skill="main"):
        return "run", skill, input if isinstance(input, str) else json.dumps(input), "--run-id", "t", *flags

    def run(self, *flags, input="hi", skill="main", **keys):
        return self.reyn(*self._run_words(input, flags, skill), **keys)

    def resume(self, *flags, **keys):
        return self.reyn("resume", "t", *flags, **keys)

    @contextlib.contextmanager
    def running(self, *flags, input="hi", when=None):
        """A run that has reached a stalled call, or the condition `when`. It is killed on the way out."""
        with self.spawn(*self._run_words(input, flags)) as process:
            try:
                until(lambda: (when or self.llm.stalled.is_set)() or process.poll() is not None)
                assert process.poll() is None, process.stderr.read()
                yield process
            finally:
                process.kill()
                self.llm.stalled.clear()

    def kill_run(self, *flags, **keys):
        with self.running(*flags, **keys):
            pass

    def events(self, *kinds, run_id="t"):
        return self.reyn("events", run_id, "--json", *(f"--kind={kind}" for kind in kinds)).ok().rows

    def summary(self, run_id="t"):
        return next(row for row in self.reyn("runs", "--json").ok().rows if row["run_id"] == run_id)
