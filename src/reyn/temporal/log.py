"""A workflow's events. They are kept in its history, where a client reads them without a worker."""

from __future__ import annotations

import asyncio
from datetime import timedelta

from temporalio import workflow

from reyn import jsonio
from reyn.journal.history import History
from reyn.journal.records import Event, RunSummary
from reyn.journal.writer import Log
from reyn.temporal.messages import PAYLOAD_BYTES, RECORD, SUMMARY, FatalError, pack

# Temporal takes 4 MiB from one workflow task, and ends a workflow at 50 MiB or 51,200 events.
_TASK_BYTES = 3_500_000
_HISTORY_BYTES, _HISTORY_EVENTS = 35_000_000, 45_000


class WorkflowLog(Log):
    def __init__(self, summary: RunSummary, seq: int) -> None:
        super().__init__(summary, seq)
        self.history = History()
        self._pending: list[Event] = []
        self._recording = asyncio.Lock()
        self._listed_as = summary.status, summary.current_phase
        self._task, self._task_bytes = 0, 0

    def now(self) -> float:
        return workflow.time()

    def keep(self, event: Event, sync: bool) -> None:
        self.history.absorb(event)
        self._pending.append(event)

    async def committed(self) -> None:
        await asyncio.shield(self._record_pending())

    async def _record_pending(self) -> None:
        async with self._recording:  # two at once could end out of order
            events, self._pending = self._pending, []
            if events:
                await self._record(events)
            summary = self.summary
            if not workflow.info().parent and self._listed_as != (summary.status, summary.current_phase):
                self._listed_as = summary.status, summary.current_phase
                workflow.upsert_memo({SUMMARY: pack(summary, "the summary")})

    async def _record(self, events: list[Event]) -> None:
        try:
            payload = await self.sendable(events, f"the event {events[0].kind} at `{events[0].key or 'the top'}`")
        except FatalError:
            if len(events) == 1:
                raise
            await self._record(events[: len(events) // 2])
            await self._record(events[len(events) // 2 :])
        else:
            await workflow.execute_local_activity(RECORD, payload, start_to_close_timeout=timedelta(minutes=1))

    async def sendable(self, value: object, what: str) -> bytes:
        """The value as a payload, once the workflow task has room for it."""
        payload = pack(value, what)
        # Not the compressed size, which may differ on the worker that replays this.
        size = min(len(jsonio.encode(value)), PAYLOAD_BYTES)
        while True:
            if (task := workflow.info().get_current_history_length()) != self._task:
                self._task, self._task_bytes = task, 0
            if self._task_bytes + size <= _TASK_BYTES:
                self._task_bytes += size
                return payload
            await workflow.sleep(0.001)

    def check_room(self, key: str) -> None:
        info = workflow.info()
        if info.get_current_history_size() > _HISTORY_BYTES or info.get_current_history_length() > _HISTORY_EVENTS:
            raise FatalError(
                f"the visit at `{key}` does more than one Temporal history can hold"
                "\n  spread its work over more phases or a sub-skill, or run without Temporal"
            )
