"""The Temporal host. It records and recalls as the embedded one does, but workers do its calls and its children."""

from __future__ import annotations

import asyncio
from datetime import timedelta

from msgspec.structs import replace
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, is_cancelled_exception

from reyn import jsonio
from reyn.errors import Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.history import History
from reyn.journal.records import Spend
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call, OpCall, PythonCall
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, ItemsJob, Job, Site, SkillJob
from reyn.runtime.host import JournalHost
from reyn.runtime.waits import in_doubt, subject_of
from reyn.runtime.world import Errand
from reyn.skill import formats
from reyn.skill.model import Step
from reyn.skill.op_table import entry_for
from reyn.temporal.children import Children
from reyn.temporal.log import WorkflowLog
from reyn.temporal.messages import PERFORM, FatalError, Items, Order, Report, Source, Task, digest_of, unpack

HEARTBEAT = timedelta(seconds=15)

# One workflow works through this many items itself. More are split among at most `_PARTS` children.
_ITEMS, _PARTS = 100, 20
_ATTEMPTS = 5


class Crowded(Exception):
    """The history is long, and the order holds all that a new one needs."""


class WorkflowHost(JournalHost):
    def __init__(self, order: Order, log: WorkflowLog, children: Children) -> None:
        terms = order.terms
        super().__init__(self._by_activity, log, log.history, terms.options, None, terms.spent)
        self._order, self._own_log, self._children = order, log, children
        self._visit_phase, self._visit_began = terms.visit

    def reach(self, site: Site, cursor: Cursor) -> None:
        super().reach(site, cursor)
        order = self._order
        order.terms.visit = self._visit_phase, self._visit_began
        if order.cursor and cursor is not order.cursor and site.key == order.key + cursor.key:
            order.cursor = cursor
            self._history = self._own_log.history = History()
            self._children.forget()
            if workflow.info().is_continue_as_new_suggested():
                raise Crowded

    async def _by_activity(self, errand: Errand, call: Call) -> JsonObject:
        nature = _nature(call)
        may_repeat = nature != "effect" or (isinstance(call, PythonCall) and call.idempotent)
        if nature in ("file", "effect"):
            await errand.begin({})
        task = Task(errand.run_id, errand.key, errand.options, digest_of(errand.skill), errand.skill.folder, call)
        try:
            if (report := await self._send(task, may_repeat)).needs_source:
                report = await self._send(replace(task, source=Source.of(errand.skill)), may_repeat)
        except ActivityError as error:
            if is_cancelled_exception(error):
                raise asyncio.CancelledError from None
            if not may_repeat:
                raise WorkflowPausedError(in_doubt(errand.key, subject_of(call))) from None
            report = Report(waits=[Wait("provider", f"no worker could finish `{errand.key}`: {error.cause}")])
        for kind, fields in report.notices:
            errand.report(kind, fields)
        if report.waits:
            self._history.open.pop(errand.key, None)  # it was not begun, or is safe to do again
        result: JsonObject = outcome_of(report)
        return result

    async def _send(self, task: Task, may_repeat: bool) -> Report:
        self._own_log.check_room(task.key)
        payload = await workflow.execute_activity(
            PERFORM,
            await self._own_log.sendable(task, f"the call at `{task.key}`"),
            # Each call has a time limit of its own, and a dead worker is known by its silence.
            start_to_close_timeout=timedelta(days=1),
            heartbeat_timeout=HEARTBEAT,
            retry_policy=RetryPolicy(maximum_attempts=_ATTEMPTS if may_repeat else 1),
            summary=task.key[-150:],
        )
        return unpack(payload, Report)

    async def run_child(self, job: Job) -> Json:
        # Workflows side by side could each spend the whole budget.
        has_budget = bool(self._options.max_tokens or self._options.max_cost)
        is_flat = isinstance(job, ItemsJob) and not any(
            step.apply is job.step for step in job.site.skill.steps.values()
        )
        if self._children.is_inline.setdefault(job.site.key, has_budget or is_flat):
            return await self.work_on(job)
        return await self._delegate(job)

    async def work_on(self, job: Job) -> Json:
        if not isinstance(job, ItemsJob) or len(job.items) <= _ITEMS:
            return await work(job)
        size, results = _ITEMS, []
        while size * _PARTS < len(job.items):
            size *= _PARTS
        for start in range(0, len(job.items), size):
            results += await self._delegate(
                replace(job, items=job.items[start : start + size], first=job.first + start)
            )
        return results

    async def _delegate(self, job: Job) -> Json:
        site, terms = job.site, self._order.terms

        def order() -> Order:
            summary = replace(self._log.summary, spend=Spend())
            made = Order(Source.of(site.skill), site.skill.folder, terms, summary)
            made.key, made.phase, made.may_ask = site.key, site.phase, site.may_ask
            if isinstance(job, SkillJob):
                made.cursor = job.cursor
            else:
                artifact = job.artifact if _reads_artifact(job.step.apply) else {}
                made.items = Items(job.step.address, artifact, job.items, job.first)
            return made

        place = site.key if isinstance(job, SkillJob) else f"{site.key}[{job.first}:{job.first + len(job.items)}]"
        return outcome_of(await self._children.run(place, terms, order))


def outcome_of(report: Report) -> Json:
    if report.fatal is not None:
        raise FatalError(report.fatal)
    if report.aborted is not None:
        raise WorkflowAbortedError(report.aborted)
    if report.waits:
        raise WorkflowPausedError(*report.waits)
    return report.result


def _nature(call: Call) -> str:
    if isinstance(call, OpCall):
        return entry_for(call.op).nature
    return "effect" if isinstance(call, PythonCall) and call.unsafe else "world"


def _reads_artifact(applied: Step | None) -> bool:
    """The artifact holds every item, so it goes to a child only where an item may need it."""
    match applied and applied.spec:
        case formats.PythonStep():
            return False
        case formats.RunSkillStep(input=input):
            return "${" in jsonio.dumps(input).replace("${item", "").replace("${index", "")
        case _:
            return True
