"""Many inputs, a line each, worked on at once and answered in order."""

from __future__ import annotations

import asyncio
import codecs
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from typing import BinaryIO, TypeVar

from reyn import jsonio, limits
from reyn.errors import InputError
from reyn.jsonio import Json

T = TypeVar("T")
R = TypeVar("R")

# How far the work may run ahead of one slow row.
_WINDOW = 1000


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank. One that is over the limit is cut just past it, for `parse_line` to refuse."""
    number = 0
    while line := file.readline(limits.VALUE_BYTES + 2):
        number, rest = number + 1, line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(limits.MIB)
        if number == 1 and line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError("the file is not UTF-8\n  save it as UTF-8")
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def parse_line(line: bytes) -> Json:
    try:
        return jsonio.parse(line.decode())
    except UnicodeDecodeError:
        raise InputError("the row is not UTF-8; save the file as UTF-8") from None
    except ValueError as error:
        raise InputError(f"the row is not JSON: {error}; write one value a line, and put text in quotes") from None


async def in_order(items: Iterable[T], work: Callable[[T], Awaitable[R]], width: int) -> AsyncGenerator[R, None]:
    """Holds a bounded number of items and results, however many there are. Close it with `aclosing`."""
    tasks: deque[asyncio.Future[R]] = deque()
    running, changed = 0, asyncio.Event()

    def on_done(task: asyncio.Future[R]) -> None:
        nonlocal running
        running -= 1
        changed.set()

    try:
        for item in items:
            while (tasks and tasks[0].done()) or running >= width or len(tasks) >= max(_WINDOW, 2 * width):
                if tasks and tasks[0].done():
                    yield tasks.popleft().result()
                else:
                    changed.clear()
                    await changed.wait()
            running += 1
            tasks.append(asyncio.ensure_future(work(item)))
            tasks[-1].add_done_callback(on_done)
        while tasks:
            yield await tasks[0]
            tasks.popleft()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
