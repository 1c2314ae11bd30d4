"""A forked run's earlier visits are in the run that it was forked from."""

from __future__ import annotations

from reyn.errors import NotFoundError
from reyn.journal.records import Event
from reyn.journal.store import Store


def lineage(store: Store, run_id: str) -> list[tuple[Event, int | None]]:
    """Oldest first: each run's first event, and the event after which its child took over."""
    parts: list[tuple[Event, int | None]] = [(store.event(run_id, 1), None)]
    while parent := (child := parts[0][0]).fields.get("forked_from"):
        if not (found := store.find(parent)) or found.started > child.ts:
            raise NotFoundError(f"{child.run_id} was forked from {parent}, which has been pruned\n  run the skill anew")
        parts.insert(0, (store.event(parent, 1), child.fields["forked_after"]))
    return parts
