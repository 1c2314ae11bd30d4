"""Loading heavy libraries beside the run, not in its way."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

# One thread, since two that import the same package at once may see it half made.
_loader = ThreadPoolExecutor(1, "reyn-preload")


@cache
def start(load: Callable[[str], object], name: str) -> Future[object]:
    return _loader.submit(load, name)


async def finish(loading: Future[object]) -> None:
    if not loading.done():
        # Other calls wait for the same load, so cancelling one must not cancel it.
        await asyncio.shield(asyncio.wrap_future(loading))
