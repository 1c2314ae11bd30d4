"""The one event loop on which all of the API's runs take place.

It has a thread of its own, so the API works alike from scripts, threads, notebooks and other event loops, and all
of them share connections, the sandbox and a loaded model.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from reyn.engines import open_runtime
from reyn.runtime import approvals, settings
from reyn.runtime.project import Project
from reyn.runtime.runtime import Runtime
from reyn.skill.files import find_root
from reyn.skill.zones import SETTINGS_NAMES

T = TypeVar("T")

_MAX_IDLE_RUNTIMES = 4
_EXIT_SECONDS = 10


class _Background:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.runtimes: dict[tuple[object, ...], Runtime] = {}
        self.users: Counter[Runtime] = Counter()
        self.calls: set[asyncio.Task[Any] | None] = set()
        threading.Thread(target=self.loop.run_forever, name="reyn", daemon=True).start()

    async def close(self) -> None:
        unfinished = [task for task in self.calls if task and task.cancel()]
        await asyncio.gather(*unfinished, return_exceptions=True)
        for runtime in self.runtimes.values():
            await runtime.close()


_lock = threading.Lock()
# By process, since a forked child has its parent's objects and none of its threads.
_backgrounds: dict[int, _Background] = {}


def _background() -> _Background:
    with _lock:
        if (pid := os.getpid()) not in _backgrounds:
            _backgrounds[pid] = _Background()
        return _backgrounds[pid]


@atexit.register
def _close() -> None:
    if background := _backgrounds.get(os.getpid()):
        with suppress(TimeoutError):
            submit(background.close()).result(_EXIT_SECONDS)


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _background().loop)


def _signature(root: str) -> tuple[object, ...]:
    """All that a runtime reads only once. When any of it changes, the next call gets a new runtime."""

    def status(path: str) -> object:
        with suppress(OSError):
            found = os.stat(os.path.join(root, os.path.expanduser(path)))
            return found.st_ino if path == ".reyn" else (found.st_ino, found.st_mtime_ns, found.st_size)
        return None

    return root, *map(status, (*SETTINGS_NAMES, settings.USER_FILE, approvals.FILE, ".reyn")), *os.environ.items()


@asynccontextmanager
async def runtime_for(folder: str, temporal: str | None) -> AsyncIterator[Runtime]:
    """For use on the background loop."""
    background, root = _background(), find_root(folder)
    if not (runtime := background.runtimes.pop((temporal, *_signature(root)), None)):
        runtime = open_runtime(Project(root), temporal)
        _ = runtime.store  # made now, since it is part of the signature
    background.runtimes[temporal, *_signature(root)] = runtime
    background.users[runtime] += 1
    background.calls.add(asyncio.current_task())
    try:
        yield runtime
    finally:
        background.calls.discard(asyncio.current_task())
        background.users -= Counter([runtime])
        idle = [key for key, each in background.runtimes.items() if each not in background.users]
        for stale in [background.runtimes.pop(key) for key in idle[:-_MAX_IDLE_RUNTIMES]]:
            await stale.close()
