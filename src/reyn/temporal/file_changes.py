"""Changes a file exactly once, whichever worker tries and however often. The record is on the shared disk."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from reyn import jsonio
from reyn.atomic import replace_file, try_lock
from reyn.jsonio import JsonObject
from reyn.ops.context import Begin
from reyn.ops.dispatch import with_status
from reyn.ops.file import finish


async def change_once(
    folder: Path, name: str, op: JsonObject, perform: Callable[[Begin], Awaitable[JsonObject]]
) -> JsonObject:
    """`folder` is the run's own, and `name` is this change's."""
    intent, outcome = folder / "intent", folder / hashlib.sha256(name.encode()).hexdigest()[:32]

    async def begin(plan: JsonObject) -> None:
        await _write(intent, {"outcome": outcome.name, "plan": plan, "op": op})

    async with _turn_in(folder):
        # A worker died in this one. It is finished before another change can touch the same file.
        if intent.exists():
            begun = jsonio.decode(intent.read_bytes())
            if not (its_outcome := folder / begun["outcome"]).exists():
                await _write(its_outcome, await with_status(finish(begun["plan"], begun["op"])))
        if not outcome.exists():
            await _write(outcome, await perform(begin))
        intent.unlink(missing_ok=True)
        result: JsonObject = jsonio.decode(outcome.read_bytes())
        return result


async def _write(path: Path, value: JsonObject) -> None:
    await asyncio.to_thread(replace_file, str(path), jsonio.encode(value))


@asynccontextmanager
async def _turn_in(folder: Path) -> AsyncIterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        while not try_lock(lock.fileno()):  # noqa: ASYNC110 - it may be another machine's, which sets no event
            await asyncio.sleep(0.01)
        yield
