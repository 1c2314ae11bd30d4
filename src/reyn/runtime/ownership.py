"""Taking a run or a batch, giving it up, and cancelling it from any process."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from reyn.errors import ConflictError, StoreError, WorkflowAbortedError
from reyn.journal.records import ENDED, RunSummary, Spend
from reyn.journal.writer import RunLog, Writer
from reyn.runtime.results import CANCELLED, ending_of

_POLL_SECONDS = 0.2
_CANCEL_SECONDS = 15


class Ownership:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._store = writer, writer.store
        self._active: dict[str, asyncio.Timeout] = {}
        self._watcher: asyncio.TimerHandle | None = None

    def create(self, run_id: str, skill: str, phase: str | None, batch_id: str | None) -> RunLog:
        with self._taking(run_id):
            if self._store.find(run_id):
                raise ConflictError(f"the run {run_id} exists\n  `reyn resume {run_id}` goes on with it")
            now = time.time()
            return RunLog(self._writer, RunSummary(run_id, skill, "running", phase, now, now, batch_id, Spend()))

    @contextmanager
    def reopening(self, run_id: str) -> Iterator[RunLog]:
        """Keeps the run owned, unless the body fails."""
        with self._taking(self._store.run(run_id).run_id):
            yield self._log_of(run_id)

    @contextmanager
    def releasing(self, log: RunLog) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._writer.flush()  # the next owner must find all that this one did
            raise
        finally:
            self._store.owners.release(log.summary.run_id)

    @contextmanager
    def _taking(self, run_id: str) -> Iterator[None]:
        if not self._store.owners.acquire(run_id):
            raise ConflictError(f"the run {run_id} is already running\n  wait for it, or `reyn cancel {run_id}`")
        try:
            yield
        except BaseException:
            self._store.owners.release(run_id)
            raise

    def _log_of(self, run_id: str) -> RunLog:
        summary = self._store.run(run_id)
        if summary.status in ENDED:
            raise ConflictError(f"the run {run_id} has {summary.status}\n  `reyn show {run_id}` tells how")
        return RunLog(self._writer, summary, self._store.last_seq(run_id))

    @asynccontextmanager
    async def cancellable(self, run_id: str) -> AsyncIterator[None]:
        """Raises WorkflowAbortedError from the body once someone has asked for the run to be cancelled."""
        self._watcher = self._watcher or asyncio.get_running_loop().call_later(_POLL_SECONDS, self._watch)
        try:
            # A time-out that never comes by itself is asyncio's way to cancel one part of a task.
            async with asyncio.timeout(None) as self._active[run_id]:
                yield
        except TimeoutError:
            if not self._active[run_id].expired():
                raise
            raise WorkflowAbortedError(CANCELLED) from None
        finally:
            del self._active[run_id]

    def _watch(self) -> None:
        self._watcher = asyncio.get_running_loop().call_later(_POLL_SECONDS, self._watch) if self._active else None
        with suppress(StoreError):  # the runs meet it themselves, and report it
            for run_id in self._store.cancellations() & self._active.keys():
                if not self._active[run_id].expired():
                    self._active[run_id].reschedule(0)

    async def cancel(self, run_id: str) -> None:
        self._log_of(run_id)
        deadline = time.monotonic() + _CANCEL_SECONDS
        self._store.request_cancellation(run_id)
        while not self._store.owners.acquire(run_id):
            if time.monotonic() > deadline:
                raise ConflictError(f"the process that owns {run_id} does not answer\n  end it, then cancel again")
            await asyncio.sleep(_POLL_SECONDS / 4)
        try:
            if self._store.run(run_id).status != "aborted":
                log = self._log_of(run_id)
                log.append(*ending_of(WorkflowAbortedError(CANCELLED)), log.summary.current_phase, sync=True)
                await log.committed()
        finally:
            self._store.owners.release(run_id)
