"""The two workflows: a run, and a part of one, which is a sub-skill or some items."""

from __future__ import annotations

from msgspec.structs import asdict, replace
from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from reyn.errors import ReynError, Wait, WorkflowAbortedError, WorkflowPausedError
from reyn.journal.history import start_fields
from reyn.journal.records import Spend
from reyn.jsonio import Json, JsonObject
from reyn.kernel.seam import ItemsJob, Job, Site, SkillJob
from reyn.runtime.results import CANCELLED, ending_of
from reyn.temporal import messages
from reyn.temporal.children import Children
from reyn.temporal.host import HEARTBEAT, Crowded, WorkflowHost
from reyn.temporal.log import WorkflowLog
from reyn.temporal.messages import FatalError, Order, Report, Resumption, Terms, unpack


class _Workflow:
    def __init__(self, payload: bytes) -> None:
        self.order = unpack(payload, Order)
        self.log = WorkflowLog(self.order.summary, self.order.seq)
        self.children = Children(self.log)
        self.waits: tuple[Wait, ...] = ()

    @workflow.signal(name=messages.PAUSED)
    def child_paused(self, child_id: str, report: bytes) -> None:
        self.children.hear(child_id, unpack(report, Report))

    async def work(self) -> Json:
        """A pause unwinds the kernel, as on the embedded host. A resume replays the visit from what it recorded."""
        while True:
            host = WorkflowHost(self.order, self.log, self.children)
            try:
                return await host.work_on(self._job(host))
            except WorkflowPausedError as pause:
                self.waits = pause.waits
                await self.tell_of(pause)
                await workflow.wait_condition(lambda: not self.waits)
            except Crowded:
                await self.log.committed()
                self.order.seq = self.log.seq
                workflow.continue_as_new(await self.log.sendable(self.order, "the artifact"))

    def _job(self, host: WorkflowHost) -> Job:
        order = self.order
        skill = order.source.load().family[order.folder]
        site = Site(host, order.terms.options.rules, skill, order.key, order.phase, order.may_ask)
        if items := order.items:
            return ItemsJob(site, skill.steps[items.step], items.artifact, items.items, items.first)
        assert order.cursor, "an order has items or a cursor"
        return SkillJob(site, order.cursor)

    async def tell_of(self, pause: WorkflowPausedError) -> None:
        raise NotImplementedError

    def go_on(self, terms: Terms) -> None:
        for kind, fields, key in terms.decisions:
            if waiting := self.log.history.open.get(key):
                self.log.append(kind, fields, waiting.phase, key)
            else:
                self.children.pass_on((kind, fields, key))
        self.order.terms, self.waits = replace(terms, decisions=[]), ()


@workflow.defn(name=messages.RUN, sandboxed=False)
class RunWorkflow(_Workflow):
    @workflow.init
    def __init__(self, payload: bytes) -> None:
        super().__init__(payload)

    @workflow.run
    async def run(self, payload: bytes) -> None:
        try:
            if not self.order.seq:
                await self._begin(payload)
            await self._record_ending(await self.work())
        except (WorkflowAbortedError, FatalError) as error:
            await self._record_ending(WorkflowAbortedError(str(error)))
        except BaseException as error:
            if not is_cancelled_exception(error):
                raise
            await self._record_ending(WorkflowAbortedError(CANCELLED))

    async def _begin(self, payload: bytes) -> None:
        try:
            await workflow.execute_activity(messages.ADMIT, payload, start_to_close_timeout=2 * HEARTBEAT)
        except ActivityError as error:
            raise (error.cause or error) from None
        order = self.order
        assert order.cursor, "a run starts at a cursor"
        fields = start_fields(order.source.load(), order.cursor) | {"options": order.terms.options.as_json()}
        self.log.append("workflow_started", fields)

    async def _record_ending(self, outcome: JsonObject | WorkflowAbortedError | WorkflowPausedError) -> None:
        kind, fields = ending_of(outcome)
        summary = self.log.summary
        self.log.append(kind, fields | {"spend": asdict(summary.spend)}, summary.current_phase)
        await self.log.committed()

    async def tell_of(self, pause: WorkflowPausedError) -> None:
        await self._record_ending(pause)

    @workflow.update(name=messages.RESUME)
    def resume(self, payload: bytes) -> int:
        """Gives the `seq` after which to follow the log. A run that is not paused just goes on."""
        asked, seq = unpack(payload, Resumption), self.log.seq
        if self.waits:
            decisions = [(*asked.decision.as_event(), self._target(asked))] if asked.decision else []
            options = self.order.terms.options.changed_by(asked.changes)
            self.log.append("workflow_resumed", {"options": options.as_json()})
            self.go_on(replace(self.order.terms, options=options, decisions=decisions))
        return seq

    @resume.validator
    def check_resume(self, payload: bytes) -> None:
        try:
            if (asked := unpack(payload, Resumption)).decision:
                self._target(asked)
        except ReynError as error:
            raise ApplicationError(str(error), type=type(error).__name__) from None

    def _target(self, asked: Resumption) -> str:
        return asked.decision.target(self.log.summary.run_id, {wait.op_id: wait.reason for wait in self.waits})


@workflow.defn(name=messages.PART, sandboxed=False)
class PartWorkflow(_Workflow):
    @workflow.init
    def __init__(self, payload: bytes) -> None:
        super().__init__(payload)

    @workflow.run
    async def run(self, payload: bytes) -> bytes:
        try:
            try:
                return await self._packed(Report(await self.work()))
            except WorkflowAbortedError as error:
                return await self._packed(Report(aborted=str(error)))
        except FatalError as error:
            return await self._packed(Report(fatal=str(error)))

    async def tell_of(self, pause: WorkflowPausedError) -> None:
        info = workflow.info()
        if not info.parent:
            raise ApplicationError("only a run starts its parts")
        report = await self._packed(Report(waits=list(dict.fromkeys(pause.waits))))
        parent = workflow.get_external_workflow_handle(info.parent.workflow_id)
        await parent.signal(messages.PAUSED, args=[info.workflow_id, report])

    async def _packed(self, report: Report) -> bytes:
        summary = self.log.summary
        self.log.append(messages.REPORTED, {})
        await self.log.committed()
        payload = await self.log.sendable(replace(report, spend=summary.spend), f"the result of `{self.order.key}`")
        summary.spend = Spend()
        return payload

    @workflow.signal(name=messages.RESUME)
    def resume(self, terms: bytes) -> None:
        self.go_on(unpack(terms, Terms))
