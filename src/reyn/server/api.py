"""The endpoints. One table routes them and describes them; a handler's docstring is its summary."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

from aiohttp import hdrs, web

from reyn.errors import SkillError, UsageError
from reyn.journal.store import Store
from reyn.journal.visits import Visit
from reyn.runtime.runtime import Runtime
from reyn.runtime.waits import Decision
from reyn.server import messages as m
from reyn.server import streams, views
from reyn.server.driver import Driver
from reyn.server.failures import respond
from reyn.server.parsing import body_of, query_of
from reyn.skill import lookup
from reyn.skill.files import DiskFiles

IDEMPOTENCY_KEY = re.compile("^[ -~]{1,255}$")


class Api:
    def __init__(self, runtime: Runtime, driver: Driver) -> None:
        self._runtime, self._driver, self._streams = runtime, driver, streams.Streams(runtime)
        self._readers = ThreadPoolExecutor(2)

    async def _read(self, view: Callable[..., object], *arguments: object) -> web.Response:
        """Reading a long run takes a while, and must not hold up the runs in flight."""

        def read() -> object:
            with closing(Store(self._runtime.store.root)) as store:
                return view(store, *arguments)

        return respond(await asyncio.get_running_loop().run_in_executor(self._readers, read))

    def _state(self, run_id: str, status: int = 200) -> web.Response:
        state = views.run_state(self._runtime.store, run_id)
        return respond(state, status, {hdrs.LOCATION: f"/v1/runs/{run_id}"} if status == 202 else None)

    async def start_run(self, request: web.Request) -> web.Response:
        """Start a run. With an Idempotency-Key that has been seen, give that run with the status 200."""
        body, key = await body_of(request, m.NewRun), request.headers.get("Idempotency-Key")
        if key is not None and not IDEMPOTENCY_KEY.fullmatch(key):
            raise UsageError("an Idempotency-Key is 1 to 255 printable ASCII characters")
        run_id, is_new = await self._driver.start(body.skill, body.input, key)
        return self._state(run_id, 202 if is_new else 200)

    async def list_runs(self, request: web.Request) -> web.Response:
        """List runs, newest first."""
        return await self._read(views.run_page, query_of(request, m.RunsQuery))

    async def get_run(self, request: web.Request, run_id: str) -> web.Response:
        """A run's status, with its output, its error or what it waits for."""
        return self._state(run_id)

    async def answer_run(self, request: web.Request, run_id: str) -> web.Response:
        """Answer a run's question, and go on."""
        body = await body_of(request, m.Answer)
        await self._driver.resume(run_id, Decision(answer=body.answer, op=body.op))
        return self._state(run_id, 202)

    async def resume_run(self, request: web.Request, run_id: str) -> web.Response:
        """Go on with a paused or interrupted run."""
        body = await body_of(request, m.Resumption)
        if body.op and not body.decision:
            raise UsageError('`op` needs a `decision`, "retry" or "skip"')
        await self._driver.resume(run_id, Decision(None, body.decision == "retry", body.decision == "skip", body.op))
        return self._state(run_id, 202)

    async def cancel_run(self, request: web.Request, run_id: str) -> web.Response:
        """End a run for good, whichever process drives it."""
        await self._runtime.cancel(run_id)
        return self._state(run_id)

    async def get_events(self, request: web.Request, run_id: str) -> web.StreamResponse:
        """A page of a run's events or, with `Accept: text/event-stream`, all of them as they happen."""
        last_seen = request.headers.get(hdrs.LAST_EVENT_ID, "")
        if not last_seen.isascii():
            raise UsageError("Last-Event-ID is an event's `seq`")
        query = query_of(request, m.EventsQuery, **({"after": last_seen} if last_seen else {}))
        if streams.CONTENT_TYPE in request.headers.get(hdrs.ACCEPT, ""):
            return await self._streams.follow(request, run_id, query)
        return await self._read(views.event_page, run_id, query)

    async def get_graph(self, request: web.Request, run_id: str) -> web.Response:
        """The skill's graph, from the files that the run started with."""
        return await self._read(views.graph, run_id)

    async def list_visits(self, request: web.Request, run_id: str) -> web.Response:
        """A run's visits in outline. Those of a sub-skill follow the visit that started it."""
        return await self._read(views.visit_page, run_id, query_of(request, m.VisitsQuery).after)

    async def get_visit(self, request: web.Request, run_id: str, key: str) -> web.Response:
        """One visit, with its replies, findings, steps, ops and artifact."""
        return await self._read(views.visit, run_id, key)

    async def get_frames(self, request: web.Request, run_id: str, key: str) -> web.Response:
        """The exact frame of each of a visit's model calls, rebuilt from the journal."""
        return await self._read(views.frames, run_id, key)

    async def list_skills(self, request: web.Request) -> web.Response:
        """The skills that can be started, with what they take."""
        project, rows = self._runtime.project, []
        for name in lookup.all_skills(DiskFiles(project.root)):
            try:
                skill = project.load(name)
                takes = {type: schema.raw for type, schema in skill.entry.arrivals.items()}
                rows.append(m.SkillRow(name, skill.spec.description, takes))
            except SkillError as error:
                rows.append(m.SkillRow(name, error=str(error)))
            await asyncio.sleep(0)
        return respond(m.SkillList(rows))


class Endpoint(NamedTuple):
    method: str
    path: str
    handler: Callable[..., Awaitable[web.StreamResponse]]
    gives: type[Any]
    takes: type[m.Request] | None = None  # the query of a GET, the body of a POST
    statuses: tuple[int, ...] = (200,)


_RUN = "/v1/runs/{run_id}"
ENDPOINTS = (
    Endpoint("POST", "/v1/runs", Api.start_run, m.RunState, m.NewRun, (202, 200)),
    Endpoint("GET", "/v1/runs", Api.list_runs, m.RunPage, m.RunsQuery),
    Endpoint("GET", _RUN, Api.get_run, m.RunState),
    Endpoint("POST", f"{_RUN}/answer", Api.answer_run, m.RunState, m.Answer, (202,)),
    Endpoint("POST", f"{_RUN}/resume", Api.resume_run, m.RunState, m.Resumption, (202,)),
    Endpoint("POST", f"{_RUN}/cancel", Api.cancel_run, m.RunState),
    Endpoint("GET", f"{_RUN}/events", Api.get_events, m.EventPage, m.EventsQuery),
    Endpoint("GET", f"{_RUN}/graph", Api.get_graph, m.Graph),
    Endpoint("GET", f"{_RUN}/visits", Api.list_visits, m.VisitPage, m.VisitsQuery),
    Endpoint("GET", f"{_RUN}/visits/{{key}}", Api.get_visit, Visit),
    Endpoint("GET", f"{_RUN}/visits/{{key}}/frames", Api.get_frames, m.Frames),
    Endpoint("GET", "/v1/skills", Api.list_skills, m.SkillList),
)
