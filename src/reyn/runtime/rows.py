"""A batch's rows: their order, their one budget, and when to stop starting them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing

from reyn.errors import ConflictError, InputError, Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.records import Event, Spend
from reyn.jsonio import JsonObject
from reyn.runtime.budgets import check_budget
from reyn.runtime.options import Options
from reyn.runtime.results import Result
from reyn.runtime.streams import in_order, parse_line
from reyn.skill import inputs
from reyn.skill.model import Skill

_FEWEST_OUTAGES = 3

Line = tuple[int, bytes]


class Rows:
    def __init__(
        self, skill: Skill, started: Event, options: Options, concurrency: int, spend: Spend, is_new: bool
    ) -> None:
        self.skill, self.batch_id, self.began, self.options = skill, started.run_id, started.ts, options
        self.concurrency, self.spend, self.is_new = concurrency, spend, is_new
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
