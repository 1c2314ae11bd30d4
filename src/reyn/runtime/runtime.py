"""Starts, resumes and cancels the runs of one project, in this process."""

from __future__ import annotations

import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Self

import msgspec
from msgspec.structs import asdict

from reyn import jsonio
from reyn.errors import ConflictError, GrantError, UsageError, WorkflowAbortedError, WorkflowPausedError
from reyn.journal import history as past
from reyn.journal.history import History
from reyn.journal.listeners import Listeners
from reyn.journal.records import ENDED, Event, RunSummary, Spend
from reyn.journal.store import Store
from reyn.journal.writer import RunLog, Writer
from reyn.jsonio import Json, JsonObject
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, Site, SkillJob
from reyn.models.base import Model
from reyn.runtime.host import Ask, JournalHost
from reyn.runtime.options import Options
from reyn.runtime.ownership import Ownership
from reyn.runtime.project import Project
from reyn.runtime.results import Result, ending_of, result_of
from reyn.runtime.rows import Rows
from reyn.runtime.tracing import Tracing
from reyn.runtime.waits import Decision
from reyn.runtime.world import World
from reyn.skill import inputs
from reyn.skill.model import Skill

_RUN_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@+=-]{0,127}")

ReadInput = Callable[[Skill, Json], JsonObject]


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

    # Of the server whose workers do the runs, if they are not done here.
    address: str | None = None

    def __init__(self, project: Project, ask: Ask | None = None, state_root: str | None = None) -> None:
        """With `state_root`, the journal is kept under that folder, and not the project's."""
        self.project, self._ask, self._state_root = project, ask, state_root
        self.listeners = Listeners()
        self._tracing = Tracing(self.listeners)

    @cached_property
    def store(self) -> Store:
        _ = self.project.settings  # `.reyn` may be a link that waits for trust
        return Store(self._state_root or self.project.root)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.store, self.listeners)

    @cached_property
    def ownership(self) -> Ownership:
        return Ownership(self.writer)

    @cached_property
    def world(self) -> World:
        return World(self.project)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        if "world" in vars(self):
            await self.world.close()
        if "store" in vars(self):
            self.writer.flush()
            self.store.close()
        await self._tracing.close()

    def admit(self, skill: Skill, options: Options) -> None:
        self.world.admit(skill, options)

    async def admit_batch(self, skill: Skill, options: Options, batch_id: str) -> None:
        self.admit(skill, options)

    def naming(self, model: str | Model | None) -> AbstractContextManager[str | None]:
        return self.world.models.named(model)

    def is_batch(self, run_id: str) -> bool:
        return bool((found := self.store.find(run_id)) and found.is_batch)

    async def run(
        self,
        skill_name: str,
        input: Json,
        options: Options,
        run_id: str | None = None,
        read_input: ReadInput = inputs.checked,
    ) -> Result:
        """With a `run_id` that exists, the same skill and input resume that run or give its result again."""
        if run_id is not None and self.has_started(run_id, skill_name, input, read_input):
            return await self.resume(run_id, options)
        return await self.drive(self.start(skill_name, input, options, run_id, read_input))

    def start(
        self,
        skill_name: str,
        input: Json,
        options: Options,
        run_id: str | None = None,
        read_input: ReadInput = inputs.checked,
    ) -> Run:
        skill = self.project.load(skill_name)
        artifact = read_input(skill, input)
        self.world.admit(skill, options)
        return self.begin(skill, Cursor(skill.spec.entry, artifact), options, run_id or new_id())

    def has_started(self, run_id: str, skill_name: str, input: Json, read_input: ReadInput = inputs.checked) -> bool:
        """Raises ConflictError if the id belongs to a run of another skill or input."""
        if not self.store.find(check_id(run_id)):
            return False
        self.require_same_start(self.store.started(run_id), skill_name, input, read_input)
        return True

    def require_same_start(self, started: Event, skill_name: str, input: Json, read_input: ReadInput) -> None:
        skill = past.stored_skill(started)
        is_same_skill = self.project.find(skill_name) == skill.folder
        if not (is_same_skill and jsonio.same(read_input(skill, input), started.fields["input"])):
            cure = "choose another --run-id"
            raise ConflictError(f"the run {started.run_id} exists, with another skill or input\n  {cure}")

    async def earlier_events(self, run_id: str, skill_name: str, input: Json) -> Iterable[Event]:
        """Those that `run` with this id would not tell its listeners again."""
        return self.store.events(run_id) if self.has_started(run_id, skill_name, input) else ()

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
        log = self.ownership.create(run_id, skill.name, cursor.phase, batch_id)
        log.append("workflow_started", past.start_fields(skill, cursor) | {"options": options.as_json()} | origin)
        return Run(log, skill, options, cursor, History())

    async def run_row(self, rows: Rows, run_id: str, artifact: JsonObject) -> Result:
        if not rows.is_new and (known := self.store.find(run_id)):
            if known.status in ("paused", "interrupted"):
                rows.check_start()
            return await self._resume(run_id, rows.options, None, rows.spend)
        rows.check_start()
        cursor = Cursor(rows.skill.spec.entry, artifact)
        return await self.drive(self.begin(rows.skill, cursor, rows.options, run_id, rows.batch_id), rows.spend)

    async def resume(self, run_id: str, options: Options | None = None, decision: Decision | None = None) -> Result:
        return await self._resume(run_id, options, decision, None)

    async def _resume(
        self, run_id: str, options: Options | None, decision: Decision | None, shared_budget: Spend | None
    ) -> Result:
        if (summary := self.store.run(run_id)).status in ENDED and not (decision or summary.is_batch):
            return result_of(self.store.last_event(run_id), summary.spend)
        return await self.drive(self.reopen(run_id, options, decision), shared_budget)

    def reopen(self, run_id: str, changes: Options | None = None, decision: Decision | None = None) -> Run:
        """Takes over an unfinished run, on the files that it started with and the grants of today."""
        started = self.store.started(run_id)
        with self.ownership.reopening(run_id) as log:
            options = Options.of(past.latest_options(self.store, run_id)).changed_by(changes or Options())
            skill = past.stored_skill(started)
            ((cursor, seq),) = deque(past.cursors(self.store, started), maxlen=1)
            cursor = past.filled(self.store, run_id, cursor, seq)
            history = History(self.store.events(run_id, after=seq))
            if options.allow_shell or options.allow_unsafe_python or history.open:
                self.require_own_journal()
            target = history.open[decision.target(run_id, history.waiting())] if decision else None
            self.world.admit(skill, options)
            edited = self.project.edited(skill)
            log.append("workflow_resumed", {"options": options.as_json()} | ({"edited": edited} if edited else {}))
            if decision and target:
                history.absorb(log.append(*decision.as_event(), target.phase, target.key, sync=True))
            return Run(log, skill, options, cursor, history)

    def require_own_journal(self) -> None:
        """A journal that came with a clone must not hand itself the user's flags, or a change to finish."""
        if self.store.came_from_elsewhere:
            cure = f"if it is yours, run: chmod 600 {self.store.path}"
            raise GrantError(f"the journal was not made here, and this run would act on its word\n  {cure}")

    async def drive(self, run: Run, shared_budget: Spend | None = None) -> Result:
        """With `shared_budget`, the run's limits on tokens and cost are those of many runs together."""
        log, options = run.log, run.options.limited(self.project.settings)
        with self._tracing.following(log, self.store), self.ownership.releasing(log):
            ask = None if shared_budget else self._ask
            host = JournalHost(self.world.perform, log, run.history, options, ask, shared_budget)
            site = Site(host, options.rules, run.skill)
            try:
                async with self.ownership.cancellable(log.summary.run_id):
                    await host.finish_file_changes()
                    kind, fields = ending_of(await work(SkillJob(site, run.cursor)))
            except (WorkflowAbortedError, WorkflowPausedError) as error:
                kind, fields = ending_of(error)
            last = log.append(kind, fields | {"spend": asdict(log.summary.spend)}, log.summary.current_phase, sync=True)
            await log.committed()
        return result_of(last, log.summary.spend)

    def interrupted(self) -> list[RunSummary]:
        """Oldest first. A batch stands for its own rows, which share its budget."""
        batches = {batch.run_id: batch for batch in self.store.runs(["interrupted", "running"], batches=True)}
        runs = [run for run in self.store.runs(["interrupted"]) if run.batch_id not in batches]
        return [*reversed(runs), *(batch for batch in reversed(batches.values()) if batch.status == "interrupted")]

    async def cancel(self, run_id: str) -> None:
        """Ends a run or a batch for good, whichever process owns it."""
        await self.ownership.cancel(run_id)
        for row in self.store.runs(("running", "interrupted", "paused"), batch_id=run_id):
            await self.ownership.cancel(row.run_id)
