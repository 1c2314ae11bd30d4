"""A batch's rows on standard output, and its progress and totals on standard error."""

from __future__ import annotations

import sys
import time

from reyn.cli import terminal, wording
from reyn.cli.progress import Progress
from reyn.jsonio import JsonObject
from reyn.runtime.batch import Batch
from reyn.runtime.waits import next_commands


async def print_batch(batch: Batch, progress: Progress) -> int:
    """Gives the exit code."""
    rows, began = batch.rows, time.monotonic()
    progress.is_for_many, progress.run_id = True, rows.batch_id
    progress.remark(f"batch {rows.batch_id}: {batch.total:,} row(s)")
    tick = progress.counter("rows", batch.total)

    def emit(row: JsonObject) -> None:
        if sys.stdout.isatty():  # it would be drawn over by the live line
            progress.line(terminal.json_text(row))
        else:
            terminal.out_json(row)
            sys.stdout.flush()
        tick()

    with progress.shown():
        await batch.work(emit)
    counts = ", ".join(f"{count:,} {status}" for status, count in rows.counts.items() if count) or "no rows"
    progress.remark(f"{counts}: {wording.spend(rows.spend)}, {time.monotonic() - began:.1f} s")
    if rows.counts["paused"]:
        why = rows.halt.message if rows.halt else "some rows wait; `reyn resume RUN_ID` on one says what for"
        (command,) = next_commands(
            rows.batch_id + terminal.where, [rows.halt] if rows.halt and rows.halt.reason == "budget" else []
        )
        progress.remark(f"paused: {why}\nTo go on, paying only for unfinished rows:\n  {command}")
    return 1 if rows.counts["aborted"] or rows.counts["invalid"] else 3 if rows.counts["paused"] else 0
