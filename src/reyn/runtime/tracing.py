"""OpenTelemetry spans, made from a run's committed events."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from reyn.journal.store import Store
from reyn.journal.writer import Listener, RunLog


class Tracing:
    def __init__(self, listeners: list[Listener]) -> None:
        self._listeners = listeners

    @contextmanager
    def following(self, log: RunLog, store: Store) -> Iterator[None]:
        yield

    async def close(self) -> None:
        pass
