"""Starts, resumes and cancels the runs of one project, in this process."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Self

import msgspec

from reyn import jsonio
from reyn.errors import ConflictError, StoreError, UsageError, WorkflowAbortedError, WorkflowPausedError
from reyn.journal import history as past
from reyn.journal.history import History
from reyn.journal.records import ENDED, RunSummary, Spend
from reyn.journal.store import Store
from reyn.journal.writer import Listener, RunLog, Writer
from reyn.jsonio import Json, JsonObject
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, Site, SkillJob
from reyn.runtime.host import Ask, JournalHost
from reyn.runtime.model_pool import ModelPool
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.results import Result, ending_of, result_of
from reyn.runtime.waits import Decision
from reyn.runtime.world import World
from reyn.skill import inputs
from reyn.skill.model import Skill

_RUN_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@+=-]{0,127}")
_POLL_SECONDS = 0.2
_CANCEL_SECONDS = 15
_CANCELLED = "the run was cancelled"


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"


def check_id(run_id: str) -> str:
    if not _RUN_ID.fullmatch(run_id):
        raise UsageError(f"{run_id!r} cannot be a run's id\n  use up to 128 letters, digits, `.`, `_` and `-`")
    return run_id


class Run(msgspec.Struct, frozen=True):
    """A run that this process owns. `Runtime.drive` takes it on, and gives it up."""

    log: RunLog
    skill: Skill
    options: Options
    cursor: Cursor
    history: History


class Runtime:
    """For one event loop. Close it, or use it with `async with`."""

    def __init__(
        self, project: Project, ask: Ask | None = None, models: ModelPool | None = None, state_root: str | None = None
    ) -> None:
        """With `state_root`, the journal is kept under that folder, and not the project's."""
        self.project, self._ask, self._models, self._state_root = project, ask, models, state_root
        self.listeners: list[Listener] = []
        self._active: dict[str, asyncio.Timeout] = {}
        self._watcher: asyncio.TimerHandle | None = None

    @cached_property
    def store(self) -> Store:
        return Store(self._state_root or self.project.root)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.store, self.listeners)

    @cached_property
    def world(self) -> World:
        return World(self.project, self._models)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        if "world" in vars(self):
            await self.world.close()
        if "store" in vars(self):
            self.writer.flush()
            self.store.close()

    async def run(
        self,
        skill_name: str,
        input: Json,
        options: Options,
        run_id: str | None = None,
        read_input: Callable[[Skill, Json], JsonObject] = inputs.checked,
    ) -> Result:
        """With a `run_id` that exists, the same skill and input resume that run or give its result again."""
        if run_id is not None and self.store.find(check_id(run_id)):
            self.require_same_start(run_id, skill_name, input, read_input)
            return await self.resume(run_id, options)
        skill = self.project.load(skill_name)
        artifact = read_input(skill, input)
        self.world.admit(skill, options)
        return await self.drive(self.begin(skill, Cursor(skill.spec.entry, artifact), options, run_id or new_id()))

    def require_same_start(
        self, run_id: str, skill_name: str, input: Json, read_input: Callable[[Skill, Json], JsonObject]
    ) -> None:
        started = self.store.event(run_id, 1)
        skill = past.stored_skill(started)
        if self.project.find(skill_name) != skill.folder or not jsonio.same(
            read_input(skill, input), started.fields["input"]
        ):
            raise ConflictError(f"the run {run_id} exists, with another skill or input\n  choose another --run-id")

    def begin(
        self,
        skill: Skill,
        cursor: Cursor,
        options: Options,
        run_id: str,
        batch_id: str | None = None,
        **origin: Json,
    ) -> Run:
        """Records the start of a run of a skill that the world has admitted."""
        options = options.pinned(self.project.settings)
        with self._taking(run_id):
            if self.store.find(run_id):
                raise ConflictError(
                    f"the run {run_id} has just been started elsewhere\n  `reyn resume {run_id}` goes on with it"
                )
            now = time.time()
            log = RunLog(
                self.writer,
                RunSummary(run_id, skill.name, "running", cursor.phase, now, now, batch_id, Spend()),
            )
            log.append("workflow_started", past.start_fields(skill, cursor) | {"options": options.as_json()} | origin)
            return Run(log, skill, options, cursor, History())

    async def resume(self, run_id: str, options: Options | None = None, decision: Decision | None = None) -> Result:
        summary = self.store.run(run_id)
        if summary.status in ENDED and not decision:
            return result_of(self.store.last_event(run_id), summary.spend)
        return await self.drive(self.reopen(run_id, options, decision))

    def reopen(self, run_id: str, changes: Options | None = None, decision: Decision | None = None) -> Run:
        """Takes over an unfinished run, on the files that it started with and the grants of today."""
        with self._taking(self.store.run(run_id).run_id):
            log, started = self._log_of(run_id), self.store.event(run_id, 1)
            *_, latest = started, *self.store.events(run_id, kinds=["workflow_resumed"])
            options = Options.of(latest.fields["options"]).changed_by(changes or Options())
            skill = past.stored_skill(started)
            ((cursor, seq),) = deque(past.cursors(self.store, started), maxlen=1)
            history = History(self.store.events(run_id, after=seq))
            target = history.open[decision.target(run_id, history.waiting())] if decision else None
            self.world.admit(skill, options)
            log.append("workflow_resumed", {"options": options.as_json()})
            if decision and target:
                history.absorb(log.append(*decision.as_event(), target.phase, target.key, sync=True))
            return Run(log, skill, options, past.filled(self.store, run_id, cursor, seq), history)

    def _log_of(self, run_id: str) -> RunLog:
        summary = self.store.run(run_id)
        if summary.status in ENDED:
            raise ConflictError(f"the run {run_id} has {summary.status}\n  `reyn show {run_id}` tells how")
        return RunLog(self.writer, summary, self.store.last_event(run_id).seq)

    @contextmanager
    def _taking(self, run_id: str) -> Iterator[None]:
        """Keeps the run owned, unless the body fails."""
        if not self.store.owners.acquire(run_id):
            raise ConflictError(f"the run {run_id} is already running\n  wait for it, or `reyn cancel {run_id}`")
        try:
            yield
        except BaseException:
            self.store.owners.release(run_id)
            raise

    async def drive(self, run: Run, shared_budget: Spend | None = None) -> Result:
        log, run_id = run.log, run.log.summary.run_id
        try:
            kind, fields = ending_of(await self._work(run, shared_budget))
            if kind == "workflow_finished" and run.skill.postprocessor:
                fields["output_name"] = run.skill.postprocessor.name
            last = log.append(kind, fields, log.summary.current_phase, sync=True)
            await log.committed()
        except BaseException:
            self.writer.flush()  # the next owner must find all that this one did
            raise
        finally:
            self.store.owners.release(run_id)
        return result_of(last, log.summary.spend)

    async def _work(
        self, run: Run, shared_budget: Spend | None
    ) -> JsonObject | WorkflowAbortedError | WorkflowPausedError:
        run_id = run.log.summary.run_id
        host = JournalHost(self.world, run.log, run.history, run.options, self._ask, shared_budget)
        site = Site(host, run.options.rules(self.project.settings), run.skill)
        try:
            # A time-out that never comes by itself is asyncio's way to cancel one part of a task.
            async with asyncio.timeout(None) as cancellation:
                self._active[run_id] = cancellation
                self._watcher = self._watcher or asyncio.get_running_loop().call_later(_POLL_SECONDS, self._watch)
                await host.finish_file_changes()
                artifact: JsonObject = await work(SkillJob(site, run.cursor))
                return artifact
        except (WorkflowAbortedError, WorkflowPausedError) as error:
            return error
        except TimeoutError:
            if not cancellation.expired():
                raise
            return WorkflowAbortedError(_CANCELLED)
        finally:
            del self._active[run_id]

    def _watch(self) -> None:
        self._watcher = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._watch) if self._active else None
        with suppress(StoreError):  # the runs meet it themselves, and report it
            for run_id in self.store.cancellations() & self._active.keys():
                if not self._active[run_id].expired():
                    self._active[run_id].reschedule(0)

    async def cancel(self, run_id: str) -> None:
        """Ends a run for good, whichever process owns it."""
        self._log_of(run_id)
        deadline = time.monotonic() + _CANCEL_SECONDS
        self.store.request_cancellation(run_id)
        while not self.store.owners.acquire(run_id):
            if time.monotonic() > deadline:
                raise ConflictError(f"the process that owns {run_id} does not answer\n  end it, then cancel again")
            await asyncio.sleep(_POLL_SECONDS / 4)
        try:
            if self.store.run(run_id).status != "aborted":
                log = self._log_of(run_id)
                log.append(*ending_of(WorkflowAbortedError(_CANCELLED)), log.summary.current_phase, sync=True)
                await log.committed()
        finally:
            self.store.owners.release(run_id)
