"""A worker's life."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from reyn.errors import SettingsError
from reyn.runtime.world import World
from reyn.temporal.activities import BEAT_SECONDS, Activities
from reyn.temporal.admission import Allowances
from reyn.temporal.connection import connect, task_queue
from reyn.temporal.workflows import PartWorkflow, RunWorkflow

_PARTING = timedelta(seconds=30)


async def work(
    world: World, address: str, allowances: Allowances, concurrency: int, say: Callable[[str], None]
) -> None:
    """Works until it is cancelled, and then lets the calls in flight end."""
    client, activities = await connect(address), Activities(world, allowances)
    worker = Worker(
        client,
        task_queue=task_queue(),
        workflows=[RunWorkflow, PartWorkflow],
        activities=[activities.record, activities.admit, activities.perform],
        # The kernel has no I/O and no clock for Temporal's sandbox to catch.
        workflow_runner=UnsandboxedWorkflowRunner(),
        # Workflows then run on this thread, and 2 s spent checking a large artifact is not taken for a deadlock.
        debug_mode=True,
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=5),
        graceful_shutdown_timeout=_PARTING,
    )
    say(f"Working on the task queue `{worker.task_queue}` of the namespace `{client.namespace}` at {address}")
    try:
        with suppress(asyncio.CancelledError):
            await asyncio.shield(running := asyncio.ensure_future(worker.run()))
        await worker.shutdown()
        await running
    except RuntimeError as error:
        raise SettingsError(f"the worker cannot go on: {error}\n  check TEMPORAL_NAMESPACE and its rights") from None
    say("Stopped.")
