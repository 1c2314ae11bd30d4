"""What a worker does for a workflow, with its own keys and grants."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
from msgspec.structs import replace
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from reyn import jsonio
from reyn.errors import UsageError, Wait, WorkflowPausedError
from reyn.journal.store import state_folder
from reyn.jsonio import JsonObject
from reyn.kernel.calls import Menu, ModelCall, OpCall
from reyn.ops.context import Begin
from reyn.runtime.runtime import check_id
from reyn.runtime.world import Errand, World
from reyn.skill.model import Skill
from reyn.skill.op_table import entry_for
from reyn.temporal import messages
from reyn.temporal.admission import Admission, Allowances
from reyn.temporal.file_changes import change_once
from reyn.temporal.messages import FatalError, Order, Report, Source, Task, pack, unpack

BEAT_SECONDS = 2
_ROUTINE = ApplicationErrorCategory.BENIGN  # such a failure is not logged with a traceback


class Activities:
    def __init__(self, world: World, allowances: Allowances) -> None:
        self._world, self._admission = world, Admission(world, allowances)
        self._changes = Path(state_folder(world.project.root), "changes")
        self._skills: WeakValueDictionary[str, Skill] = WeakValueDictionary()

    @activity.defn(name=messages.RECORD)
    async def record(self, events: bytes) -> bytes:
        """A local activity's result is written to the history."""
        return events

    @activity.defn(name=messages.ADMIT)
    async def admit(self, payload: bytes) -> None:
        order = unpack(payload, Order)
        try:
            options = self._admission.options_for(order.terms.options)
            self._admission.admit(self._learn(order.source), options, is_new=True)
        except UsageError as error:
            refusal, name = self._refusal(error), type(error).__name__
            raise ApplicationError(refusal, type=name, non_retryable=True, category=_ROUTINE) from None

    @activity.defn(name=messages.PERFORM)
    async def perform(self, payload: bytes) -> bytes:
        task = unpack(payload, Task)
        if not (top := self._learn(task.source) if task.source else self._skills.get(task.digest)):
            return pack(Report(needs_source=True), "a report")
        notices: list[tuple[str, JsonObject]] = []
        try:
            with _heartbeats():
                report = Report(await self._perform(task, top, notices))
        except WorkflowPausedError as pause:
            report = Report(waits=list(pause.waits))
        except UsageError as error:
            report = Report(waits=[Wait("grant", self._refusal(error))])
        except asyncio.CancelledError:  # its run has ended, or this worker is stopping
            raise ApplicationError("the call was cut off", category=_ROUTINE) from None
        except Exception as error:
            # Temporal would put the message and the traceback in the history as they are.
            raise ApplicationError(self._world.redacted(f"{type(error).__name__}: {error}")) from None
        try:
            return pack(replace(report, notices=notices), f"the result at `{task.key}`")
        except FatalError as error:
            return pack(Report(fatal=str(error)), "a report")

    async def _perform(self, task: Task, top: Skill, notices: list[tuple[str, JsonObject]]) -> JsonObject:
        call, options = task.call, self._admission.options_for(task.options)
        self._admission.admit(top, options)
        if isinstance(call, ModelCall):
            call = replace(call, menu=_shared_menu(jsonio.encode(call.menu)))

        def notice(kind: str, fields: JsonObject) -> None:
            if kind != "progress":
                notices.append((kind, fields))

        async def perform(begin: Begin) -> JsonObject:
            errand = Errand(check_id(task.run_id), task.key, options, top.family[task.folder], begin, notice)
            return await self._world.perform(errand, call)

        if isinstance(call, OpCall) and entry_for(call.op).nature == "file":
            # A run's id can be used again once Temporal has forgotten the run.
            name = f"{activity.info().workflow_run_id} {task.key}"
            return await change_once(self._changes / check_id(task.run_id), name, call.op, perform)
        return await perform(_already_recorded)

    def _learn(self, source: Source) -> Skill:
        skill = source.load()
        self._skills[messages.digest_of(skill)] = skill
        return skill

    def _refusal(self, error: UsageError) -> str:
        return str(self._world.redacted(f"on the worker: {error}"))


async def _already_recorded(plan: JsonObject) -> None:
    """The workflow recorded the intent before it sent the call."""


@lru_cache(maxsize=1024)
def _shared_menu(encoded: bytes) -> Menu:
    """A model caches its work on a menu by identity."""
    return msgspec.json.decode(encoded, type=Menu)


@contextmanager
def _heartbeats() -> Iterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            activity.heartbeat()

    beating = asyncio.create_task(beat())
    try:
        yield
    finally:
        beating.cancel()
