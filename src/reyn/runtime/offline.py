"""Runs the kernel over a journal again, with no model and no effect."""

from __future__ import annotations

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from reyn.errors import WorkflowAbortedError, WorkflowPausedError
from reyn.journal import history as past
from reyn.journal.history import History
from reyn.journal.store import Store
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call, ModelCall
from reyn.kernel.phases import work
from reyn.kernel.seam import Cursor, ItemsJob, Job, Rules, Site, SkillJob


class Exchange(Struct):
    """One thing that the kernel asked, and its answer if it had one."""

    key: str
    skill: str
    call: Call | None  # None for a question
    outcome: JsonObject | None
    was_rejected: bool = False


async def work_in_order(job: Job, past_failures: bool = False) -> Json:
    """Takes items one at a time, so that a run's calls fall in one order."""
    if not isinstance(job, ItemsJob):
        return await work(job)
    results, errors = [], []
    for index, item in enumerate(job.items, job.first):
        try:
            results += await work(replace(job, items=[item], first=index))
        except (WorkflowAbortedError, WorkflowPausedError) as error:
            if not past_failures:
                raise
            errors.append(error)
    if errors:
        raise errors[0]
    return results


class _VisitOver(Exception):
    pass


class _ReplayHost:
    """Answers for one top-level visit."""

    def __init__(self, history: History, visit: str, exchanges: list[Exchange], in_order: bool) -> None:
        self._history, self._visit, self._exchanges, self._in_order = history, visit, exchanges, in_order

    async def do(self, site: Site, call: Call) -> JsonObject:
        return self._answer(site, call)

    async def ask(self, site: Site, question: str, suggestions: list[str]) -> str:
        return str(self._answer(site, None)["answer"])

    def _answer(self, site: Site, call: Call | None) -> JsonObject:
        event = self._history.answers.get(site.key)
        outcome = past.outcome_of(event) if event and event.digest == (call and past.digest_of(call)) else None
        self._exchanges.append(Exchange(site.key, site.skill.folder, call, outcome))
        if outcome is None:
            raise WorkflowPausedError
        return outcome

    async def run_child(self, job: Job) -> Json:
        return await work_in_order(job, past_failures=not self._in_order)

    def note(self, site: Site, kind: str, fields: JsonObject) -> None:
        if kind == "validation_error":
            self._exchanges[-1].was_rejected = True

    def reach(self, site: Site, cursor: Cursor) -> None:
        if not site.depth and site.key != self._visit:
            raise _VisitOver


async def replay(
    store: Store, run_id: str, within: str | None = None, until: int | None = None, in_order: bool = False
) -> list[Exchange]:
    """All of a run, or the top-level visit that holds the key `within`, or the visits up to the event `until`.

    With `in_order`, items that were in flight beside an earlier one that failed are left out.
    """
    started = store.event(run_id, 1)
    options, skill = started.fields["options"], past.stored_skill(started)
    rules = Rules(options["strict"], options["output_language"], None)
    exchanges: list[Exchange] = []
    for cursor, seq in past.cursors(store, started):
        if seq == until:
            break
        if within is None or f"{within}.".startswith(f"{cursor.key}."):
            host = _ReplayHost(History(past.events_of_visit(store, run_id, seq)), cursor.key, exchanges, in_order)
            with suppress(_VisitOver, WorkflowPausedError, WorkflowAbortedError):
                await work(SkillJob(Site(host, rules, skill), past.filled(store, run_id, cursor, seq)))
    return exchanges


async def frames_of(store: Store, run_id: str, within: str | None = None) -> dict[str, JsonObject]:
    """The exact frame of each model call, by its key."""
    return {
        each.key: each.call.frame | {"constraints": {"max_phase_visits": each.outcome["max_phase_visits"]}}
        for each in await replay(store, run_id, within)
        if isinstance(each.call, ModelCall) and each.outcome
    }
