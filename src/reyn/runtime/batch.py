"""Many inputs through one skill. A batch has a journal of its own, which holds its rows; each row is a run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing

from reyn.errors import ConflictError, InputError, Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal import history as past
from reyn.journal.records import Spend
from reyn.journal.writer import RunLog
from reyn.jsonio import JsonObject
from reyn.kernel.seam import Cursor
from reyn.runtime.budgets import check_budget
from reyn.runtime.options import Options
from reyn.runtime.results import Result, ending_of
from reyn.runtime.runtime import Runtime
from reyn.runtime.streams import in_order, parse_line
from reyn.skill import inputs
from reyn.skill.model import Skill

_CHUNK_ROWS, _CHUNK_BYTES = 500, 1 << 20
_FEWEST_OUTAGES = 3

Line = tuple[int, bytes]


class Rows:
    """Works through a batch's rows, whichever host runs them."""

    def __init__(self, skill: Skill, batch_id: str, options: Options, concurrency: int, spend: Spend) -> None:
        self.skill, self.batch_id, self.options, self.concurrency, self.spend = (
            skill,
            batch_id,
            options,
            concurrency,
            spend,
        )
        self.counts = dict.fromkeys(("finished", "aborted", "invalid", "paused"), 0)
        # Why no more rows are started, if none are.
        self.halt: Wait | None = None
        self._outages = 0

    async def work(
        self,
        lines: Iterable[Line],
        run: Callable[[str, JsonObject], Awaitable[Result]],
        emit: Callable[[JsonObject], None],
    ) -> None:
        """`run` takes a run's id and input, and calls `check_start` before it spends anything."""
        async with aclosing(in_order(lines, lambda line: self._row(*line, run), self.concurrency)) as rows:
            async for row in rows:
                self.counts[row["status"]] += 1
                emit(row)

    def check_start(self) -> None:
        if self.halt:
            raise WorkflowPausedError(self.halt)
        check_budget(self.spend, self.options)

    async def _row(self, number: int, line: bytes, run: Callable[[str, JsonObject], Awaitable[Result]]) -> JsonObject:
        row = {"run_id": f"{self.batch_id}.{number}", "line": number}
        try:
            result = await run(str(row["run_id"]), inputs.from_value(self.skill, parse_line(line)))
        except InputError as error:
            return row | {"run_id": None, "status": "invalid", "error": f"line {number}: {error}"}
        except WorkflowAbortedError as error:
            return row | {"status": "aborted", "error": str(error)}
        except ConflictError as error:  # someone is resuming this row by itself
            return row | {"status": "paused", "error": str(error)}
        except WorkflowPausedError as error:
            wait = error.waits[0]
            self._outages += wait.reason == "provider"
            # One row that a provider will not take must not stop the rest, but an outage must.
            if wait.reason == "budget" or self._outages >= max(self.concurrency, _FEWEST_OUTAGES):
                self.halt = self.halt or wait
            return row | {"status": "paused", "error": str(error)}
        self._outages = 0
        return row | {"status": "finished", "output": result.artifact}


class Batch:
    def __init__(self, runtime: Runtime, log: RunLog | None, rows: Rows, total: int, is_new: bool = False) -> None:
        self._runtime, self._log, self._is_new = runtime, log, is_new
        self.rows, self.total = rows, total

    @classmethod
    async def start(
        cls, runtime: Runtime, skill: Skill, lines: Iterable[Line], options: Options, concurrency: int, batch_id: str
    ) -> Batch:
        """Copies the rows into the journal first, so that a resume needs neither the file nor the pipe."""
        runtime.world.admit(skill, options)
        options = options.pinned(runtime.project.settings)
        log, total = runtime.ownership.create(batch_id, skill.name, None, batch_id), 0
        log.append(
            "batch_started", past.skill_fields(skill) | {"options": options.as_json(), "concurrency": concurrency}
        )
        try:
            for chunk in _chunks(lines):
                total += len(chunk)
                log.append("batch_rows", {"rows": chunk})
                await log.committed()
        except InputError as error:
            with runtime.ownership.releasing(log):
                log.append(*ending_of(WorkflowAbortedError(str(error))))
                raise
        log.append("batch_read", {"total": total}, sync=True)
        return cls(runtime, log, Rows(skill, batch_id, options, concurrency, Spend()), total, is_new=True)

    @classmethod
    def reopen(cls, runtime: Runtime, batch_id: str, changes: Options, concurrency: int | None) -> Batch:
        store = runtime.store
        started, read = store.event(batch_id, 1), next(store.events(batch_id, kinds=["batch_read"]), None)
        if not read:
            raise ConflictError(
                f"the batch {batch_id} ended before it had read its input, and ran nothing\n  start it again"
            )
        skill, options = (
            past.stored_skill(started),
            Options.of(past.latest_options(store, batch_id)).changed_by(changes),
        )
        rows = Rows(
            skill, batch_id, options, concurrency or started.fields["concurrency"], store.spend_of_batch(batch_id)
        )
        if store.run(batch_id).status == "finished":
            return cls(runtime, None, rows, read.fields["total"])
        with runtime.ownership.reopening(batch_id) as log:
            runtime.world.admit(skill, options)
            log.append("workflow_resumed", {"options": options.as_json()})
        return cls(runtime, log, rows, read.fields["total"])

    async def work(self, emit: Callable[[JsonObject], None]) -> None:
        """Gives every row's outcome, in order. Rows that have ended come from the journal."""
        if not (log := self._log):
            return await self.rows.work(self._lines(), self._run, emit)
        ownership = self._runtime.ownership
        with ownership.releasing(log):
            await log.committed()
            try:
                async with ownership.cancellable(self.rows.batch_id):
                    await self.rows.work(self._lines(), self._run, emit)
            except WorkflowAbortedError as error:
                log.append(*ending_of(error), sync=True)
                raise
            log.append("batch_paused" if self.rows.counts["paused"] else "batch_finished", self.rows.counts, sync=True)
            return await log.committed()

    def _lines(self) -> Iterator[Line]:
        for event in self._runtime.store.events(self.rows.batch_id, kinds=["batch_rows"]):
            yield from ((number, text.encode("latin-1")) for number, text in event.fields["rows"])

    async def _run(self, run_id: str, artifact: JsonObject) -> Result:
        runtime, rows = self._runtime, self.rows
        if not self._is_new and (known := runtime.store.find(run_id)):
            if known.status in ("paused", "interrupted"):
                rows.check_start()
            return await runtime.resume(run_id, rows.options, shared_budget=rows.spend)
        rows.check_start()
        run = runtime.begin(rows.skill, Cursor(rows.skill.spec.entry, artifact), rows.options, run_id, rows.batch_id)
        return await runtime.drive(run, rows.spend)


def _chunks(lines: Iterable[Line]) -> Iterator[list[tuple[int, str]]]:
    chunk: list[tuple[int, str]] = []
    size = 0
    for number, line in lines:
        chunk.append((number, line.decode("latin-1")))  # byte for byte, since a bad row may not be UTF-8
        size += len(line)
        if len(chunk) >= _CHUNK_ROWS or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
