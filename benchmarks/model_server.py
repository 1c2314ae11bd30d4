"""A chat server that costs next to nothing. It prints its port, and serves until its standard input closes.

Each answer is a new article with one step fewer left, of 2 KB for each of the input's `pages`, or else of one page.
Under /slow it comes after 200 ms. GET /times gives the time and size of each request since the last such GET.
"""

from __future__ import annotations

import asyncio
import re
import sys
import time
from typing import Any

import uvloop
from msgspec.json import encode

_SLOW_SECONDS = 0.2
_PAGE = "The quick brown fox jumps over the lazy dog. " * 45
_LENGTH = re.compile(rb"content-length: *(\d+)")
_STEPS_LEFT = re.compile(rb'steps_left\\":\s*(\d+)')
_PAGES = re.compile(rb'pages\\":(\d+)')
_NEXT_PHASE = re.compile(rb'candidate_outputs\\":\[\{\\"next_phase\\":\\"(\w+)')

requests: list[tuple[float, int]] = []


def content(request: bytes) -> dict[str, Any]:
    left = int(found[1]) - 1 if (found := _STEPS_LEFT.search(request)) else 0
    body = _PAGE * (int(found[1]) if (found := _PAGES.search(request)) else 1)
    article = {"title": "On foxes", "body": f"{time.time_ns()} {body}", "steps_left": left}
    if not (route := _NEXT_PHASE.search(request)):  # a peer asks for the article alone
        return article
    control: dict[str, Any] = {"type": "transition", "decision": "continue", "next_phase": route[1].decode()}
    if left <= 0 or route[1] == b"end":
        control = {"type": "finish", "decision": "finish", "next_phase": None}
    control |= {"confidence": 0.9, "reason": {"summary": "It is the next step."}}
    return {"control": control, "artifact": {"type": "article", "data": article}, "control_ir": []}


def completion(request: bytes) -> dict[str, Any]:
    message, read = {"role": "assistant", "content": encode(content(request)).decode()}, len(request) // 4
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 0,
        "model": "loopback",
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": read, "completion_tokens": 500, "total_tokens": read + 500},
    }


class Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport, self.buffer = transport, bytearray()

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        if (end := self.buffer.find(b"\r\n\r\n")) < 0:
            return
        head = self.buffer[:end].lower()
        length = int(found[1]) if (found := _LENGTH.search(head)) else 0
        if len(self.buffer) < end + 4 + length:
            return
        body, self.buffer = bytes(self.buffer[end + 4 :]), bytearray()
        if head.startswith(b"get /times"):
            self.send(requests)
            requests.clear()
            return
        requests.append((time.perf_counter(), length))
        if head.startswith(b"post /slow"):
            asyncio.get_running_loop().call_later(_SLOW_SECONDS, self.send, completion(body))
        else:
            self.send(completion(body))

    def send(self, value: object) -> None:
        body = encode(value)
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        self.transport.write(head + body)


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(main())
