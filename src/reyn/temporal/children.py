"""The child workflows of one visit. One that pauses stays alive, and is woken when the kernel asks for it again."""

from __future__ import annotations

import asyncio
import hashlib
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from temporalio import workflow
from temporalio.exceptions import ChildWorkflowError

from reyn.jsonio import JsonObject
from reyn.temporal.log import WorkflowLog
from reyn.temporal.messages import HEARD, PART, RESUME, FatalError, Order, Report, Terms, pack, unpack


class _Child(Struct):
    handle: workflow.ChildWorkflowHandle[Any, bytes] | None = None
    report: Report | None = None
    decisions: list[tuple[str, JsonObject, str]] = []


class Children:
    def __init__(self, log: WorkflowLog) -> None:
        self._log = log
        self._children: dict[str, _Child] = {}
        # Whether the job at each key runs here. A resume must find it where it was begun.
        self.is_inline: dict[str, bool] = {}

    def forget(self) -> None:
        self._children.clear()
        self.is_inline.clear()

    def hear(self, child_id: str, report: Report) -> None:
        self._children[child_id].report = report

    def pass_on(self, decision: tuple[str, JsonObject, str]) -> None:
        for child in self._children.values():
            if child.report and any(wait.op_id == decision[-1] for wait in child.report.waits):
                child.decisions.append(decision)

    async def run(self, place: str, terms: Terms, order: Callable[[], Order]) -> Report:
        child_id = f"{self._log.summary.run_id}/{hashlib.sha256(place.encode()).hexdigest()[:20]}"
        child = self._children.setdefault(child_id, _Child())
        if child.report and not child.report.waits:
            return child.report
        self._log.check_room(place)
        # What the child does may rest on the reads so far.
        self._log.history.hold_reads(self._log.seq + 1)
        await self._log.committed()
        if child.handle:
            terms, child.report, child.decisions = replace(terms, decisions=child.decisions), None, []
            if not child.handle.done():
                await child.handle.signal(RESUME, pack(terms, "the answer"))
        else:
            payload = await self._log.sendable(order(), f"the input of `{place}`")
            child.handle = await workflow.start_child_workflow(
                PART, payload, id=child_id, result_type=bytes, static_summary=place[-150:]
            )
        handle = child.handle
        await workflow.wait_condition(lambda: bool(child.report) or handle.done())
        child.report = child.report or _ending(handle, place)
        self._log.append(HEARD, {"child": child_id, "has_ended": not child.report.waits})
        self._log.summary.spend.add(child.report.spend)
        terms.spent.add(child.report.spend)
        return child.report


def _ending(handle: asyncio.Future[bytes], place: str) -> Report:
    try:
        return unpack(handle.result(), Report)
    except ChildWorkflowError as error:
        raise FatalError(f"Temporal ended the workflow for `{place}`: {error.cause}") from None
