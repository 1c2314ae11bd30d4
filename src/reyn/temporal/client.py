"""Starts, follows, resumes and cancels runs that workers do."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import count

from msgspec.structs import replace
from temporalio.client import (
    Client,
    WorkflowExecutionDescription,
    WorkflowExecutionStatus,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from reyn.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    StoreError,
    UsageError,
    WorkflowAbortedError,
    WorkflowPausedError,
)
from reyn.journal.records import ENDED, Event, RunSummary, Spend
from reyn.jsonio import Json, JsonObject
from reyn.kernel.seam import Cursor
from reyn.models.base import Model
from reyn.runtime.host import Ask
from reyn.runtime.options import Options
from reyn.runtime.project import Project
from reyn.runtime.results import Result, result_of
from reyn.runtime.rows import Rows
from reyn.runtime.runtime import ReadInput, Runtime, check_id, new_id
from reyn.runtime.waits import Decision
from reyn.skill import inputs
from reyn.skill.model import Skill
from reyn.temporal import messages, reading
from reyn.temporal.connection import connect, error_named, explained, task_queue
from reyn.temporal.messages import FatalError, Order, Resumption, Source, Terms, pack

_PATIENCE_SECONDS = 5


class TemporalRuntime(Runtime):
    """The project's own journal holds only the rows of its batches."""

    def __init__(self, project: Project, address: str, ask: Ask | None = None) -> None:
        super().__init__(project, ask)
        self.address: str = address
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def _connected(self) -> Client:
        async with self._connecting:
            self._client = self._client or await connect(self.address)
            return self._client

    def admit(self, skill: Skill, options: Options) -> None:
        """That is for the workers."""

    async def admit_batch(self, skill: Skill, options: Options, batch_id: str) -> None:
        with explained():
            if not self.is_batch(batch_id) and await reading.has_rows(await self._connected(), batch_id):
                raise ConflictError(f"Temporal has the runs of another batch {batch_id}\n  choose another --batch-id")

    def naming(self, model: str | Model | None) -> AbstractContextManager[str | None]:
        if not isinstance(model, str | None):
            raise UsageError("a model object cannot be sent to a worker\n  name a model that the workers can reach")
        return nullcontext(model)

    async def run(
        self,
        skill_name: str,
        input: Json,
        options: Options,
        run_id: str | None = None,
        read_input: ReadInput = inputs.checked,
    ) -> Result:
        with explained():
            if run_id is not None and await self._has_started(run_id, skill_name, input, read_input):
                return await self.resume(run_id, options)
            skill = self.project.load(skill_name)
            return await self._asking(await self._start(skill, read_input(skill, input), options, run_id or new_id()))

    async def _has_started(
        self, run_id: str, skill_name: str, input: Json, read_input: ReadInput
    ) -> WorkflowExecutionDescription | None:
        client = await self._connected()
        if found := await reading.find(client, check_id(run_id)):
            log = reading.events(client, run_id, found.raw_info.first_run_id, follow=True, deep=False)
            with self._minding_workers(run_id):
                started = await anext(log, None)
            if started and started.kind == "workflow_started":
                self.require_same_start(started, skill_name, input, read_input)
        return found

    async def earlier_events(self, run_id: str, skill_name: str, input: Json) -> Iterable[Event]:
        with explained():
            found = await self._has_started(run_id, skill_name, input, inputs.checked)
            return await reading.all_events(await self._connected(), found) if found else ()

    async def _start(
        self, skill: Skill, artifact: JsonObject, options: Options, run_id: str, rows: Rows | None = None
    ) -> Event:
        now, client, settings = time.time(), await self._connected(), self.project.settings
        batch_id = rows.batch_id if rows else None
        summary = RunSummary(run_id, skill.name, "running", skill.spec.entry, now, now, batch_id, Spend())
        # A worker's flags alone count.
        options = replace(options.pinned(settings).limited(settings), allow_shell=False, allow_unsafe_python=False)
        order = Order(Source.of(skill), skill.folder, Terms(options), summary, Cursor(skill.spec.entry, artifact))
        try:
            handle = await client.start_workflow(
                messages.RUN,
                pack(order, "the input, with the skill's files,"),
                id=run_id,
                task_queue=task_queue(),
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                memo={messages.SUMMARY: pack(summary, "the summary")} | ({messages.BATCH: rows.began} if rows else {}),
            )
        except FatalError as error:
            raise InputError(str(error)) from None
        except WorkflowAlreadyStartedError:
            raise ConflictError(f"a workflow {run_id} exists\n  resume it, or choose another id") from None
        return await self._follow(run_id, handle.result_run_id, 0, rows)

    async def resume(self, run_id: str, options: Options | None = None, decision: Decision | None = None) -> Result:
        with explained():
            found = await reading.require(await self._connected(), run_id)
            return await self._asking(await self._wake(found, options or Options(), decision or Decision()))

    async def _wake(
        self, found: WorkflowExecutionDescription, changes: Options, decision: Decision, rows: Rows | None = None
    ) -> Event:
        after, handle = None, (await self._connected()).get_workflow_handle(found.id)
        try:
            if found.status == WorkflowExecutionStatus.RUNNING:
                with self._minding_workers(found.id):
                    after = await handle.execute_update(
                        messages.RESUME, pack(Resumption(changes, decision), "the answer")
                    )
        except WorkflowUpdateFailedError as error:
            if isinstance(cause := error.cause, ApplicationError) and cause.type != "AcceptedUpdateCompletedWorkflow":
                raise error_named(cause.type, cause.message) from None
        except WorkflowUpdateRPCTimeoutOrCancelledError:
            if (task := asyncio.current_task()) and task.cancelling():  # the SDK reports Ctrl-C this way too
                raise asyncio.CancelledError from None
            raise StoreError(f"Temporal did not answer in time\n  resume {found.id} again") from None
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:  # which means that it has just ended
                raise
        if after is None and decision:
            raise self._has_ended(found.id)
        return await self._follow(found.id, found.run_id, after, rows)

    async def _follow(self, run_id: str, execution: str | None, after: int | None, rows: Rows | None) -> Event:
        """Tells of what follows the run's own event `after`, or of nothing, and gives the event that it stops at."""
        is_told, numbers = after == 0, count(1)
        deep = after is not None and (self.listeners.follow(run_id) or bool(rows))
        with self._minding_workers(run_id) as timer:
            async for event in reading.events(await self._connected(), run_id, execution, follow=True, deep=deep):
                if after is not None:  # or else it waits for the end, which old events do not bring nearer
                    timer.cancel()
                numbered = replace(event, seq=next(numbers))
                is_told = is_told or (after is not None and event.seq > after)
                if is_told:
                    self.listeners.tell(numbered)
                    if rows and event.kind == "llm_called":
                        rows.spend.add_call(event.fields["usage"])
                if event.kind in ("workflow_finished", "workflow_aborted") or (
                    is_told and event.kind == "workflow_paused"
                ):
                    return event
        raise NotFoundError(f"Temporal no longer has the run {run_id}\n  start it anew")

    async def _asking(self, last: Event) -> Result:
        """The result. A question is put to the person here, where there is one."""
        try:
            return _result(last)
        except WorkflowPausedError as pause:
            asked = next((wait for wait in pause.waits if wait.reason == "question"), None)
            if not (asked and self._ask) or (answer := await self._ask(asked.message, list(asked.suggestions))) is None:
                raise
        return await self.resume(last.run_id, decision=Decision(answer, op=asked.op_id))

    async def run_row(self, rows: Rows, run_id: str, artifact: JsonObject) -> Result:
        with explained():
            if rows.is_new or not (found := await reading.find(await self._connected(), run_id)):
                rows.check_start()
                return _result(await self._start(rows.skill, artifact, rows.options, run_id, rows))
            if not await reading.is_row_of(found, rows.began):
                raise WorkflowAbortedError(f"{run_id} is another batch's run; start again with another --batch-id")
            summary = await reading.summary_of(found)
            rows.spend.add(summary.spend)
            if summary.status == "paused":
                rows.check_start()
            return _result(await self._wake(found, rows.options, Decision(), rows))

    def interrupted(self) -> list[RunSummary]:
        """Only batches: a run goes on without its client."""
        return [each for each in super().interrupted() if each.is_batch]

    async def cancel(self, run_id: str) -> None:
        with explained():
            client = await self._connected()
            if self.is_batch(run_id):
                await self.ownership.cancel(run_id)
                rows = await reading.runs(client, lambda run: run.batch_id == run_id and run.status not in ENDED)
                began = self.store.event(run_id, 1).ts
                for row in rows:
                    if await reading.is_row_of(await reading.require(client, row.run_id), began):
                        with suppress(ConflictError):
                            await self.cancel(row.run_id)
                return
            found = await reading.require(client, run_id)
            if (await reading.summary_of(found)).status in ENDED:
                raise self._has_ended(run_id)
            await client.get_workflow_handle(run_id).cancel()
            await self._follow(run_id, found.run_id, None, None)

    def _has_ended(self, run_id: str) -> ConflictError:
        return ConflictError(f"the run {run_id} has ended\n  `reyn show {run_id} --temporal {self.address}` tells how")

    @contextmanager
    def _minding_workers(self, run_id: str) -> Iterator[asyncio.TimerHandle]:
        message = f"waiting for a worker on the task queue `{task_queue()}`; `reyn worker` starts one"
        event = Event(run_id, 0, time.time(), "worker_awaited", None, None, None, {"message": message})
        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self.listeners.tell, event)
        try:
            yield timer
        finally:
            timer.cancel()


def _result(last: Event) -> Result:
    return result_of(last, Spend(**last.fields.get("spend", {})))
