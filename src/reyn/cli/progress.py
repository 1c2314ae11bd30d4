"""Progress on standard error: plain lines, and on a terminal a live line under them."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from reyn.cli import terminal, wording
from reyn.journal.records import Event, Spend
from reyn.jsonio import dumps

if TYPE_CHECKING:
    from reyn.cli.live import LiveLine

_NOTICES = ("llm_retry", "schema_refused", "usage_doubted", "model_chosen", "model_fetching", "worker_awaited")
_LABELS = {
    "phase_completed": "",
    "step_completed": "ran ",
    "op_completed": "",
    "validation_error": "rejected: ",
    "step_failed": "failed: ",
    **dict.fromkeys(_NOTICES, ""),
}
# Under an `iterate` of thousands, only trouble is worth a line.
_TROUBLE = ("validation_error", "step_failed", *_NOTICES)
_TOLD = {*_LABELS, "progress", "workflow_resumed", "workflow_finished"}


class Progress:
    """A listener for the runtime. With `as_json` it prints every event; `for_many` runs, no line for each phase."""

    def __init__(self, as_json: bool = False, for_many: bool = False) -> None:
        self._as_json, self.is_for_many = as_json, for_many
        self._began, self._spend, self._tenths = time.monotonic(), Spend(), -1
        self._is_on_terminal = sys.stderr.isatty()
        self._live: LiveLine | None = None
        self.run_id: str | None = None

    def __call__(self, event: Event) -> None:
        self.run_id = self.run_id if self.is_for_many else event.run_id
        if event.kind == "llm_called":
            self._spend.add_call(event.fields["usage"])
        if self._as_json:
            self.line(dumps(event.as_json()))
            return
        if self._is_on_terminal:
            self._draw(event)
        if event.kind not in _TOLD:
            return
        if event.kind == "progress" and not self._live and (total := event.fields.get("total")):
            if self._tenths != (tenths := 10 * event.fields["done"] // total):
                self._tenths = tenths
                self.line(f"{event.fields['message']}: {10 * tenths:.0f}%")
        elif event.kind in _LABELS and (event.kind in _TROUBLE or not (event.depth or self.is_for_many)):
            text = wording.event(event.kind, event.fields)
            stands_alone = event.kind in ("model_fetching", "worker_awaited")
            self.line(text if stands_alone else f"[{event.phase}] {_LABELS[event.kind]}{terminal.one_line(text)}")
        elif edited := event.kind == "workflow_resumed" and not self.is_for_many and event.fields.get("edited"):
            cure = f"`reyn fork {event.run_id} --at PHASE` would use today's"
            self.line(f"{edited[0]} has changed. The run keeps the files that it started with; {cure}")
        elif event.kind == "workflow_finished" and not self.is_for_many:
            self._spend = Spend(**event.fields["spend"]) if "spend" in event.fields else self._spend
            self.line(f"finished {event.run_id}: {self.totals()}")
            self._spend = Spend()

    def counter(self, noun: str, total: int) -> Callable[[], None]:
        """Gives what to call as each of many runs is done."""
        done = 0

        def tick() -> None:
            nonlocal done
            done += 1
            if self._is_on_terminal:
                self.live().show(f"{done:,} of {total:,} {noun}", wording.spend(self._spend), done, total)
            elif total >= 100 and 10 * done // total > 10 * (done - 1) // total:
                self.remark(f"{done:,} of {total:,} {noun}: {self.totals()}")

        if self._is_on_terminal:
            self.live().show(f"0 of {total:,} {noun}", "", 0, total)
        return tick

    def totals(self) -> str:
        return f"{wording.spend(self._spend)}, {time.monotonic() - self._began:.1f} s"

    def remark(self, text: str) -> None:
        """A line for people, which has no place among JSON events."""
        if not self._as_json:
            self.line(text)

    def line(self, text: str) -> None:
        if self._live:
            self._live.print(text)
        else:
            terminal.say(text)

    def live(self) -> LiveLine:
        if not self._live:
            from reyn.cli.live import LiveLine

            self._live = LiveLine()
        return self._live

    def _draw(self, event: Event) -> None:
        fields, spent = event.fields, wording.spend(self._spend)
        if event.kind == "progress" and "message" in fields:
            self.live().show(fields["message"], spent, fields.get("done"), fields.get("total"))
        elif self.is_for_many:
            return
        elif event.kind == "progress":
            self.live().show(f"{event.phase}: the model has written {fields['tokens']} tokens", spent)
        elif event.kind in ("context_built", "step_started", "op_started"):
            self.live().show(f"{event.phase}: {wording.event(event.kind, fields) or 'asking the model'}", spent)

    def close(self) -> None:
        """The live line comes back with the next event."""
        if self._live:
            self._live.close()
            self._live = None

    @contextmanager
    def shown(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.close()
