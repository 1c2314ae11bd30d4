"""A provider on loopback that records whole requests, and a way to call it."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from reyn.kernel.calls import Menu, ModelCall
from reyn.models.base import ModelSpec
from reyn.models.registry import open_model

SCHEMA = {
    "type": "object",
    "required": ["text"],
    "properties": {"text": {"type": "string"}, "note": {"type": "string"}},
}
CANDIDATE = {
    "next_phase": "end",
    "control_type": "finish",
    "schema_name": "result",
    "artifact_schema": SCHEMA,
}
MENU = Menu([CANDIDATE], [])
REPLY = {"artifact": {"type": "result", "data": {"text": "done"}}}
TEXT = json.dumps(REPLY)
DROP = object()  # closes the connection without a word


class Seen(NamedTuple):
    path: str
    headers: object
    body: object


def chat(content=TEXT, finish_reason="stop", usage=None, **message):
    choice = {"finish_reason": finish_reason, "message": {"content": content, **message}}
    return 200, {"choices": [choice], "usage": usage or {"prompt_tokens": 900, "completion_tokens": 40}}


def claude(stop_reason="end_turn", **fields):
    content = [{"type": "thinking", "thinking": '{"a": 1}'}, {"type": "text", "text": TEXT}]
    usage = {
        "input_tokens": 100,
        "output_tokens": 40,
        "cache_read_input_tokens": 700,
        "cache_creation_input_tokens": 100,
    }
    return 200, {"content": content, "stop_reason": stop_reason, "usage": usage, **fields}


def error(status, message, headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


def call(text="hello", rejected=(), menu=MENU):
    frame = {"instructions": "Do it.", "candidate_outputs": menu.candidates, "input_artifact": {"data": text}}
    return ModelCall(frame, menu, rejected)


class Provider(ThreadingHTTPServer):
    """Answers from `script` in order, and then with `otherwise()`."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.script, self.events, self.otherwise = [], [], [], chat
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def handle_error(self, *args):  # a client that timed out has gone
        pass

    def report(self, kind, fields):
        self.events.append((kind, fields["message"]))

    def run(self, work, name="openai/scripted", **spec):
        async def main():
            model = open_model(ModelSpec(name, **spec))
            try:
                return await work(lambda one=None: model.complete(one or call(), self.report))
            finally:
                await model.close()

        return asyncio.run(main())

    def ask(self, *script, name="openai/scripted", one=None, **spec):
        self.script += script
        return self.run(lambda complete: complete(one), name, **spec)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.path, self.headers, json.loads(body or "null")))
        answer = self.server.script.pop(0) if self.server.script else self.server.otherwise()
        if answer is DROP:
            self.close_connection = True
            return
        status, content, *headers = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {
            "Content-Length": len(content),
            "Content-Type": "application/json",
            **dict(*headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_CONNECT = do_POST

    def log_message(self, *args):
        pass
