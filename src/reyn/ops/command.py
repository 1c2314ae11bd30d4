"""Running a command, with bounded time and output, such that nothing of it outlives the host."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from reyn.jsonio import JsonObject
from reyn.ops.context import DEFAULT_SECONDS, MAX_SECONDS, Context, OpError, tail
from reyn.ops.keeper import watched

_DRAIN_SECONDS = 5


async def shell(context: Context, op: JsonObject) -> JsonObject:
    return await run(context, ["/bin/sh", "-c", op["cmd"]], op.get("timeout"))


async def run(context: Context, argv: Sequence[str], timeout: float | None) -> JsonObject:
    if any("\0" in word for word in argv):
        raise OpError("a command cannot hold a NUL character")
    seconds = min(timeout or DEFAULT_SECONDS, MAX_SECONDS)
    await context.begin({})
    transport, child = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Child(context.max_bytes),
        *watched(list(argv)),
        stdin=subprocess.DEVNULL,
        cwd=context.zones.root,
        env=context.environment,
        start_new_session=True,
    )
    try:
        in_time, _ = await asyncio.wait([child.exited], timeout=seconds)
    finally:
        if not child.exited.done():
            with suppress(ProcessLookupError):  # `terminate` polls first, and so can take the exit code from asyncio
                os.kill(transport.get_pid(), signal.SIGTERM)
        await asyncio.wait([child.drained], timeout=_DRAIN_SECONDS)
        transport.close()
    code = transport.get_returncode()
    result: JsonObject = {"returncode": code}
    for name, output in zip(("stdout", "stderr"), child.output, strict=True):
        result |= context.fitted(name, output.decode(errors="replace"))
    if not in_time:
        return result | {
            "status": "error",
            "error": f"it ran past its time limit of {seconds:g} s, and was killed",
        }
    if code:
        said = "" if len(child.output[1]) > context.max_bytes else tail(result["stderr"])
        return result | {"status": "error", "error": f"it exited with {code}. {said}".strip()}
    return result


class _Child(asyncio.SubprocessProtocol):
    """Tells of the exit at once, even where something left in the background still holds the pipes."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.output = (bytearray(), bytearray())
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        # A few bytes over, so that the cut is seen and falls between characters. The rest is dropped.
        if len(kept := self.output[fd - 1]) < self.max_bytes + 4 and isinstance(data, bytes):
            kept += data

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Any) -> None:
        self.drained.set_result(None)
