"""A run's events as server-sent events."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from weakref import WeakValueDictionary

from aiohttp import web
from msgspec.structs import replace

from reyn.journal.records import ENDED, Event
from reyn.runtime.runtime import Runtime
from reyn.server.messages import EventsQuery
from reyn.server.views import encoded_events

CONTENT_TYPE = "text/event-stream"
_POLL_SECONDS = 0.2  # for what another process commits
_GATHER_SECONDS = 0.01  # a quick run is not read again at each commit
_HEARTBEAT_SECONDS = 15
_PAGE = 500


class Streams:
    """Events always come from the journal, so a slow reader costs no memory. A commit here only wakes it early."""

    def __init__(self, runtime: Runtime) -> None:
        self._store = runtime.store
        self._bells: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        runtime.listeners.of_all.append(self._ring)

    def _ring(self, event: Event) -> None:
        if bell := self._bells.pop(event.run_id, None):
            bell.set()

    async def follow(self, request: web.Request, run_id: str, query: EventsQuery) -> web.StreamResponse:
        """Ends when all is sent and the run is not running."""
        query = replace(query, limit=_PAGE)
        if self._store.run(run_id).status in ENDED and not any(self._store.events(run_id, query.after, query.kind)):
            return web.Response(status=204)  # which tells a client to stop reconnecting
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE, "X-Accel-Buffering": "no"})
        await response.prepare(request)
        written = time.monotonic()
        while request.transport:
            bell = self._bells.setdefault(run_id, asyncio.Event())
            is_running = self._store.run(run_id).status == "running"  # read first, so that its last event is not missed
            reached = self._store.last_seq(run_id)
            page, more = encoded_events(self._store, run_id, query)
            if page or time.monotonic() - written > _HEARTBEAT_SECONDS:
                await response.write(b"".join(b"id: %d\ndata: %s\n\n" % event for event in page) or b":\n\n")
                written, query.after = time.monotonic(), page[-1][0] if page else query.after
            if not more:  # or the events that the filter leaves out would be searched again and again
                query.after = max(query.after, reached)
            if not (more or is_running):
                break
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if more else _POLL_SECONDS):
                    await bell.wait()
                    await asyncio.sleep(_GATHER_SECONDS)
        return response
