"""Commands that read and tidy the journal."""

from __future__ import annotations

import re
import time
from contextlib import closing
from itertools import chain, islice
from typing import TYPE_CHECKING

import click

from reyn.cli import flags, terminal

if TYPE_CHECKING:
    from collections.abc import Callable

    from reyn.journal.records import RunSummary, Spend
    from reyn.journal.store import Store

_STATUSES = ("running", "interrupted", "paused", "finished", "aborted")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LISTED_RUNS = 50


def open_store() -> Store:
    from reyn.journal.store import Store
    from reyn.skill.files import find_root

    # Only on closing is the log of writes folded into the file, and what was pruned gone from it.
    return click.get_current_context().with_resource(closing(Store(find_root(), create=False)))


def _address(temporal: str | None) -> str | None:
    from reyn.engines import temporal_address
    from reyn.runtime.project import Project

    return temporal_address(Project(), temporal)


def _store_holding(run_id: str, temporal: str | None) -> Store:
    store = open_store()
    if not (address := _address(temporal)) or ((found := store.find(run_id)) and found.is_batch):
        return store
    import asyncio

    from reyn.temporal.reading import mirror

    return asyncio.run(mirror(address, run_id))


def _store_listing(temporal: str | None, wanted: Callable[[RunSummary], bool], most: int | None) -> Store:
    if not (address := _address(temporal)):
        return open_store()
    import asyncio

    from reyn.temporal.reading import listing

    return asyncio.run(listing(address, wanted, most))


def _spend_of_batch(store: Store, batch_id: str) -> Spend:
    """Rows that ran on Temporal are not in the store, but their batch has noted its totals."""
    from reyn.journal.records import Spend

    spend = store.spend_of_batch(batch_id)
    return spend if spend.calls else Spend(**store.last_event(batch_id).fields.get("spend", {}))


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])|0", text)):
        raise click.BadParameter("write an age such as 90s, 30m, 12h, 7d or 2w")
    return float(match[1]) * _UNITS[match[2]] if match[1] else 0


@click.command()
@click.option("--status", type=click.Choice(_STATUSES), multiple=True, help="Only these; may be repeated.")
@click.option("--skill", metavar="NAME", help="Only runs of this skill.")
@click.option("--batch", metavar="ID", help="Only the rows of this batch.")
@click.option("--batches", is_flag=True, help="List batches instead of runs.")
@click.option("--since", metavar="AGE", callback=_seconds, help="Only runs started within, say, 2h or 7d.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"0: all. [default: {_LISTED_RUNS}; with --json, all]",
)
@flags.temporal
@flags.as_json
def runs(
    status: tuple[str, ...],
    skill: str | None,
    batch: str | None,
    batches: bool,
    since: float | None,
    limit: int | None,
    temporal: str | None,
    as_json: bool,
) -> None:
    """List runs, newest first."""
    from msgspec.structs import replace

    from reyn.cli import wording

    horizon = 0 if since is None else time.time() - since
    most = (None if as_json else _LISTED_RUNS) if limit is None else limit or None

    def is_wanted(run: RunSummary) -> bool:
        return (not status or run.status in status) and skill in (None, run.skill) and batch in (None, run.batch_id)

    store = open_store() if batches else _store_listing(temporal, is_wanted, most and most + 1)
    found = (run for run in store.runs(status, skill, batch_id=batch, batches=batches) if run.started >= horizon)
    if batches:
        found = (replace(each, spend=_spend_of_batch(store, each.run_id)) for each in found)
    listed = islice(found, most)
    if as_json:
        for run in listed:
            terminal.out_json(run.as_json())
        return
    rows = [
        (
            *(run.run_id, run.skill, run.status, run.current_phase or ""),
            *(
                time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started)),
                f"{run.updated - run.started:.1f} s",
            ),
            *(f"{run.spend.tokens:,}", wording.cost(run.spend.cost)),
        )
        for run in listed
    ]
    if rows:
        terminal.table(("RUN", "SKILL", "STATUS", "PHASE", "STARTED", "TIME", "TOKENS", "COST"), rows)
    if not rows or next(found, None):
        terminal.say("There are older runs; --limit 0 lists them all." if rows else "No runs.")


@click.command()
@click.argument("run_id")
@click.option("--kind", multiple=True, metavar="KIND", help="Only events of this kind; may be repeated.")
@click.option("--phase", metavar="NAME", help="Only events in this phase.")
@flags.temporal
@flags.as_json
def events(run_id: str, kind: tuple[str, ...], phase: str | None, temporal: str | None, as_json: bool) -> None:
    """Print a run's event log."""
    from reyn.cli import wording

    store = _store_holding(run_id, temporal)
    started = store.run(run_id).started
    found = (event for event in store.events(run_id, kinds=kind) if phase in (None, event.phase))
    if not (first := next(found, None)):
        terminal.say(f"No event is of that kind and phase; `reyn events {run_id}{terminal.where}` lists them all.")
        return
    for event in chain([first], found):
        if as_json:
            terminal.out_json(event.as_json())
        else:
            text = terminal.one_line(wording.event(event.kind, event.fields), 300)
            terminal.out(
                f"{event.seq:>4} {event.ts - started:8.3f}s  {event.kind:<23} {event.key or '':<20} {text}".rstrip()
            )


@click.command()
@click.argument("run_id")
@click.option("--visit", metavar="KEY", help="Only this visit, such as review.2, with nothing shortened.")
@click.option("--frame", is_flag=True, help="Add the exact frame of each model call, rebuilt from the journal.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@flags.temporal
def show(run_id: str, visit: str | None, frame: bool, as_json: bool, temporal: str | None) -> None:
    """Show what a run did, visit by visit."""
    from reyn.cli.story import show_run

    show_run(_store_holding(run_id, temporal), run_id, visit, frame, as_json)


@click.command()
@click.option(
    "--older-than",
    metavar="AGE",
    default="0",
    callback=_seconds,
    help="Spare runs that ended within, say, 7d.",
)
@click.option("--dry-run", is_flag=True, help="List the runs, and delete nothing.")
def prune(older_than: float, dry_run: bool) -> None:
    """Delete finished and aborted runs, with their workspaces."""
    from reyn.runtime import pruning

    run_ids = pruning.prune(open_store(), older_than, dry_run)
    for run_id in run_ids if dry_run else ():
        terminal.out(run_id)
    terminal.say(f"{'Would delete' if dry_run else 'Deleted'} {len(run_ids):,} run(s). Unfinished runs are spared.")


COMMANDS = [runs, events, show, prune]
