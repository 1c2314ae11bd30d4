"""Many inputs through one skill. A batch has a journal of its own, which holds its rows; each row is a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import asdict

from reyn.errors import ConflictError, InputError, WorkflowAbortedError
from reyn.journal import history as past
from reyn.journal.records import Spend
from reyn.journal.writer import RunLog
from reyn.jsonio import JsonObject
from reyn.runtime.options import Options
from reyn.runtime.results import ending_of
from reyn.runtime.rows import Line, Rows
from reyn.runtime.runtime import Runtime
from reyn.skill.model import Skill

_CHUNK_ROWS, _CHUNK_BYTES = 500, 1 << 20


class Batch:
    def __init__(self, runtime: Runtime, log: RunLog | None, rows: Rows, total: int) -> None:
        self._runtime, self._log, self.rows, self.total = runtime, log, rows, total

    @classmethod
    async def start(
        cls, runtime: Runtime, skill: Skill, lines: Iterable[Line], options: Options, concurrency: int, batch_id: str
    ) -> Batch:
        """Copies the rows into the journal first, so that a resume needs neither the file nor the pipe."""
        await runtime.admit_batch(skill, options, batch_id)
        options = options.pinned(runtime.project.settings)
        log, total = runtime.ownership.create(batch_id, skill.name, None, batch_id), 0
        terms = {"options": options.as_json(), "concurrency": concurrency, "temporal": runtime.address}
        started = log.append("batch_started", past.skill_fields(skill) | terms)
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
        return cls(runtime, log, Rows(skill, started, options, concurrency, Spend(), is_new=True), total)

    @classmethod
    def reopen(cls, runtime: Runtime, batch_id: str, changes: Options, concurrency: int | None) -> Batch:
        store = runtime.store
        started, read = store.event(batch_id, 1), next(store.events(batch_id, kinds=["batch_read"]), None)
        if not read:
            raise ConflictError(
                f"the batch {batch_id} ended before it had read its input, and ran nothing\n  start it again"
            )
        if (address := started.fields["temporal"]) != runtime.address:  # its rows would all be run again
            raise ConflictError(f"the batch {batch_id} ran elsewhere\n  resume it with --temporal {address or 'off'}")
        skill = past.stored_skill(started)
        options = Options.of(past.latest_options(store, batch_id)).changed_by(changes)
        concurrency = concurrency or int(started.fields["concurrency"])
        rows = Rows(skill, started, options, concurrency, store.spend_of_batch(batch_id), is_new=False)
        if store.run(batch_id).status == "finished":
            return cls(runtime, None, rows, read.fields["total"])
        with runtime.ownership.reopening(batch_id) as log:
            runtime.admit(skill, options)
            log.append("workflow_resumed", {"options": options.as_json()})
        return cls(runtime, log, rows, read.fields["total"])

    async def work(self, emit: Callable[[JsonObject], None]) -> None:
        """Gives every row's outcome, in order. Rows that have ended come from the journal."""
        if not (log := self._log):
            return await self._work_rows(emit)
        ownership = self._runtime.ownership
        with ownership.releasing(log):
            await log.committed()
            try:
                async with ownership.cancellable(self.rows.batch_id):
                    await self._work_rows(emit)
            except WorkflowAbortedError as error:
                log.append(*ending_of(error), sync=True)
                raise
            totals = self.rows.counts | {"spend": asdict(self.rows.spend)}
            log.append("batch_paused" if self.rows.counts["paused"] else "batch_finished", totals, sync=True)
            return await log.committed()

    async def _work_rows(self, emit: Callable[[JsonObject], None]) -> None:
        await self.rows.work(self._lines(), partial(self._runtime.run_row, self.rows), emit)

    def _lines(self) -> Iterator[Line]:
        for event in self._runtime.store.events(self.rows.batch_id, kinds=["batch_rows"]):
            yield from ((number, text.encode("latin-1")) for number, text in event.fields["rows"])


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
