"""The runs that this server drives, within what its operator allowed."""

from __future__ import annotations

import asyncio
import hashlib
from contextlib import suppress

from reyn.errors import ConflictError, GrantError, InputError, ReynError, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.history import latest_options
from reyn.jsonio import Json
from reyn.runtime.options import Options
from reyn.runtime.runtime import Run, Runtime
from reyn.runtime.waits import Decision
from reyn.server.failures import Refusal, log
from reyn.skill import lookup
from reyn.skill.files import DiskFiles


class Driver:
    def __init__(self, runtime: Runtime, options: Options, max_runs: int) -> None:
        self._runtime, self._options, self._max_runs = runtime, options, max_runs
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_room = asyncio.Event()

    async def start(self, skill: str, input: Json, key: str | None) -> tuple[str, bool]:
        """The run's id, once its start is on the disk, and whether the run is new."""
        files = DiskFiles(self._runtime.project.root)
        if not lookup.by_name(files, skill):  # the runtime would go on to try it as a path
            raise lookup.not_found(files, skill)
        # The key names the run, so the journal is all the memory that it needs.
        run_id = None if key is None else f"key-{hashlib.sha256(key.encode()).hexdigest()[:32]}"
        if run_id and self._is_repeat(run_id, skill, input):
            return run_id, False
        self._check_room()
        run = self._runtime.start(skill, input, self._options, run_id)
        await self._accept(run)
        return run.log.summary.run_id, True

    def _is_repeat(self, run_id: str, skill: str, input: Json) -> bool:
        if self._runtime.store.owners.is_owned(run_id):
            self._runtime.writer.flush()  # its twin may have come in this same turn of the loop
        try:
            return self._runtime.has_started(run_id, skill, input)
        except (ConflictError, InputError):
            message = f"this Idempotency-Key started the run {run_id}, with another skill or input\n  use a new key"
            raise ConflictError(message) from None

    async def resume(self, run_id: str, decision: Decision | None = None) -> None:
        store = self._runtime.store
        if batch_id := store.run(run_id).batch_id:
            raise ConflictError(f"a batch's runs share its budget\n  go on with `reyn resume {batch_id}`")
        kept = Options.of(latest_options(store, run_id))
        for flag, had, has in (
            ("--allow-shell", kept.allow_shell, self._options.allow_shell),
            ("--allow-unsafe-python", kept.allow_unsafe_python, self._options.allow_unsafe_python),
        ):
            if had and not has:
                raise GrantError(
                    f"the run was started with {flag}, and this server was not\n  go on with `reyn resume {run_id}`"
                )
        self._check_room()
        await self._accept(self._runtime.reopen(run_id, self._options, decision))

    async def resume_interrupted(self) -> None:
        """Oldest first, as there is room."""
        for run_id in [run.run_id for run in self._runtime.interrupted() if not run.batch_id]:
            while len(self._tasks) >= self._max_runs:
                self._has_room.clear()
                await self._has_room.wait()
            try:
                if self._runtime.store.run(run_id).status == "interrupted":  # unless someone has seen to it since
                    await self.resume(run_id)
            except ReynError as error:
                log.warning("%s is not resumed: %s", run_id, error)

    def _check_room(self) -> None:
        if len(self._tasks) >= self._max_runs:
            message = f"{self._max_runs} runs are in flight, which is this server's --max-runs\n  try again shortly"
            raise Refusal(429, "too_many_runs", message, {"Retry-After": "1"})

    async def _accept(self, run: Run) -> None:
        task = asyncio.create_task(self._drive(run))
        self._tasks.add(task)
        task.add_done_callback(self._make_room)
        # The client is told that the run is taken on, and that must hold through a power cut.
        run.log.append("server_accepted", {}, sync=True)
        await run.log.committed()

    async def _drive(self, run: Run) -> None:
        try:
            with suppress(WorkflowAbortedError, WorkflowPausedError):  # the journal has these
                await self._runtime.drive(run)
        except Exception as error:
            is_fault = not isinstance(error, ReynError)
            log.error("%s is interrupted: %s", run.log.summary.run_id, error, exc_info=is_fault)

    def _make_room(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._has_room.set()

    async def stop(self) -> None:
        """Leaves each run interrupted."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
