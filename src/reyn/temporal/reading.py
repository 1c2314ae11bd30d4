"""Runs and their events, read from Temporal's histories. This needs no worker."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from itertools import count

from msgspec.structs import replace
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode

from reyn.errors import NotFoundError
from reyn.journal.records import ENDED, Event, RunSummary
from reyn.journal.store import Store
from reyn.temporal import messages
from reyn.temporal.connection import connect, error_named, explained, task_queue
from reyn.temporal.messages import HEARD, REPORTED, unpack


async def find(client: Client, run_id: str) -> WorkflowExecutionDescription | None:
    try:
        found = await client.get_workflow_handle(run_id).describe()
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND and "namespace" not in error.message.lower():
            return None
        raise
    # A workflow fails only where a worker refused to start it.
    return found if found.workflow_type == messages.RUN and found.status != WorkflowExecutionStatus.FAILED else None


async def require(client: Client, run_id: str) -> WorkflowExecutionDescription:
    if not (found := await find(client, run_id)):
        raise NotFoundError(f"there is no run `{run_id}` on Temporal\n  `reyn runs` with --temporal lists them")
    return found


async def summary_of(execution: WorkflowExecution) -> RunSummary:
    summary = unpack(await execution.memo_value(messages.SUMMARY), RunSummary)
    is_cut_off = execution.status != WorkflowExecutionStatus.RUNNING and summary.status not in ENDED
    return replace(summary, status="aborted") if is_cut_off else summary


async def runs(client: Client, wanted: Callable[[RunSummary], bool], most: int | None = None) -> list[RunSummary]:
    """With `most`, all that are unfinished, and that many of those that ended last."""
    query = f"WorkflowType = '{messages.RUN}' AND TaskQueue = '{task_queue()}'"
    found: list[RunSummary] = []
    async for each in client.list_workflows(f"{query} AND ExecutionStatus NOT IN ('ContinuedAsNew', 'Failed')"):
        # Open workflows are listed first, however old, and the rest by when they closed.
        if each.close_time and most and sum(run.status in ENDED for run in found[-most:]) == most:
            break
        if wanted(summary := await summary_of(each)):
            found.append(summary)
    return found


async def has_rows(client: Client, batch_id: str) -> bool:
    query = f"WorkflowType = '{messages.RUN}' AND WorkflowId STARTS_WITH '{batch_id}.' AND ExecutionStatus != 'Failed'"
    return any(
        [(await summary_of(each)).batch_id == batch_id async for each in client.list_workflows(query, limit=100)]
    )


async def is_row_of(execution: WorkflowExecution, batch_began: float) -> bool:
    return bool(await execution.memo_value(messages.BATCH, None) == batch_began)


async def events(client: Client, run_id: str, execution: str | None, follow: bool, deep: bool) -> AsyncIterator[Event]:
    """From that execution on. With `deep`, a child's events come where its parent heard from it, with `seq` 0."""
    children: dict[str, AsyncIterator[Event]] = {}
    async for entry in _log(client, run_id, execution, follow):
        if not isinstance(entry, Event):
            children[entry[0]] = events(client, *entry, follow, deep)
        elif entry.kind != HEARD:
            yield entry
        else:
            child = (children.pop if entry.fields["has_ended"] else children.__getitem__)(entry.fields["child"])
            while deep and (event := await anext(child, None)) and event.kind != REPORTED:
                yield replace(event, seq=0)
    for child in children.values() if deep and not follow else ():
        async for event in child:
            if event.kind != REPORTED:
                yield replace(event, seq=0)


async def _log(
    client: Client, workflow_id: str, execution: str | None, follow: bool
) -> AsyncIterator[Event | tuple[str, str]]:
    """One workflow's own events, and the two ids of each child as it starts."""
    while True:
        last = HistoryEvent()
        try:
            async for last in client.get_workflow_handle(workflow_id, run_id=execution).fetch_history_events(
                wait_new_event=follow
            ):
                for entry in _entries(workflow_id, last):
                    yield entry
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            if not follow:
                raise NotFoundError(
                    f"Temporal has deleted a part of this run, {workflow_id}\n  give the namespace a longer retention"
                ) from None
        if not (execution := last.workflow_execution_continued_as_new_event_attributes.new_execution_run_id):
            return


def _entries(workflow_id: str, event: HistoryEvent) -> list[Event] | list[tuple[str, str]]:
    match event.WhichOneof("attributes"):
        case "marker_recorded_event_attributes":
            results = event.marker_recorded_event_attributes.details["result"].payloads
            return [each for result in results for each in unpack(result.data, list[Event])]
        case "child_workflow_execution_started_event_attributes":
            child = event.child_workflow_execution_started_event_attributes.workflow_execution
            return [(child.workflow_id, child.run_id)]
        case "workflow_execution_failed_event_attributes" if "/" not in workflow_id:
            failure = event.workflow_execution_failed_event_attributes.failure
            raise error_named(failure.application_failure_info.type, failure.message)
        case "workflow_execution_terminated_event_attributes" if "/" not in workflow_id:
            error = f"Temporal ended the run: {event.workflow_execution_terminated_event_attributes.reason}"
            when = event.event_time.ToNanoseconds() / 1e9
            return [Event(workflow_id, 0, when, "workflow_aborted", None, None, None, {"error": error})]
    return []


async def all_events(client: Client, found: WorkflowExecutionDescription) -> list[Event]:
    numbers, first = count(1), found.raw_info.first_run_id
    return [replace(each, seq=next(numbers)) async for each in events(client, found.id, first, follow=False, deep=True)]


async def listing(address: str, wanted: Callable[[RunSummary], bool], most: int | None) -> Store:
    """The runs' summaries, as a store in memory."""
    with explained():
        found = await runs(await connect(address), wanted, most)
    store = Store(None)
    store.commit([], sorted(found, key=lambda run: run.started), sync=False)
    return store


async def mirror(address: str, run_id: str) -> Store:
    """A copy of the run in memory, for all that reads a journal."""
    with explained():
        client = await connect(address)
        found = await require(client, run_id)
        summary, told = await summary_of(found), await all_events(client, found)
    if not told:
        raise NotFoundError(f"no worker has started the run {run_id} yet\n  start one with `reyn worker`")
    store = Store(None)
    store.commit(told, [summary], sync=False)
    return store
