"""Who is told of events as they happen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reyn.journal.records import Event

Listener = Callable[[Event], None]


class Listeners:
    def __init__(self) -> None:
        self.of_all: list[Listener] = []
        self._of_run: dict[str, list[Listener]] = {}

    @contextmanager
    def following(self, run_id: str, listener: Listener) -> Iterator[None]:
        (listeners := self._of_run.setdefault(run_id, [])).append(listener)
        try:
            yield
        finally:
            listeners.remove(listener)
            if not listeners:
                del self._of_run[run_id]

    def follow(self, run_id: str) -> bool:
        return bool(self.of_all) or run_id in self._of_run

    def tell(self, event: Event) -> None:
        for listener in self.of_all:
            listener(event)
        for listener in self._of_run.get(event.run_id, ()):
            listener(event)
