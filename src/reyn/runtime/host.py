"""The embedded host: it records each answer once, and gives it back on replay."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from reyn.errors import Wait, WorkflowPausedError
from reyn.journal.history import ANSWER_KINDS, History, digest_of
from reyn.journal.records import Spend
from reyn.journal.writer import Log
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call, ModelCall, OpCall
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, Job, Site
from reyn.ops.dispatch import with_status
from reyn.runtime.budgets import check_budget, out_of_time
from reyn.runtime.options import Options
from reyn.runtime.waits import SKIPPED, in_doubt, subject_of
from reyn.runtime.world import Errand

# Puts a question and its suggestions to a person. None means that no answer came.
Ask = Callable[[str, list[str]], Awaitable[str | None]]


class JournalHost:
    def __init__(
        self,
        perform: Callable[[Errand, Call], Awaitable[JsonObject]],
        log: Log,
        history: History,
        options: Options,
        ask: Ask | None,
        shared: Spend | None,
    ) -> None:
        """`perform` does a call for real. With `shared`, the budget is that of many logs together."""
        self._for_real, self._log, self._history, self._options, self._ask = perform, log, history, options, ask
        self._shared, self._allowance = shared, options.phase_seconds
        self._clock = asyncio.get_running_loop().time
        self._visit_began, self._visit_phase = 0.0, ""

    def note(self, site: Site, kind: str, fields: JsonObject) -> None:
        if not self._history.has_noted(site.key, kind, fields):
            self._log.append(kind, fields, site.phase, site.key)

    def reach(self, site: Site, cursor: Cursor) -> None:
        # A sub-skill's visits lie within its caller's, so the outermost clock runs out first.
        if not site.depth:
            self._visit_began, self._visit_phase = self._clock(), site.phase

    async def run_child(self, job: Job) -> Json:
        return await work(job)

    async def finish_file_changes(self) -> None:
        """Comes first on a resume, before another item of the run can change the same file."""
        for begun in [event for event in self._history.open.values() if "plan" in event.fields]:
            from reyn.ops.file import finish

            op = begun.fields["op"]
            fields = {"op": op, "result": await with_status(finish(begun.fields["plan"], op))}
            self._history.absorb(self._log.append("op_completed", fields, begun.phase, begun.key, begun.digest))

    async def do(self, site: Site, call: Call) -> JsonObject:
        digest = digest_of(call)
        if (outcome := self._history.recall(site.key, digest)) is not None:
            return outcome
        subject = subject_of(call)
        decision = self._history.decisions.get(site.key)
        if site.key in self._history.open and not decision and not subject.get("idempotent"):
            raise WorkflowPausedError(in_doubt(site.key, subject))
        outcome = SKIPPED if decision == "skip" else await self._perform(site, call, subject, digest)
        if isinstance(call, ModelCall):
            # With the limit as it stood, the frame can be rebuilt exactly.
            subject = {"max_phase_visits": site.rules.max_phase_visits}
            if self._shared is not None:
                self._shared.add_call(outcome["usage"])
        fields = subject | ({"result": outcome} if isinstance(call, OpCall) else outcome)
        self._log.append(ANSWER_KINDS[type(call)], fields, site.phase, site.key, digest)
        return outcome

    async def _perform(self, site: Site, call: Call, subject: JsonObject, digest: bytes) -> JsonObject:
        async def begin(plan: JsonObject) -> None:
            self._log.append(
                "op_started",
                subject | ({"plan": plan} if plan else {}),
                site.phase,
                site.key,
                digest,
                sync=True,
            )
            await self._log.committed()

        await self._log.committed()
        errand = Errand(
            self._log.summary.run_id, site.key, self._options, site.skill, begin, partial(self._report, site)
        )
        if isinstance(call, ModelCall):
            check_budget(self._log.summary.spend if self._shared is None else self._shared, self._options)
        if not self._allowance:
            return await self._for_real(errand, call)
        remaining = self._visit_began + self._allowance - self._clock()
        try:
            if remaining > 0:
                # Only a model call is cut short: an effect that was would be left in doubt.
                async with asyncio.timeout(remaining if isinstance(call, ModelCall) else None):
                    return await self._for_real(errand, call)
        except TimeoutError:
            pass
        raise out_of_time(self._visit_phase, self._allowance)

    def _report(self, site: Site, kind: str, fields: JsonObject) -> None:
        (self._log.announce if kind == "progress" else self._log.append)(kind, fields, site.phase, site.key)

    async def ask(self, site: Site, question: str, suggestions: list[str]) -> str:
        if answered := self._history.answers.get(site.key):
            return str(answered.fields["answer"])
        if site.key not in self._history.open:
            self._log.append(
                "question_asked",
                {"question": question, "suggestions": suggestions},
                site.phase,
                site.key,
                sync=True,
            )
            await self._log.committed()
        asked = self._clock()
        if not self._ask or (answer := await self._ask(question, suggestions)) is None:
            raise WorkflowPausedError(Wait("question", question, site.key, tuple(suggestions)))
        self._visit_began += self._clock() - asked  # a person's time does not count
        self._log.append("question_answered", {"answer": answer}, site.phase, site.key, sync=True)
        return answer
