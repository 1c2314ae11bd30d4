"""Deleting the runs that have ended."""

from __future__ import annotations

import shutil
import time

from reyn.journal.records import ENDED
from reyn.journal.store import Store, workspace_of


def prune(store: Store, older_than_seconds: float, dry_run: bool = False) -> list[str]:
    """Gives their ids. A run that can still go on is never among them."""
    horizon = time.time() - older_than_seconds
    batches = {batch.run_id for batch in store.runs(ENDED, batches=True) if batch.updated <= horizon}
    # A batch's rows go with it and not before, or resuming it would pay for them again.
    ended = store.runs(ENDED)
    run_ids = [run.run_id for run in ended if (run.batch_id in batches if run.batch_id else run.updated <= horizon)]
    run_ids += batches
    if run_ids and not dry_run:
        # Workspaces first: one that outlived its run would be handed to the next run with that id.
        for run_id in run_ids:
            shutil.rmtree(workspace_of(store.root, run_id), ignore_errors=True)
        store.delete(run_ids)
    return run_ids
