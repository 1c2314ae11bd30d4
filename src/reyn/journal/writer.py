"""Appending to the journal. All that the runs of a process append in one turn of the loop is one commit."""

from __future__ import annotations

import asyncio
import time
from abc import ABC, abstractmethod

from reyn.errors import StoreError
from reyn.journal.listeners import Listeners
from reyn.journal.records import Event, RunSummary
from reyn.journal.store import Store
from reyn.jsonio import JsonObject


class Writer:
    def __init__(self, store: Store, listeners: Listeners) -> None:
        self.store, self.listeners = store, listeners
        self._events: list[Event] = []
        self._logs: dict[RunLog, None] = {}
        self._sync = False

    def add(self, log: RunLog, event: Event, sync: bool) -> None:
        if not self._events:
            asyncio.get_running_loop().call_soon(self.flush)
        self._events.append(event)
        self._logs[log] = None
        self._sync |= sync

    def flush(self) -> None:
        events, logs, sync = self._events, self._logs, self._sync
        if not events:
            return
        self._events, self._logs, self._sync = [], {}, False
        try:
            self.store.commit(events, [log.summary for log in logs], sync)
        except StoreError as error:
            for log in logs:
                log.failure = error  # a later event must not follow a gap
            return
        for event in events:
            self.listeners.tell(event)


class Log(ABC):
    """Where one run's events go."""

    def __init__(self, summary: RunSummary, seq: int) -> None:
        self.summary, self.seq = summary, seq

    def append(
        self,
        kind: str,
        fields: JsonObject,
        phase: str | None = None,
        key: str | None = None,
        digest: bytes | None = None,
        sync: bool = False,
    ) -> Event:
        event = Event(self.summary.run_id, self.seq + 1, self.now(), kind, phase, key, digest, fields)
        self.keep(event, sync)
        self.seq += 1
        self.summary.absorb(event)
        return event

    def now(self) -> float:
        return time.time()

    @abstractmethod
    def keep(self, event: Event, sync: bool) -> None: ...

    @abstractmethod
    async def committed(self) -> None:
        """Returns once all that was appended is stored."""

    def announce(self, kind: str, fields: JsonObject, phase: str, key: str) -> None:  # noqa: B027 - nobody may watch
        """For those who watch the run live. Nothing is stored."""


class RunLog(Log):
    """One run's end of the journal. Its holder owns the run."""

    def __init__(self, writer: Writer, summary: RunSummary, seq: int = 0) -> None:
        super().__init__(summary, seq)
        self._writer = writer
        self.failure: StoreError | None = None

    def keep(self, event: Event, sync: bool) -> None:
        if self.failure:
            raise self.failure
        self._writer.add(self, event, sync)

    async def committed(self) -> None:
        await asyncio.sleep(0)  # the flush is ahead of us in the loop's queue
        if self.failure:
            raise self.failure

    def announce(self, kind: str, fields: JsonObject, phase: str, key: str) -> None:
        self._writer.listeners.tell(Event(self.summary.run_id, 0, time.time(), kind, phase, key, None, fields))
